//! A table or view as the catalog describes it, in terms common to both databases.

use super::KeyType;

#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    /// The name that finds it in a configuration: qualified only where it has to be.
    pub name: String,
    /// The name without its schema.
    pub short_name: String,
    /// The name quoted for SQL.
    pub sql_name: String,
    /// Changes whenever something happens to the table that its triggers do not record.
    pub fingerprint: String,
    pub dialect: Dialect,
    pub kind: TableKind,
    pub columns: Vec<Column>,
    pub primary_key: Vec<String>,
    /// The columns that are in some index, those that lead one first.
    pub indexed: Vec<String>,
    /// The columns that each tell all rows apart by themselves.
    pub unique: Vec<String>,
    /// What the change log calls this table and each of its partitions.
    pub relations: Vec<String>,
    /// The columns whose old and new values the change log records, or why it records nothing.
    pub logged: Result<Vec<String>, Unwatched>,
    /// SQLite only: a constraint has its own ON CONFLICT clause, which could replace other rows.
    pub resolves_conflicts: bool,
}

impl Table {
    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Postgres,
    Sqlite,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TableKind {
    Table,
    /// Rows come from elsewhere, and may or may not take writes.
    View,
    ReadOnlyView,
}

/// Why the change log does not vouch for a table.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unwatched {
    /// No trigger could see all that changes it.
    #[error("{0}")]
    Unwatchable(&'static str),
    #[error("{0}; run `levee watch install`")]
    NotInstalled(&'static str),
    /// The log exists, and this Levee cannot use it.
    #[error("{0}")]
    LogUnusable(&'static str),
    /// A named query's answers can change with nothing in the log to say so.
    #[error("{0}")]
    Query(String),
}

impl Unwatched {
    pub const NO_LOG: Self = Self::NotInstalled("the change log is not installed");
    pub const DAMAGED_LOG: Self = Self::NotInstalled("a part of the change log is missing");
    pub const NO_TRIGGERS: Self =
        Self::NotInstalled("its triggers are missing, disabled or outdated");
    pub const OWN_TABLE: Self = Self::Unwatchable("it is the change log itself");
    pub const OTHER_FORMAT: Self =
        Self::LogUnusable("the change log is in a format that this version of Levee does not know");
}

#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    pub name: String,
    /// The type as SQL spells it, with its length or precision.
    pub sql_type: String,
    pub kind: ValueKind,
    pub key_type: KeyType,
    /// SQL that follows a value's text to compare it with this column: a cast, or a collation.
    pub key_suffix: String,
    /// Postgres only: the schema of the type's own comparisons, which may be off the search path.
    pub operator_schema: Option<String>,
    /// SQL for the value that the column gets when none is given.
    pub sql_default: String,
    pub generation: Generation,
    pub presence: Presence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Nullable,
    /// Never null, though a new row need not give it a value.
    Defaulted,
    Required,
}

impl Presence {
    pub fn new(is_not_null: bool, has_default: bool) -> Self {
        match (is_not_null, has_default) {
            (false, _) => Self::Nullable,
            (true, true) => Self::Defaulted,
            (true, false) => Self::Required,
        }
    }
}

impl Column {
    /// SQL for one of its type's comparisons.
    pub fn operator(&self, symbol: &str) -> String {
        let qualified = |schema| format!("operator({schema}.{symbol})");
        self.operator_schema.as_ref().map_or_else(|| symbol.to_owned(), qualified)
    }
}

/// Which JSON values a column takes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ValueKind {
    Integer,
    Number,
    Boolean,
    Text,
    Bytes,
    /// A string, a number or a boolean.
    Scalar,
    /// A composite type, with these fields.
    Record(Vec<String>),
    /// An hstore.
    Pairs,
    /// Any JSON: the database decides.
    Any,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Generation {
    None,
    /// Drawn from a sequence unless a value is given.
    IdentityByDefault,
    /// Drawn from a sequence; only a key can be given instead.
    IdentityAlways,
    /// Computed from other columns.
    Computed,
}
