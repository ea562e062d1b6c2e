//! Whether some SQL can give another result while no row changes.

use sqlx::sqlite::SqliteConnection;

use crate::database::Error;
use crate::database::lexer::{self, Kind, Token};

const CLOCK_KEYWORDS: [&str; 3] = ["current_date", "current_time", "current_timestamp"];
/// SQLite calls these deterministic, though without a time, or with 'now', they read the clock.
const TIME_FUNCTIONS: [&str; 7] =
    ["date", "time", "datetime", "julianday", "unixepoch", "strftime", "timediff"];
const MOVING_TIMES: [&str; 3] = ["now", "subsec", "subsecond"];
const DETERMINISTIC: i64 = 0x800;

/// The reason, to finish the sentence "it ...".
pub async fn cause(wire: &mut SqliteConnection, tokens: &[Token]) -> Result<Option<String>, Error> {
    if let Some(reader) = clock_reader(tokens) {
        return Ok(Some(format!("reads the clock ({reader})")));
    }
    let names = Vec::from_iter(lexer::calls(tokens).map(|(name, _)| name.to_ascii_lowercase()));
    let function: Option<String> = sqlx::query_scalar(
        "select name from pragma_function_list \
         where builtin and type = 's' and not flags & ? and name in (select value from json_each(?))",
    )
    .bind(DETERMINISTIC)
    .bind(serde_json::json!(names).to_string())
    .fetch_optional(wire)
    .await?;
    Ok(function.map(|name| format!("calls {name}(), which is not deterministic")))
}

fn clock_reader(tokens: &[Token]) -> Option<String> {
    let is_text = |token: &Token, texts: &[&str]| matches!(&token.kind, Kind::Text(it) if texts.contains(&it.to_lowercase().as_str()));
    // It may reach the call by way of a subquery or another function.
    let says_now = tokens.iter().any(|it| is_text(it, &["now"]));
    let by_call = time_calls(tokens).find(|(name, arguments)| {
        let mut each = lexer::items(arguments);
        let time = each.nth(usize::from(*name == "strftime")).and_then(<[_]>::first);
        says_now || time.is_none_or(|it| is_text(it, &MOVING_TIMES))
    });
    let by_keyword = || tokens.iter().find(|it| it.is(&CLOCK_KEYWORDS))?.name().map(Into::into);
    by_call.map(|(name, _)| format!("{name}()")).or_else(by_keyword)
}

pub fn time_calls(tokens: &[Token]) -> impl Iterator<Item = (&str, &[Token])> {
    lexer::calls(tokens).filter(|(name, _)| TIME_FUNCTIONS.contains(name))
}
