//! Errors as clients see them: the one place where each module's errors get a status and a code.

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::header::{CACHE_CONTROL, RETRY_AFTER};
use http::{HeaderValue, StatusCode};
use serde::Serialize;

use super::REVALIDATE;
use crate::database;
use crate::schema::{KeyError, Misfit, WriteError};

#[derive(Debug, Serialize)]
pub struct Problem {
    #[serde(skip)]
    status: StatusCode,
    /// A SQLSTATE if the database refused, and otherwise a word of Levee's. Both are stable.
    code: String,
    message: String,
    details: Option<String>,
    hint: Option<String>,
}

impl Problem {
    pub fn new(status: StatusCode, code: &str, message: impl ToString) -> Self {
        Self {
            status,
            code: code.to_owned(),
            message: message.to_string(),
            details: None,
            hint: None,
        }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        let hint = Some(hint.into());
        Self { hint, ..self }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = self.status;
        let mut response = (status, [(CACHE_CONTROL, REVALIDATE)], Json(self)).into_response();
        if status == StatusCode::SERVICE_UNAVAILABLE {
            response.headers_mut().insert(RETRY_AFTER, HeaderValue::from(1));
        }
        response
    }
}

impl From<KeyError> for Problem {
    fn from(error: KeyError) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid_key", error)
    }
}

impl From<Misfit> for Problem {
    /// The misfit itself can name tables and columns that are not exposed.
    fn from(_: Misfit) -> Self {
        let message = "the resource no longer fits its table";
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "schema_changed", message)
            .hint("the server's log and `levee check` say why")
    }
}

impl From<WriteError> for Problem {
    fn from(error: WriteError) -> Self {
        use WriteError::*;
        let (status, code) = match error {
            Malformed(_) | RepeatedColumn(_) => (StatusCode::BAD_REQUEST, "malformed_body"),
            UnknownColumn(_) => (StatusCode::BAD_REQUEST, "unknown_column"),
            WrongType { .. } => (StatusCode::BAD_REQUEST, "wrong_type"),
            KeyMismatch(_) | NullKey(_) => (StatusCode::BAD_REQUEST, "invalid_key"),
            NoRow => (StatusCode::NOT_FOUND, "row_not_found"),
            ConditionFailed => (StatusCode::PRECONDITION_FAILED, "precondition_failed"),
            Skipped => (StatusCode::CONFLICT, "write_skipped"),
        };
        Self::new(status, code, error)
    }
}

impl From<database::Error> for Problem {
    fn from(error: database::Error) -> Self {
        use database::Error::*;
        let (status, code) = match error {
            Write(error) => return error.into(),
            Refused { sqlstate, message } => return refusal(&sqlstate, message),
            // The cause names the database's address, which is for the operator.
            Unreachable(_) | Replaced => {
                let message = "the database cannot be reached";
                return Self::new(StatusCode::SERVICE_UNAVAILABLE, "database_unavailable", message);
            }
            Overloaded => (StatusCode::SERVICE_UNAVAILABLE, "overloaded"),
            TimedOut => (StatusCode::SERVICE_UNAVAILABLE, "database_timeout"),
            Interrupted => (StatusCode::INTERNAL_SERVER_ERROR, "internal"),
            AmbiguousKey => (StatusCode::CONFLICT, "ambiguous_key"),
            OutcomeUnknown => (StatusCode::GATEWAY_TIMEOUT, "outcome_unknown"),
        };
        Self::new(status, code, error)
    }
}

fn refusal(sqlstate: &str, message: String) -> Problem {
    let status = match (sqlstate.get(..2).unwrap_or_default(), sqlstate) {
        // Unique, foreign key, restrict and exclusion: the row is at odds with other rows.
        (_, "23505" | "23503" | "23001" | "23P01") => StatusCode::CONFLICT,
        // Bad values, other constraints, a view's check, limits, and RAISE in a trigger.
        ("22" | "23" | "44" | "54" | "P0", _) | (_, "428C9") => StatusCode::BAD_REQUEST,
        (_, "42501" | "25006") => StatusCode::FORBIDDEN,
        // A view, or a column of one, that cannot be written.
        (_, "0A000" | "42809" | "55000") => StatusCode::BAD_REQUEST,
        // Deadlocks, resources, timeouts, locks, and a table that Levee has yet to look at again.
        ("08" | "40" | "53" | "55" | "57", _) | (_, "42P01" | "42703" | "42804" | "42883") => {
            StatusCode::SERVICE_UNAVAILABLE
        }
        _ => {
            tracing::error!(sqlstate, error = ?message, "the database failed a statement");
            let message = "the database failed the statement";
            return Problem::new(StatusCode::INTERNAL_SERVER_ERROR, sqlstate, message)
                .hint("the server's log says why");
        }
    };
    Problem::new(status, sqlstate, message)
}
