//! What can go wrong between Levee and the database.

use crate::query::TooLarge;
use crate::schema::{Column, WriteError};

pub const LOCK_NOT_AVAILABLE: &str = "55P03";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("every database connection is busy")]
    Overloaded,
    #[error("the database is down")]
    BreakerOpen,
    /// The server, or Levee's role, has all the connections that it may.
    #[error("{0}")]
    NoSlot(String),
    /// A connection could not be made, or was lost.
    #[error("{0}")]
    Unreachable(String),
    #[error("the database did not answer in time")]
    TimedOut,
    #[error("the database whose changes Levee follows has gone from its address")]
    Replaced,
    /// The database refused a statement, which therefore had no effect. The message never has the
    /// server's DETAIL, which can quote hidden columns.
    #[error("{message}")]
    Refused { sqlstate: String, message: String },
    #[error("the work was cut short by a fault in Levee")]
    Interrupted,
    #[error("more than one row has this key")]
    AmbiguousKey,
    #[error(transparent)]
    Write(#[from] WriteError),
    #[error("the connection was lost during the commit, so the write may or may not have happened")]
    OutcomeUnknown,
}

impl Error {
    /// SQL from the configuration that Levee refuses, as the database would a syntax error.
    pub(super) fn unusable(cause: impl Into<String>) -> Self {
        Self::Refused { sqlstate: "42601".to_owned(), message: cause.into() }
    }

    /// A refusal, with the column whose value caused it. Any other error stays one.
    pub(super) fn blamed_on(self, column: &Column) -> Result<Self, Self> {
        let Self::Refused { sqlstate, message } = self else { return Err(self) };
        Ok(Self::Refused { sqlstate, message: format!("column \"{}\": {message}", column.name) })
    }

    pub fn sqlstate(&self) -> Option<&str> {
        match self {
            Self::Refused { sqlstate, .. } => Some(sqlstate),
            _ => None,
        }
    }

    fn class(&self) -> Option<&str> {
        self.sqlstate()?.get(..2)
    }

    /// Whether a value was at fault, so that the same statement could work with others.
    pub fn is_data_error(&self) -> bool {
        self.class() == Some("22") || *self == Self::AmbiguousKey
    }

    /// Whether the database refused for a reason that will pass: a lock, a timeout or a shortage.
    pub(super) fn is_transient(&self) -> bool {
        matches!(self.class(), None | Some("08" | "40" | "53" | "55" | "57"))
    }

    /// The row that a statement found by key, if it found one.
    pub(super) fn at_most_one<T>(mut rows: Vec<T>) -> Result<Option<T>, Self> {
        let row = rows.pop();
        rows.is_empty().then_some(row).ok_or(Self::AmbiguousKey)
    }

    /// Whether the database gave no answer. The connection is then in no known state.
    pub(super) fn is_outage(&self) -> bool {
        matches!(
            self,
            Self::Unreachable(_) | Self::TimedOut | Self::Replaced | Self::OutcomeUnknown
        )
    }
}

impl From<TooLarge> for Error {
    /// As the database would refuse what is beyond one of its own limits.
    fn from(error: TooLarge) -> Self {
        Self::Refused { sqlstate: "54000".to_owned(), message: error.to_string() }
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        match error {
            sqlx::Error::Database(error) => match error.try_downcast_ref() {
                Some(error) => super::postgres::translate(error),
                None => super::sqlite::translate(&*error),
            },
            sqlx::Error::Io(error) => Self::Unreachable(error.to_string()),
            other => Self::Unreachable(other.to_string()),
        }
    }
}
