//! The [engine] section: `dir`, and Redis's settings, which the server's own table reads.

use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, Visitor};
use toml::Value;

use super::values::{duration, size};
use crate::server::{Setting, Settings, Written};

pub struct Engine {
    pub dir: PathBuf,
    pub settings: Settings,
}

impl Default for Engine {
    fn default() -> Self {
        Self { dir: "levee-data".into(), settings: Settings::default() }
    }
}

impl<'de> Deserialize<'de> for Engine {
    fn deserialize<D: Deserializer<'de>>(section: D) -> Result<Self, D::Error> {
        section.deserialize_map(Self::default())
    }
}

/// A key and a value are each refused while they are being read, which gives the error its line.
impl<'de> Visitor<'de> for Engine {
    type Value = Self;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("a section, [engine]")
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut section: M) -> Result<Self, M::Error> {
        while let Some(Key(setting)) = section.next_key()? {
            match setting.names {
                ["dir"] => self.dir = section.next_value()?,
                _ => section.next_value_seed(Assignment(setting, &mut self.settings))?,
            }
        }
        Ok(self)
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Key(&'static Setting);

impl TryFrom<String> for Key {
    type Error = String;

    fn try_from(key: String) -> Result<Self, String> {
        match Setting::named(key.replace('_', "-").as_bytes()) {
            Some(Setting { names: ["bind" | "port"], .. }) => {
                Err("the address is `listen`, under [resp]".to_owned())
            }
            Some(setting) => Ok(Self(setting)),
            None => Err(format!("unknown setting `{key}`; `CONFIG GET *` lists those there are")),
        }
    }
}

struct Assignment<'a>(&'static Setting, &'a mut Settings);

impl<'de> DeserializeSeed<'de> for Assignment<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, value: D) -> Result<(), D::Error> {
        let value = Value::deserialize(value)?;
        let text = match &value {
            Value::String(text) => text.clone(),
            Value::Integer(number) => number.to_string(),
            Value::Boolean(is_on) => if *is_on { "yes" } else { "no" }.to_owned(),
            _ => return Err(Error::custom("expected a whole number, true, false or a string")),
        };
        let written = Written {
            text: text.as_bytes(),
            as_bytes: size(&value).ok().map(|bytes| bytes as u64),
            as_time: duration(&value, Duration::ZERO),
        };
        let outcome = self.0.set(self.1, written);
        outcome.map_err(|problem| Error::custom(problem.replacen("argument", "the value", 1)))
    }
}
