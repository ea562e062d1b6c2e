//! Settings from the environment: `LEVEE_SECTION__KEY`, at any depth.

use std::ffi::OsString;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

/// Settings that are text even when they look like a number, a date or a boolean.
const ALWAYS_TEXT: [&str; 9] =
    ["url", "table", "dir", "pattern", "order", "password", "requirepass", "where", "sql"];

pub struct Override {
    pub variable: String,
    path: Vec<String>,
    value: String,
}

impl Override {
    /// Only names with a double underscore are settings. Kubernetes, for one, sets LEVEE_PORT.
    pub fn collect(variables: impl Iterator<Item = (OsString, OsString)>) -> Vec<Self> {
        let read = |(name, value): (OsString, OsString)| {
            let variable = name.into_string().ok()?;
            let path = variable.strip_prefix("LEVEE_").filter(|it| it.contains("__"))?;
            Some(Self {
                path: path.split("__").map(str::to_lowercase).collect(),
                value: value.to_string_lossy().trim().to_owned(),
                variable,
            })
        };
        variables.filter_map(read).collect()
    }

    /// Whether this sets the setting at a dotted path, or something within it or around it.
    pub fn concerns(&self, setting: &str) -> bool {
        let setting = setting.to_lowercase();
        self.path.iter().zip(setting.split('.')).all(|(own, other)| own == other)
    }

    pub fn apply<'a>(&'a self, document: &mut DeTable<'a>) {
        self.set(document, &self.path);
    }

    fn set<'a>(&'a self, table: &mut DeTable<'a>, path: &'a [String]) {
        let Some((name, rest)) = path.split_first() else {
            return;
        };
        // Variables are in capitals, and a resource's name may be in any case.
        let existing = table.keys().find(|key| key.get_ref().to_lowercase() == *name).cloned();
        let key = existing.unwrap_or_else(|| placeless(name.into()));
        let value = match table.remove(&key).map(Spanned::into_inner) {
            _ if rest.is_empty() => self.value(name),
            old => {
                let mut section = match old {
                    Some(DeValue::Table(section)) => section,
                    _ => DeTable::new(),
                };
                self.set(&mut section, rest);
                DeValue::Table(section)
            }
        };
        table.insert(key, placeless(value));
    }

    /// A value is TOML if it reads as TOML, and otherwise a string that needs no quotes.
    fn value(&self, name: &str) -> DeValue<'_> {
        match DeValue::parse(&self.value) {
            Ok(value) if !ALWAYS_TEXT.contains(&name) || value.get_ref().is_str() => {
                without_places(value).into_inner()
            }
            _ => DeValue::String(self.value.as_str().into()),
        }
    }
}

fn placeless<T>(value: T) -> Spanned<T> {
    Spanned::new(0..0, value)
}

/// Offsets into a variable's value would be taken for offsets into the file.
fn without_places(value: Spanned<DeValue>) -> Spanned<DeValue> {
    placeless(match value.into_inner() {
        DeValue::Array(items) => DeValue::Array(items.into_iter().map(without_places).collect()),
        DeValue::Table(members) => {
            let member = |(key, value): (Spanned<_>, _)| {
                (placeless(key.into_inner()), without_places(value))
            };
            DeValue::Table(members.into_iter().map(member).collect())
        }
        scalar => scalar,
    })
}
