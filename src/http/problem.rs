//! Errors as clients see them: the one place where each module's errors get a status and a code.

use std::time::Duration;

use axum::body::Body;
use axum::response::IntoResponse;
use bytes::Bytes;
use http::header::{CACHE_CONTROL, CONTENT_RANGE, CONTENT_TYPE, RETRY_AFTER};
use http::{Response, StatusCode};
use serde::Serialize;

use super::tally::Outcome;
use super::{JSON, REVALIDATE};
use crate::schema::{KeyError, Misfit, QUERY_PREFIX, WriteError};
use crate::{database, query};

#[derive(Debug, Serialize)]
pub struct Problem {
    #[serde(skip)]
    status: StatusCode,
    #[serde(skip)]
    retry_after_seconds: Option<u64>,
    /// A SQLSTATE if the database refused, and otherwise a word of Levee's. Both are stable.
    code: String,
    message: String,
    details: Option<String>,
    hint: Option<String>,
}

const INVALID_KEY: &str = "invalid_key";

impl Problem {
    pub fn new(status: StatusCode, code: &str, message: impl ToString) -> Self {
        Self {
            status,
            retry_after_seconds: (status == StatusCode::SERVICE_UNAVAILABLE).then_some(1),
            code: code.to_owned(),
            message: message.to_string(),
            details: None,
            hint: None,
        }
    }

    pub fn unknown_path() -> Self {
        Self::new(StatusCode::NOT_FOUND, "unknown_path", "there is nothing at this path")
            .hint("rows are at /v1/{resource}/{key}, and lists at /v1/{resource}")
    }

    pub fn unknown_resource(name: &[u8]) -> Self {
        let name = String::from_utf8_lossy(name);
        let message = match name.strip_prefix(QUERY_PREFIX) {
            Some(query) => format!("no query is named \"{query}\""),
            None => format!("no resource is named \"{name}\""),
        };
        Self::new(StatusCode::NOT_FOUND, "unknown_resource", message)
    }

    pub fn wrong_method() -> Self {
        let message = "this path does not take this method";
        Self::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", message)
    }

    pub fn rate_limited(wait: Duration) -> Self {
        let problem = Self::new(StatusCode::TOO_MANY_REQUESTS, "rate_limited", "too many requests");
        Self { retry_after_seconds: Some(wait.as_secs_f64().ceil() as u64), ..problem }
    }

    /// In PostgREST's words, which applications match on.
    pub fn not_single(rows: u64) -> Self {
        let message = "Cannot coerce the result to a single JSON object";
        Self::new(StatusCode::NOT_ACCEPTABLE, "PGRST116", message)
            .details(format!("The result contains {rows} rows"))
    }

    pub fn beyond_the_end(offset: u64, total: u64) -> Response<Bytes> {
        let details =
            format!("An offset of {offset} was requested, but there are only {total} rows.");
        let problem = Self::from(query::Error::Range("it starts past the last row"));
        let mut response = problem.details(details).response();
        let range = format!("*/{total}").try_into().expect("digits are a valid value");
        response.headers_mut().insert(CONTENT_RANGE, range);
        response
    }

    /// For a statement with a client's filter or order, which may ask of a type what it cannot do.
    pub fn of_filtered(error: database::Error) -> Self {
        match error {
            database::Error::Refused { sqlstate, message } if sqlstate == "42883" => {
                Self::new(StatusCode::BAD_REQUEST, &sqlstate, message)
            }
            error => error.into(),
        }
    }

    pub fn details(self, details: String) -> Self {
        Self { details: Some(details), ..self }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub fn response(self) -> Response<Bytes> {
        let mut response = Response::builder()
            .status(self.status)
            .header(CONTENT_TYPE, JSON)
            .header(CACHE_CONTROL, REVALIDATE);
        if let Some(seconds) = self.retry_after_seconds {
            response = response.header(RETRY_AFTER, seconds);
        }
        if self.code == INVALID_KEY {
            response = response.extension(Outcome::Invalid);
        }
        let body = serde_json::to_vec(&self).expect("strings serialize");
        response.body(body.into()).expect("the headers are valid")
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response<Body> {
        self.response().map(Body::from)
    }
}

impl From<KeyError> for Problem {
    fn from(error: KeyError) -> Self {
        Self::new(StatusCode::BAD_REQUEST, INVALID_KEY, error)
    }
}

impl From<query::Error> for Problem {
    fn from(error: query::Error) -> Self {
        let status = match error {
            query::Error::Range(_) => StatusCode::RANGE_NOT_SATISFIABLE,
            query::Error::MediaType(_) | query::Error::Profile(_) => StatusCode::NOT_ACCEPTABLE,
            _ => StatusCode::BAD_REQUEST,
        };
        Self { hint: error.hint().map(Into::into), ..Self::new(status, error.code(), error) }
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
        let hint = match error {
            Ragged(_) => Some("name them all in `columns`, or send Prefer: missing=default"),
            NoFilter => Some("to reach every row, say so with a filter such as id=not.is.null"),
            TooLarge(..) => Some("send the rows in several requests"),
            _ => None,
        };
        let (status, code) = match error {
            Malformed(_) | RepeatedColumn(_) => (StatusCode::BAD_REQUEST, "malformed_body"),
            UnknownColumn(_) => (StatusCode::BAD_REQUEST, "unknown_column"),
            WrongType { .. } => (StatusCode::BAD_REQUEST, "wrong_type"),
            KeyMismatch(_) | NullKey(_) | Unaddressable(_) => {
                (StatusCode::BAD_REQUEST, INVALID_KEY)
            }
            NoRow => (StatusCode::NOT_FOUND, "row_not_found"),
            ConditionFailed => (StatusCode::PRECONDITION_FAILED, "precondition_failed"),
            Skipped => (StatusCode::CONFLICT, "write_skipped"),
            Outside => (StatusCode::FORBIDDEN, "outside_resource"),
            InRow(at, error) => {
                return Self::from(*error).details(format!("in the row at index {at}"));
            }
            Ragged(_) => (StatusCode::BAD_REQUEST, "PGRST102"),
            MergedTwice => (StatusCode::BAD_REQUEST, "21000"),
            TooLarge(..) => (StatusCode::PAYLOAD_TOO_LARGE, "body_too_large"),
            NoFilter => (StatusCode::BAD_REQUEST, "missing_filter"),
            NotSingle(rows) => return Self::not_single(rows),
            TooManyAffected(_) => (StatusCode::BAD_REQUEST, "PGRST124"),
            NoEffect(_) => (StatusCode::CONFLICT, "no_rows"),
        };
        Self { hint: hint.map(Into::into), ..Self::new(status, code, error) }
    }
}

impl From<database::Error> for Problem {
    fn from(error: database::Error) -> Self {
        use database::Error::*;
        let (status, code) = match error {
            Write(error) => return error.into(),
            Refused { sqlstate, message } => return refusal(&sqlstate, message),
            // The cause names the database's address, which is for the operator.
            Unreachable(_) | Replaced | BreakerOpen => {
                let message = "the database cannot be reached";
                return Self::new(StatusCode::SERVICE_UNAVAILABLE, "database_unavailable", message);
            }
            NoSlot(_) => return Overloaded.into(),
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
        // A row that is met twice, and an `on_conflict` that no unique index is on.
        (_, "21000" | "42P10") => StatusCode::BAD_REQUEST,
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
