//! A resource's `where`, made ready to be a part of any statement on its table.
//!
//! The cache learns only of changes to rows. So a condition may depend on nothing but its row:
//! otherwise a row could enter or leave the resource with nothing to tell of it.

use super::Error;
use super::connection::Connection;
use super::lexer::{self, Kind, Token};
use crate::schema::{Dialect, Table};

/// The condition in parentheses, with its columns unqualified.
pub async fn prepare(
    connection: &mut dyn Connection,
    table: &Table,
    text: &str,
) -> Result<String, Error> {
    let dialect = connection.dialect();
    let tokens = lexer::tokens(text, dialect).map_err(Error::unusable)?;
    if let Some(fault) = fault(&tokens) {
        return Err(Error::unusable(fault));
    }
    if let Some(cause) = connection.volatility(&tokens).await? {
        return Err(Error::unusable(format!("it must depend on the row alone, but it {cause}")));
    }
    let is_qualifier = |at: usize| {
        tokens[at].name().is_some_and(|it| it.eq_ignore_ascii_case(&table.short_name))
            && tokens.get(at + 1).is_some_and(|it| it.is(&["."]))
    };
    let bare = lexer::rewrite(text, &tokens, |at, token| match &token.kind {
        // Statements have names of their own for the table.
        _ if is_qualifier(at) || at.checked_sub(1).is_some_and(is_qualifier) => Some(String::new()),
        // In double quotes, a misspelt column would be a string, and never null.
        Kind::QuotedName(name) if dialect == Dialect::Sqlite => {
            Some(format!("`{}`", name.replace('`', "``")))
        }
        _ => None,
    });
    let condition = format!("({bare})");
    connection.try_condition(table, &condition).await?;
    Ok(condition)
}

fn fault(tokens: &[Token]) -> Option<&'static str> {
    let is_parameter = |it: &Token| matches!(it.kind, Kind::Parameter(_) | Kind::Placeholder);
    // SQLite can say `in other_table`.
    let is_in_table = |pair: &[Token]| pair[0].is(&["in"]) && pair[1].name().is_some();
    let in_position = lexer::calls(tokens).any(|(name, _)| name == "position");
    if tokens.is_empty() {
        Some("it is empty; write a condition, or leave the setting out")
    } else if tokens.iter().any(|it| it.is(&[";"]) || is_parameter(it)) {
        Some("it must be one condition, with no semicolon or parameter")
    } else if tokens.iter().any(|it| it.is(&["select", "table"]))
        || (tokens.windows(2).any(is_in_table) && !in_position)
    {
        Some("it must depend on the row alone, but it has a subquery; serve a view instead")
    } else {
        None
    }
}
