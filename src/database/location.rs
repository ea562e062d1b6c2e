//! Where the database is. A location may hold a password, and shows itself without it.

use std::fmt;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use sqlx::ConnectOptions;
use sqlx::postgres::PgConnectOptions;

/// The parameters that sqlx acts on, and one that `query_timeout` stands in for. It would skip any
/// other in silence, a mistyped `sslmode` included.
const POSTGRES_PARAMETERS: [&str; 13] = [
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
    "host",
    "hostaddr",
    "port",
    "dbname",
    "user",
    "password",
    "application_name",
    "options",
    "connect_timeout",
];

#[derive(Clone)]
pub enum Location {
    Postgres(Box<PgConnectOptions>),
    Sqlite(PathBuf),
}

impl Location {
    /// Reads a URL, in which a relative path starts at `base`. No error repeats the URL.
    pub fn parse(url: &str, base: &Path) -> Result<Self, String> {
        let (scheme, rest) = url.trim().split_once(':').unwrap_or_default();
        match scheme.to_ascii_lowercase().as_str() {
            "postgres" | "postgresql" => postgres(url.trim()),
            "sqlite" => sqlite(rest.strip_prefix("//").unwrap_or(rest), base),
            _ => {
                Err("write it as postgres://user@host/database or sqlite://path/to/file.db".into())
            }
        }
    }
}

fn postgres(url: &str) -> Result<Location, String> {
    const ESCAPE: &str = "in a password, write / as %2F, ? as %3F, # as %23 and @ as %40";
    let url = url::Url::parse(url).map_err(|error| format!("{error}; {ESCAPE}"))?;
    // An unescaped password spills into the parts that follow it, which messages do show.
    let spilled = url.path().contains('@') || url.fragment().is_some();
    if spilled || url.query_pairs().any(|(name, _)| name.contains('@')) {
        return Err(format!("it has a stray @ or #; {ESCAPE}"));
    }
    let mut names = url.query_pairs().map(|(name, _)| name);
    if let Some(unknown) = names.find(|name| !POSTGRES_PARAMETERS.contains(&name.as_ref())) {
        return Err(format!(
            "the parameter `{unknown}` is not supported, so remove it; Levee knows {}",
            POSTGRES_PARAMETERS.join(", ")
        ));
    }
    let options = PgConnectOptions::from_url(&url).map_err(|error| error.to_string())?;
    Ok(Location::Postgres(Box::new(options)))
}

fn sqlite(path: &str, base: &Path) -> Result<Location, String> {
    if path.is_empty() || path == ":memory:" {
        return Err("it needs the path of a file, as in sqlite://shop.db".into());
    }
    if path.contains('?') {
        return Err("a SQLite URL takes no parameters; write a ? in the path as %3F".into());
    }
    let path = percent_decode_str(path).decode_utf8_lossy();
    let path = std::path::absolute(base.join(&*path)).map_err(|error| error.to_string())?;
    Ok(Location::Sqlite(path))
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Sqlite(path) => path.display().fmt(formatter),
            Self::Postgres(options) => {
                let socket = options.get_socket().map(|path| path.to_string_lossy());
                write!(
                    formatter,
                    "postgres://{}@{}:{}/{}",
                    options.get_username(),
                    socket.as_deref().unwrap_or(options.get_host()),
                    options.get_port(),
                    options.get_database().unwrap_or_default()
                )
            }
        }
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
