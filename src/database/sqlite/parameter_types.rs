//! The types of a named query's parameters, from what stands beside them.
//!
//! SQLite infers none, and a query string has only text, which is greater than every number. With a
//! type, a parameter is bound as it is meant, and refused as Postgres would refuse it.

use std::collections::HashMap;

use crate::database::lexer::{self, Token};
use crate::database::script::{self, Script};

const COMPARISONS: [&str; 10] = ["=", "==", "<>", "!=", "<", "<=", ">", ">=", "is", "between"];
const ARITHMETIC: [&str; 5] = ["+", "-", "*", "/", "%"];
const TEXT_OPERATORS: [&str; 4] = ["like", "glob", "match", "||"];
/// Their results have no affinity, so SQLite converts nothing that they are compared with.
const TEXT_FUNCTIONS: [&str; 10] = [
    "strftime", "date", "time", "datetime", "lower", "upper", "substr", "trim", "replace", "printf",
];
const NUMBER_FUNCTIONS: [&str; 9] =
    ["count", "sum", "total", "avg", "length", "abs", "round", "julianday", "unixepoch"];

/// A declared type for each parameter, or an empty text. `columns` has the types of columns.
pub fn infer(script: &Script, columns: &HashMap<String, String>) -> Vec<String> {
    let (tokens, mut types) = (&script.tokens[..], vec![String::new(); script.parameters.len()]);
    let mut learn = |token: &Token, found: Option<&str>| {
        if let Some((at, found)) =
            script.position(token).zip(found).filter(|it| types[it.0].is_empty())
        {
            types[at] = found.to_owned();
        }
    };
    let type_of =
        |token: &Token| columns.get(&token.name()?.to_ascii_lowercase()).map(String::as_str);

    for (_, inside) in lexer::calls(tokens).filter(|(name, _)| *name == "cast") {
        if let [parameter, _as, name, ..] = inside {
            learn(parameter, name.name().filter(|_| inside[1].is(&["as"])));
        }
    }
    for (at, token) in tokens.iter().enumerate() {
        learn(token, by_neighbours(&tokens[..at], &tokens[at + 1..], type_of));
    }
    for (column, value) in script.statements().flat_map(inserted).chain(listed(tokens)) {
        if let ([column], [value]) = (column, value) {
            learn(value, type_of(column));
        }
    }
    types
}

fn by_neighbours<'a>(
    before: &[Token],
    after: &[Token],
    type_of: impl Fn(&Token) -> Option<&'a str>,
) -> Option<&'a str> {
    let is_beside =
        |symbols| before.last().into_iter().chain(after.first()).any(|it| it.is(symbols));
    let left = |symbols| match before {
        [call @ .., close, operator] if operator.is(symbols) && close.is(&[")"]) => {
            let open = call.iter().rposition(|it| it.depth == close.depth)?;
            result_type(call[..open].last()?)
        }
        [.., column, operator] if operator.is(symbols) => type_of(column),
        [.., column, between, _, and] if between.is(&["between"]) && and.is(&["and"]) => {
            type_of(column)
        }
        _ => None,
    };
    let right = |symbols| match after {
        [operator, _, dot, column, ..] if operator.is(symbols) && dot.is(&["."]) => type_of(column),
        [operator, name, open, ..] if operator.is(symbols) && open.is(&["("]) => result_type(name),
        [operator, column, ..] if operator.is(symbols) => type_of(column),
        _ => None,
    };
    if before.last().is_some_and(|it| it.is(&["limit", "offset"])) {
        Some("integer")
    } else if is_beside(&TEXT_OPERATORS[..]) {
        Some("text")
    } else if is_beside(&ARITHMETIC[..]) {
        let beside = left(&ARITHMETIC[..]).or_else(|| right(&ARITHMETIC[..]));
        beside.filter(|it| it.to_ascii_lowercase().contains("int")).or(Some("numeric"))
    } else if matches!(before, [.., operator, _, _] if operator.is(&ARITHMETIC)) {
        // In `price / 100.0 > :x` and `rate * stock > :x`, the column is not what is compared.
        left(&COMPARISONS[..]).and(Some("numeric"))
    } else {
        left(&COMPARISONS[..]).or_else(|| right(&COMPARISONS[..]))
    }
}

fn result_type(function: &Token) -> Option<&'static str> {
    let text = function.is(&TEXT_FUNCTIONS).then_some("text");
    text.or(function.is(&NUMBER_FUNCTIONS).then_some("numeric"))
}

/// The columns of `insert into t (a, b)`, each with its value in each row of VALUES, or of SELECT.
fn inserted(statement: &[Token]) -> impl Iterator<Item = (&[Token], &[Token])> {
    let statement = &statement[script::verb(statement).unwrap_or(0)..];
    let source = statement.iter().position(|it| it.depth == 0 && it.is(&["values", "select"]));
    let (head, source) = statement.split_at(source.unwrap_or(0));
    let columns = lexer::calls(head).next().map(|it| it.1).unwrap_or_default();
    let ends = |it: &Token| it.depth == 0 && it.is(&["from", "where", "union", "on", "returning"]);
    let rows = match source.split(ends).next() {
        Some([select, row @ ..]) if select.is(&["select"]) => vec![row],
        rows => rows.unwrap_or_default().split(|it| it.depth == 0).collect(),
    };
    rows.into_iter().flat_map(move |row| lexer::items(columns).zip(lexer::items(row)))
}

/// The values of `a in (x, y)` and of `coalesce(x, a)`, each with the column that it is like.
fn listed(tokens: &[Token]) -> impl Iterator<Item = (&[Token], &[Token])> {
    let lists = (2..tokens.len()).filter(|&at| tokens[at].is(&["("])).filter_map(|at| {
        let list = tokens[at + 1..].split(|it| it.depth == tokens[at].depth).next()?;
        let column = match &tokens[..at] {
            [before @ .., word] if word.is(&["in"]) => before.iter().rfind(|it| !it.is(&["not"])),
            [.., word] if word.is(&["coalesce", "ifnull"]) => {
                lexer::items(list).find_map(|item| match item {
                    [column] | [_, _, column] if column.name().is_some() => Some(column),
                    _ => None,
                })
            }
            _ => None,
        };
        Some((std::slice::from_ref(column?), list))
    });
    lists.flat_map(|(column, list)| lexer::items(list).map(move |value| (column, value)))
}
