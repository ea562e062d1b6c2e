//! Why a request is not in the dialect. No error tells a hidden column from one that is not there.

use crate::schema::ArgumentError;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("cannot read the parameter \"{parameter}\": expected {expected} at {found}")]
    Syntax { parameter: String, expected: &'static str, found: String },
    #[error("the parameter \"{0}\" is not UTF-8 text without NUL characters")]
    NotText(String),
    #[error("the parameter \"{0}\" is given twice")]
    Repeated(String),
    #[error("the parameter \"{0}\" does not apply to this request")]
    Misplaced(&'static str),
    #[error("the resource has no column \"{0}\"")]
    UnknownColumn(String),
    #[error("\"{0}\" is neither a parameter nor a column of the resource")]
    UnknownParameter(String),
    #[error("\"{operator}\", in the filter on \"{column}\", is not an operator")]
    UnknownOperator { column: String, operator: String },
    #[error("column \"{column}\" takes {expected}, not \"{value}\"")]
    WrongType { column: String, expected: String, value: String },
    #[error("the operator \"{operator}\" does not apply to the type of column \"{column}\"")]
    WrongOperator { column: String, operator: String },
    /// PostgREST has it, and Levee does not.
    #[error("{what} is not supported")]
    Unsupported { what: String, hint: &'static str },
    #[error("the request has more than {limit} {what}")]
    TooMany { limit: usize, what: &'static str },
    #[error("the range cannot be satisfied: {0}")]
    Range(&'static str),
    #[error("the preference \"{0}\" is not supported")]
    Preference(String),
    #[error("none of these media types is available: {0}")]
    MediaType(String),
    #[error("there is no schema \"{0}\"")]
    Profile(String),
    #[error(transparent)]
    Argument(#[from] ArgumentError),
}

impl Error {
    /// The code that PostgREST has for the same fault, where it has one.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Syntax { .. }
            | Self::NotText(_)
            | Self::Repeated(_)
            | Self::Misplaced(_)
            | Self::UnknownParameter(_)
            | Self::UnknownOperator { .. } => "PGRST100",
            Self::UnknownColumn(_) => "42703",
            Self::WrongType { .. } => "22P02",
            Self::WrongOperator { .. } => "42883",
            Self::Unsupported { .. } => "unsupported",
            Self::TooMany { .. } => "too_complex",
            Self::Range(_) => "PGRST103",
            Self::Preference(_) => "PGRST122",
            Self::MediaType(_) => "PGRST107",
            Self::Profile(_) => "PGRST106",
            Self::Argument(ArgumentError::Malformed(_)) => "malformed_body",
            Self::Argument(ArgumentError::Unknown(_)) => "unknown_parameter",
            Self::Argument(ArgumentError::Missing(_)) => "missing_parameter",
            Self::Argument(ArgumentError::Invalid { .. }) => "invalid_parameter",
        }
    }

    pub fn hint(&self) -> Option<&'static str> {
        Some(match self {
            Self::Unsupported { hint, .. } => hint,
            Self::UnknownOperator { .. } => OPERATORS,
            Self::UnknownParameter(_) => {
                "a filter is written as column=eq.value; the other parameters of a list are \
                 select, order, limit, offset, and, or"
            }
            Self::TooMany { .. } => "split it into several requests, or use a named query",
            Self::Preference(_) => {
                "Levee knows count=exact, return=, resolution=, missing=, max-affected= and handling="
            }
            Self::MediaType(_) => "ask for application/json or application/vnd.pgrst.object+json",
            Self::Profile(_) => {
                "every resource is in the profile \"public\", whatever its table's schema"
            }
            _ => return None,
        })
    }

    pub(super) fn embedding(name: &str) -> Self {
        Self::Unsupported {
            what: format!("embedding \"{name}\""),
            hint: "for a join, expose a view or write a named query, which is served at /v1/rpc/{name}",
        }
    }
}

pub(super) const OPERATORS: &str = "the operators are eq, neq, gt, gte, lt, lte, like, ilike, is and in, \
    as in price=lt.100; a named query can use any other";
