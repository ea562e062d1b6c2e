//! The tokens of the SQL that a configuration holds, so that nothing in a string, a quoted name or
//! a comment is taken for a keyword or a parameter. The grammar is left to the database.

use std::ops::Range;

use crate::schema::Dialect;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A keyword, a bare name or a number, in lower case.
    Word(String),
    QuotedName(String),
    Text(String),
    /// `:name`
    Parameter(String),
    /// A parameter in the database's own notation, such as `$1` or `?`.
    Placeholder,
    /// A mark of punctuation, `::`, or a run of operator characters.
    Symbol(String),
}

#[derive(Clone, Debug)]
pub struct Token {
    pub kind: Kind,
    pub span: Range<usize>,
    /// How many parentheses enclose it. They do not enclose themselves.
    pub depth: usize,
}

impl Token {
    /// Whether it is one of these keywords or symbols.
    pub fn is(&self, choices: &[&str]) -> bool {
        matches!(&self.kind, Kind::Word(it) | Kind::Symbol(it) if choices.contains(&it.as_str()))
    }

    pub fn name(&self) -> Option<&str> {
        match &self.kind {
            Kind::Word(name) | Kind::QuotedName(name) => Some(name),
            _ => None,
        }
    }
}

/// An error says what is left open.
pub fn tokens(sql: &str, dialect: Dialect) -> Result<Vec<Token>, &'static str> {
    let mut lexer = Lexer { rest: sql, dialect };
    let (mut tokens, mut depth, mut brackets) = (Vec::<Token>::new(), 0_usize, 0_usize);
    while lexer.skip_blanks()? {
        let start = sql.len() - lexer.rest.len();
        // In `tags[1:last]` the colon makes a slice.
        let may_be_parameter = brackets == 0
            || tokens
                .last()
                .is_some_and(|it| matches!(it.kind, Kind::Symbol(_)) && !it.is(&[")", "]"]));
        let kind = lexer.token(may_be_parameter)?;
        let mut token = Token { kind, span: start..sql.len() - lexer.rest.len(), depth };
        match &sql[token.span.clone()] {
            "(" => depth += 1,
            ")" => {
                depth = depth.checked_sub(1).ok_or("a parenthesis closes that was not opened")?
            }
            "[" => brackets += 1,
            "]" => brackets = brackets.saturating_sub(1),
            _ => {}
        }
        token.depth = token.depth.min(depth);
        tokens.push(token);
    }
    if depth == 0 { Ok(tokens) } else { Err("a parenthesis is not closed") }
}

/// The text that some tokens span, with each one replaced for which `replacement` has a text.
pub fn rewrite(
    sql: &str,
    tokens: &[Token],
    mut replacement: impl FnMut(usize, &Token) -> Option<String>,
) -> String {
    let (mut text, mut copied) = (String::new(), tokens.first().map_or(0, |it| it.span.start));
    for (at, token) in tokens.iter().enumerate() {
        text += &sql[copied..token.span.start];
        text += replacement(at, token).as_deref().unwrap_or(&sql[token.span.clone()]);
        copied = token.span.end;
    }
    text
}

/// Each name that parentheses follow, with the tokens between them.
pub fn calls(tokens: &[Token]) -> impl Iterator<Item = (&str, &[Token])> {
    (1..tokens.len()).filter(|&at| tokens[at].is(&["("])).filter_map(|at| {
        let inside = tokens[at + 1..].split(|it| it.depth == tokens[at].depth).next()?;
        Some((tokens[at - 1].name()?, inside))
    })
}

/// The items of a list, without the commas between them.
pub fn items(list: &[Token]) -> impl Iterator<Item = &[Token]> {
    list.split(|it| it.is(&[","]) && it.depth == list[0].depth)
}

struct Lexer<'a> {
    rest: &'a str,
    dialect: Dialect,
}

fn starts_name(character: char) -> bool {
    character.is_ascii_alphabetic() || character == '_' || !character.is_ascii()
}

fn is_in_name(character: char) -> bool {
    starts_name(character) || character.is_ascii_digit() || character == '$'
}

