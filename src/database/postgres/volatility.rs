//! Whether some SQL can give another result while no row changes.
//!
//! Functions are found by name, so one that is overloaded counts with its worst definition.

use sqlx::postgres::PgConnection;

use crate::database::Error;
use crate::database::lexer::{self, Kind, Token};
use crate::schema::names_a_moving_time;

const CLOCK_KEYWORDS: [&str; 5] =
    ["current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"];
const CLOCK_FUNCTIONS: [&str; 5] =
    ["now", "transaction_timestamp", "statement_timestamp", "clock_timestamp", "timeofday"];

/// The reason, to finish the sentence "it ...".
pub async fn cause(wire: &mut PgConnection, tokens: &[Token]) -> Result<Option<String>, Error> {
    if let Some(reader) = clock_reader(tokens) {
        return Ok(Some(format!("reads the clock ({reader})")));
    } else if tokens.iter().any(|it| it.is(&["tablesample"])) {
        return Ok(Some("takes a random sample".into()));
    }
    let after = |marks: &[&str]| -> Vec<&str> {
        tokens.windows(2).filter(|it| it[0].is(marks)).filter_map(|it| it[1].name()).collect()
    };
    let symbols = tokens.iter().filter_map(|token| match &token.kind {
        Kind::Symbol(symbol) => Some(symbol.as_str()),
        _ => None,
    });
    let function: Option<String> = sqlx::query_scalar(include_str!("volatility.sql"))
        .bind(Vec::from_iter(lexer::calls(tokens).map(|(name, _)| name)))
        .bind(after(&["."]))
        .bind(Vec::from_iter(symbols))
        .bind(after(&["::", "as", "."]))
        .fetch_optional(wire)
        .await?;
    Ok(function.map(|name| format!("calls {name}(), which is not immutable")))
}

fn clock_reader(tokens: &[Token]) -> Option<String> {
    let by_call = lexer::calls(tokens).find(|(name, arguments)| {
        CLOCK_FUNCTIONS.contains(name) || (*name == "age" && lexer::items(arguments).count() == 1)
    });
    by_call.map(|(name, _)| format!("{name}()")).or_else(|| {
        tokens.iter().find_map(|token| match &token.kind {
            Kind::Word(word) if token.is(&CLOCK_KEYWORDS) => Some(word.clone()),
            Kind::Text(text) if names_a_moving_time(text) => Some(format!("'{text}'")),
            _ => None,
        })
    })
}
