//! A resource: the part of a table that the configuration exposes, and how its rows are addressed.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::key::MAX_KEY_BYTES;
use super::{Column, Key, KeyError, KeyType, Rule, Selection, Table, TableKind, Unwatched};
use super::{NamedQuery, QueryDefinition};

/// Each costs every writer a little, and Postgres builds no object of more than 50 members.
const MAX_LOGGED_COLUMNS: usize = 16;

/// A resource as the configuration states it.
#[derive(Clone, Debug, Default)]
pub struct Definition {
    pub name: String,
    pub table: String,
    pub writable: bool,
    pub key: Option<Vec<String>>,
    pub columns: Option<Vec<String>>,
    /// The setting `where`.
    pub condition: Option<String>,
    /// By column of the key, or unique column.
    pub rules: BTreeMap<String, Rule>,
    /// The rows to load at start-up, and at each scheduled refresh.
    pub warm: Option<Selection>,
    /// With this, `table` is only a name.
    pub query: Option<QueryDefinition>,
}

impl Definition {
    /// All of a table, read-only, under its own name.
    pub fn of_table(table: &str) -> Self {
        Self { name: table.to_owned(), table: table.to_owned(), ..Self::default() }
    }
}

/// Why a definition does not fit the database.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Misfit {
    #[error("the database has no table or view \"{0}\"; correct the name, or create it")]
    NoTable(String),
    #[error("`{setting}` names \"{column}\", which table \"{table}\" does not have")]
    NoColumn { setting: &'static str, column: String, table: String },
    #[error("`{setting}` names \"{column}\" twice")]
    Repeated { setting: &'static str, column: String },
    #[error("`{0}` is empty; list some columns, or leave the setting out")]
    Empty(&'static str),
    #[error("key column \"{0}\" is missing from `columns`; add it there")]
    HiddenKey(String),
    #[error("\"{0}\" is a view that cannot be written; set `writable = false`")]
    NotWritable(String),
    #[error("`validate` names \"{0}\", which is not a column of the key, nor unique")]
    RuleWithoutKey(String),
    #[error("`validate` gives \"{0}\" a `min` or `max`, but it is not a number; use `pattern`")]
    BoundWithoutNumber(String),
    #[error("`warm` needs rows that have a key; set `key`")]
    WarmWithoutKey,
    #[error("`warm.filter` cannot be used: {0}")]
    WarmFilter(String),
    #[error("`where` cannot be used: {0}")]
    Condition(String),
    #[error("{0}")]
    Query(String),
    /// It passes by itself.
    #[error("a table that it uses is locked")]
    Locked,
    #[error("the database cannot describe \"{table}\": {cause}")]
    Unreadable { table: String, cause: String },
}

#[derive(Clone, Debug)]
pub struct Resource {
    pub name: String,
    pub table: Table,
    pub writable: bool,
    /// The exposed columns, in the order that rows show them.
    pub columns: Vec<Column>,
    /// Empty if the table has no primary key and the definition names none.
    pub key: Vec<Column>,
    /// SQL that is true of the table's rows that are exposed, once the database has accepted it.
    pub condition: Option<String>,
    pub query: Option<Arc<NamedQuery>>,
    pub warm: Option<Selection>,
    /// The same rows, with each other unique column that is exposed for their key.
    pub alternates: Vec<Arc<Resource>>,
    /// Each with the position of its column in the key.
    rules: Vec<(usize, Rule)>,
}

impl Resource {
    pub fn new(definition: &Definition, table: Option<Table>) -> Result<Self, Misfit> {
        let table = table.ok_or_else(|| Misfit::NoTable(definition.table.clone()))?;
        let columns = match &definition.columns {
            Some(names) => pick(&table, "columns", names)?,
            None => table.columns.clone(),
        };
        let key = match &definition.key {
            Some(names) => pick(&table, "key", names)?,
            None if table.primary_key.is_empty() => Vec::new(),
            None => pick(&table, "key", &table.primary_key)?,
        };
        if let Some(hidden) = key.iter().find(|column| !columns.contains(column)) {
            return Err(Misfit::HiddenKey(hidden.name.clone()));
        }
        if definition.writable && table.kind == TableKind::ReadOnlyView {
            return Err(Misfit::NotWritable(table.name));
        }
        if let Some(selection) = &definition.warm {
            if let Some(column) = selection.unknown_column(&table.columns) {
                return Err(Misfit::NoColumn {
                    setting: "warm.order",
                    column: column.to_owned(),
                    table: table.name,
                });
            }
            key.first().ok_or(Misfit::WarmWithoutKey)?;
        }
        let mut resource = Self {
            name: definition.name.clone(),
            writable: definition.writable,
            condition: None,
            query: None,
            warm: definition.warm.clone(),
            alternates: Vec::new(),
            rules: rules_for(&key, definition)?,
            table,
            columns,
            key,
        };
        if let Some(name) = definition.rules.keys().find(|name| {
            resource.position(name).is_none_or(|at| !resource.is_unique(&resource.columns[at]))
        }) {
            return Err(Misfit::RuleWithoutKey(name.clone()));
        }
        let keys = resource.columns.chunks(1).filter(|it| **it != resource.key);
        let keys = keys.filter(|it| resource.table.unique.contains(&it[0].name));
        let alternate = |key: &[Column]| {
            let rules = rules_for(key, definition)?;
            let name = format!("{}.{}", resource.name, key[0].name);
            Ok(Arc::new(Self { name, key: key.to_vec(), rules, warm: None, ..resource.clone() }))
        };
        resource.alternates = keys.map(alternate).collect::<Result<_, _>>()?;
        Ok(resource)
    }

    /// Only the rows of which some SQL is true.
    pub fn restricted(self, condition: String) -> Self {
        let restricted =
            |it: Arc<Self>| Arc::unwrap_or_clone(it).restricted(condition.clone()).into();
        let alternates = self.alternates.into_iter().map(restricted).collect();
        Self { alternates, condition: Some(condition), ..self }
    }

    /// The place of a column among those that are exposed.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.name == name)
    }

    /// Whether the column is unique, or a part of the key.
    pub fn is_unique(&self, column: &Column) -> bool {
        self.key.iter().map(|it| &it.name).chain(&self.table.unique).any(|it| *it == column.name)
    }

    /// Whether the change log names every row of this resource that changes.
    pub fn watched(&self) -> Result<(), Unwatched> {
        let logged = self.table.logged.as_ref().map_err(Clone::clone)?;
        if self.key.iter().all(|column| logged.contains(&column.name)) {
            return Ok(());
        }
        Err(Unwatched::NotInstalled("the change log does not record this resource's key"))
    }

    pub fn is_logged(&self, column: &Column) -> bool {
        self.table.logged.as_ref().is_ok_and(|logged| logged.contains(&column.name))
    }

    /// The columns besides the key for the change log to record, by which lists are told apart.
    /// No hidden one is among them, since the log would keep copies of its values.
    pub fn worth_logging(&self) -> impl Iterator<Item = &Column> {
        let exposed = self.table.indexed.iter().filter_map(|name| self.position(name));
        let exposed = exposed.map(|at| &self.columns[at]);
        exposed.filter(|column| column.key_type != KeyType::Loose).take(MAX_LOGGED_COLUMNS)
    }

    /// Any other key may have no unique index behind it.
    pub fn has_primary_key(&self) -> bool {
        self.key.iter().map(|column| &column.name).eq(&self.table.primary_key)
    }

    /// Whether each row has just one [`Key`], so that a change can be pinned to one entry.
    pub fn has_canonical_keys(&self) -> bool {
        let canonical = |column: &Column| column.key_type != KeyType::Loose;
        self.key.iter().all(canonical)
    }

    /// The key that a client names: one text for each key column, valid by its type and its rule.
    pub fn parse_key(
        &self,
        parts: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> Result<Key, KeyError> {
        let key = self.parse_stored_key(parts)?;
        self.check_rules(&key).map(|()| key)
    }

    /// The rule for a part of the key.
    pub fn rule(&self, position: usize) -> Option<&Rule> {
        self.rules.iter().find(|(at, _)| *at == position).map(|(_, rule)| rule)
    }

    pub fn has_rules(&self) -> bool {
        !self.rules.is_empty()
    }

    pub fn check_rules(&self, key: &Key) -> Result<(), KeyError> {
        for (position, rule) in &self.rules {
            if let Some(expected) = key.parts().nth(*position).and_then(|part| rule.unmet(part)) {
                return Err(KeyError::Invalid {
                    column: self.key[*position].name.clone(),
                    expected,
                });
            }
        }
        Ok(())
    }

    /// The key of a row in the database, which knows nothing of the rules.
    pub fn parse_stored_key(
        &self,
        parts: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> Result<Key, KeyError> {
        if self.key.is_empty() {
            return Err(KeyError::Keyless);
        }
        let wrong_length =
            || KeyError::WrongLength(self.key.iter().map(|it| it.name.clone()).collect());
        let mut parts = parts.into_iter();
        let mut key = Key::default();
        for column in &self.key {
            let part = parts.next().ok_or_else(wrong_length)?;
            if key.as_bytes().len() + part.as_ref().len() > MAX_KEY_BYTES {
                return Err(KeyError::TooLong);
            }
            let text = str::from_utf8(part.as_ref()).ok();
            let canonical = text.and_then(|text| column.key_type.canonical(text));
            key.push(&canonical.ok_or_else(|| KeyError::Invalid {
                column: column.name.clone(),
                expected: column.key_type.expectation(),
            })?);
        }
        match parts.next() {
            None => Ok(key),
            Some(_) => Err(wrong_length()),
        }
    }
}

fn rules_for(key: &[Column], definition: &Definition) -> Result<Vec<(usize, Rule)>, Misfit> {
    let fit = |(position, column): (usize, &Column)| {
        let rule = definition.rules.get(&column.name)?.fitted(&column.key_type);
        let misfit = || Misfit::BoundWithoutNumber(column.name.clone());
        Some(rule.map(|rule| (position, rule)).ok_or_else(misfit))
    };
    key.iter().enumerate().filter_map(fit).collect()
}

fn pick(table: &Table, setting: &'static str, names: &[String]) -> Result<Vec<Column>, Misfit> {
    if names.is_empty() {
        return Err(Misfit::Empty(setting));
    }
    let find = |(at, name): (usize, &String)| {
        let column = name.clone();
        if names[..at].contains(name) {
            return Err(Misfit::Repeated { setting, column });
        }
        table.column(name).cloned().ok_or_else(|| Misfit::NoColumn {
            setting,
            column,
            table: table.name.clone(),
        })
    };
    names.iter().enumerate().map(find).collect()
}