impl<'a> Lexer<'a> {
    /// Tells whether a token follows.
    fn skip_blanks(&mut self) -> Result<bool, &'static str> {
        loop {
            self.take_while(|it| it.is_ascii_whitespace());
            if self.eat("--") {
                self.take_while(|it| it != '\n');
            } else if self.eat("/*") {
                self.skip_comment()?;
            } else {
                return Ok(!self.rest.is_empty());
            }
        }
    }

    fn skip_comment(&mut self) -> Result<(), &'static str> {
        let mut open = 1;
        while open > 0 {
            if self.eat("*/") {
                open -= 1;
            } else if self.dialect == Dialect::Postgres && self.eat("/*") {
                open += 1;
            } else {
                self.next().ok_or("a comment is not closed")?;
            }
        }
        Ok(())
    }

    fn token(&mut self, may_be_parameter: bool) -> Result<Kind, &'static str> {
        let (start, is_sqlite) = (self.rest, self.dialect == Dialect::Sqlite);
        Ok(match self.next().ok_or("the text ends too soon")? {
            '\'' => Kind::Text(self.quoted('\'', false)?),
            'e' | 'E' if !is_sqlite && self.eat("'") => Kind::Text(self.quoted('\'', true)?),
            '"' => Kind::QuotedName(self.quoted('"', false)?),
            '`' if is_sqlite => Kind::QuotedName(self.quoted('`', false)?),
            '[' if is_sqlite => Kind::QuotedName(self.quoted(']', false)?),
            '?' | '@' | '$' if is_sqlite => Kind::Placeholder,
            '$' => self.dollar_quoted()?,
            ':' if self.eat(":") => Kind::Symbol("::".into()),
            ':' if may_be_parameter && self.rest.starts_with(starts_name) => {
                Kind::Parameter(self.take_while(is_in_name).into())
            }
            first if is_in_name(first) => {
                Kind::Word(format!("{first}{}", self.take_while(is_in_name)).to_ascii_lowercase())
            }
            first => {
                let operators = if is_sqlite { "+-*/<>=~!%&|" } else { "+-*/<>=~!%&|@#^`?" };
                let goes_on = |rest: &str| {
                    rest.starts_with(|it| operators.contains(it))
                        && !rest.starts_with("--")
                        && !rest.starts_with("/*")
                };
                while operators.contains(first) && goes_on(self.rest) {
                    self.next();
                }
                Kind::Symbol(start[..start.len() - self.rest.len()].into())
            }
        })
    }

    fn quoted(&mut self, closer: char, has_escapes: bool) -> Result<String, &'static str> {
        let mut text = String::new();
        loop {
            match self.next().ok_or("a quotation mark is not closed")? {
                '\\' if has_escapes => text.extend(self.next()),
                it if it == closer && self.rest.starts_with(closer) => text.extend(self.next()),
                it if it == closer => return Ok(text),
                it => text.push(it),
            }
        }
    }

    /// After the first `$` of `$tag$text$tag$`, or of `$1`.
    fn dollar_quoted(&mut self) -> Result<Kind, &'static str> {
        let tag = self.take_while(|it| is_in_name(it) && it != '$');
        if !self.eat("$") {
            return Ok(Kind::Placeholder);
        }
        let (text, rest) =
            self.rest.split_once(&format!("${tag}$")).ok_or("a dollar quote is not closed")?;
        self.rest = rest;
        Ok(Kind::Text(text.into()))
    }

    fn next(&mut self) -> Option<char> {
        let next = self.rest.chars().next()?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn take_while(&mut self, test: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) =
            self.rest.split_at(self.rest.find(|it| !test(it)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parameters(sql: &str, dialect: Dialect) -> String {
        let name = |token: Token| match token.kind {
            Kind::Parameter(name) => Some(name),
            _ => None,
        };
        tokens(sql, dialect).unwrap().into_iter().filter_map(name).collect()
    }

    #[test]
    fn a_colon_in_a_string_a_name_a_comment_a_cast_or_a_slice_is_no_parameter() {
        let postgres = r#"select :a::int, ':x'':x', E'\':x', $$:x$$, $t$ $$ :x $t$, ":x", b$1=:b,
            tags[1:x], tags[:c], array[:d, :e] /* /* :x */ :x */ +-- :x
            :f, '\', :g"#;
        assert_eq!(parameters(postgres, Dialect::Postgres), "abcdefg");
        let sqlite = r"select [:x], `:x`, /* /* */ :a, e'\', :é -- :x";
        assert_eq!(parameters(sqlite, Dialect::Sqlite), "aé");
    }

    #[test]
    fn what_is_left_open_is_an_error() {
        for sql in ["'a", "\"a", "/* a", "(a", "a) or (b", "$$a$", "E'\\'"] {
            assert!(tokens(sql, Dialect::Postgres).is_err(), "{sql}");
        }
    }
}
