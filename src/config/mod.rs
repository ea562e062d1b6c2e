//! The configuration: a TOML file, overridden by the environment, turned into each module's options.
//!
//! An error names the setting and its line or variable. None quotes a value, which may be secret.

mod defences;
mod engine;
mod environment;
mod queries;
mod settings;
mod values;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use toml::de::{DeTable, Deserializer};

use crate::database::Location;
use crate::{access, cache, database, http, server};
use environment::Override;
use settings::Settings;

#[derive(Clone, Debug)]
pub struct Config {
    pub http: http::Options,
    pub server: server::Options,
    pub access: access::Options,
    pub database: database::Options,
    pub cache: cache::Options,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "there is no configuration at {0}; write one with `levee init`, or name it with --config"
    )]
    Missing(PathBuf),
    #[error("cannot read {0}: {1}")]
    Unreadable(PathBuf, std::io::Error),
    #[error("{place}: {problem}")]
    Invalid { place: String, problem: String },
}

impl Config {
    /// Reads a file, with `variables` as the environment.
    pub fn load(
        path: &Path,
        variables: impl Iterator<Item = (OsString, OsString)>,
    ) -> Result<Self, Error> {
        let text = std::fs::read_to_string(path).map_err(|error| match error.kind() {
            std::io::ErrorKind::NotFound => Error::Missing(path.to_owned()),
            _ => Error::Unreadable(path.to_owned(), error),
        })?;
        Self::parse(&text, path, variables)
    }

    fn parse(
        text: &str,
        path: &Path,
        variables: impl Iterator<Item = (OsString, OsString)>,
    ) -> Result<Self, Error> {
        let overrides = Override::collect(variables);
        let invalid = |setting: &str, offset: Option<usize>, problem: &str| {
            let line = offset
                .map(|offset| text.bytes().take(offset).filter(|&it| it == b'\n').count() + 1);
            Error::Invalid {
                place: match (overrides.iter().find(|it| it.concerns(setting)), line) {
                    (Some(culprit), None) => culprit.variable.clone(),
                    (_, Some(line)) => format!("{}, line {line}", path.display()),
                    (None, None) => path.display().to_string(),
                },
                problem: match setting {
                    "" | "." => problem.to_owned(),
                    _ => format!("`{setting}`: {problem}"),
                },
            }
        };

        let mut document = DeTable::parse(text)
            .map_err(|error| invalid("", error.span().map(|it| it.start), error.message()))?;
        for setting in &overrides {
            setting.apply(document.get_mut());
        }
        let settings: Settings = serde_path_to_error::deserialize(Deserializer::from(document))
            .map_err(|error| {
                // What the environment put into the document has no place in the text.
                let offset = error.inner().span().filter(|it| !it.is_empty()).map(|it| it.start);
                invalid(&error.path().to_string(), offset, &reworded(error.inner().message()))
            })?;
        let directory = path.parent().unwrap_or(Path::new(""));
        settings
            .into_config(directory)
            .map_err(|(setting, problem)| invalid(setting, None, &problem))
    }
}

/// The options for a database that no configuration describes yet.
pub fn database_defaults(location: Location) -> database::Options {
    settings::Database::default().into_options(location)
}

/// serde's message in the user's terms, and without the value that it quotes.
fn reworded(message: &str) -> String {
    match message.rsplit_once(", expected ") {
        Some((found, expected)) if found.starts_with("invalid ") => format!("expected {expected}"),
        _ => message.replacen("unknown field", "unknown setting", 1),
    }
}
