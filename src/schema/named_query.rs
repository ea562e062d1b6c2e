//! A named query: SQL from the configuration, served as a resource that has no key.
//!
//! Its [`Table`](super::Table) stands for its result. That table's relations are those that the
//! query depends on, so it is followed, vouched for and invalidated as any other is.

use std::collections::BTreeMap;

use super::{Arguments, Column, KeyType, Misfit, Resource, Rule};

/// What sets a query's name apart from a resource's, in paths and everywhere else.
pub const QUERY_PREFIX: &str = "rpc/";

/// A named query as the configuration states it.
#[derive(Clone, Debug, Default)]
pub struct QueryDefinition {
    /// One statement, or several with semicolons between them.
    pub sql: String,
    pub depends_on: Vec<String>,
    /// By parameter.
    pub rules: BTreeMap<String, Rule>,
    /// JSON, by parameter.
    pub defaults: BTreeMap<String, String>,
    /// The calls to make at start-up and at each refresh, each a JSON object of arguments.
    pub warm: Vec<String>,
}

#[derive(Debug)]
pub struct NamedQuery {
    /// In the order of their placeholders, which every statement shares.
    pub parameters: Vec<Parameter>,
    /// A read query has one, which is also its table's name in SQL.
    pub statements: Vec<Statement>,
    /// The tables in `depends_on`.
    pub dependencies: Vec<Resource>,
    pub warm: Vec<Arguments>,
}

#[derive(Debug)]
pub struct Statement {
    pub sql: String,
    /// The names of the columns that it returns, if it returns any.
    pub returns: Vec<String>,
    /// Postgres reads a text such as 'today' when it prepares a statement, which cannot be kept then.
    pub is_dated: bool,
}

#[derive(Debug)]
pub struct Parameter {
    /// Its name and its type. On SQLite the type's name is empty if nothing tells it.
    pub column: Column,
    /// A read query takes it for a time, so that a word such as "now" would read the clock.
    pub is_time: bool,
    pub rule: Option<Rule>,
    /// As JSON.
    pub default: Option<String>,
}

impl Resource {
    pub fn is_write_query(&self) -> bool {
        self.query.is_some() && self.writable
    }
}

impl Parameter {
    pub fn new(column: Column, is_time: bool) -> Self {
        Self { column, is_time, rule: None, default: None }
    }
}

impl NamedQuery {
    /// Gives the parameters that the database found what the configuration says of them.
    pub fn configured(mut self, definition: &QueryDefinition) -> Result<Self, Misfit> {
        for (name, rule) in &definition.rules {
            let parameter = self.parameter("`validate`", name)?;
            let rule = rule.fitted(match parameter.is_untyped() {
                true => &KeyType::NumberOrText,
                false => &parameter.column.key_type,
            });
            parameter.rule = Some(rule.ok_or_else(|| Misfit::BoundWithoutNumber(name.clone()))?);
        }
        for (name, json) in &definition.defaults {
            let parameter = self.parameter("`defaults` or `optional`", name)?;
            parameter.default = Some(json.clone());
            parameter.omitted().map_err(|error| Misfit::Query(format!("`defaults`: {error}")))?;
        }
        let warm = definition.warm.iter().map(|json| self.arguments_in_body(json.as_bytes()));
        let warm: Result<_, _> = warm.collect();
        self.warm = warm.map_err(|error| Misfit::Query(format!("`warm`: {error}")))?;
        Ok(self)
    }

    /// Those in `warm`, or else the one with no arguments, if that is a valid call.
    pub fn calls_to_warm(&self) -> Vec<Arguments> {
        match self.warm.is_empty() {
            true => self.arguments_in_body(b"").into_iter().collect(),
            false => self.warm.clone(),
        }
    }

    fn parameter(&mut self, setting: &str, name: &str) -> Result<&mut Parameter, Misfit> {
        let found = self.parameters.iter_mut().find(|it| it.column.name == name);
        found.ok_or_else(|| {
            Misfit::Query(format!("{setting} names \"{name}\", but `sql` has no :{name}"))
        })
    }
}
