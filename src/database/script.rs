//! A named query's SQL, split into statements, with its parameters found.

use super::Error;
use super::lexer::{self, Kind, Token};
use crate::schema::Dialect;

const READS: [&str; 3] = ["select", "values", "table"];
const WRITES: [&str; 5] = ["insert", "update", "delete", "merge", "replace"];

pub struct Script<'a> {
    sql: &'a str,
    pub tokens: Vec<Token>,
    /// In the order in which they first appear.
    pub parameters: Vec<String>,
    pub writes: bool,
}

impl<'a> Script<'a> {
    pub fn parse(sql: &'a str, dialect: Dialect, writes: bool) -> Result<Self, Error> {
        let tokens = lexer::tokens(sql, dialect).map_err(Error::unusable)?;
        let mut parameters = Vec::new();
        for token in &tokens {
            if let Kind::Parameter(name) = &token.kind
                && !parameters.contains(name)
            {
                parameters.push(name.clone());
            }
        }
        let script = Self { sql, tokens, parameters, writes };
        script.fault().map_or(Ok(script), |fault| Err(Error::unusable(fault)))
    }

    pub fn statements(&self) -> impl Iterator<Item = &[Token]> {
        self.tokens.split(|it| it.is(&[";"])).filter(|it| !it.is_empty())
    }

    /// The place of a token's parameter among [`Script::parameters`].
    pub fn position(&self, token: &Token) -> Option<usize> {
        let Kind::Parameter(name) = &token.kind else { return None };
        self.parameters.iter().position(|it| it == name)
    }

    /// The text of some tokens. `placeholder` is given each parameter's place among those tokens,
    /// and among the parameters.
    pub fn render(
        &self,
        tokens: &[Token],
        mut placeholder: impl FnMut(usize, usize) -> String,
    ) -> String {
        lexer::rewrite(self.sql, tokens, |at, token| Some(placeholder(at, self.position(token)?)))
    }

    fn fault(&self) -> Option<&'static str> {
        let verbs: Option<Vec<&Token>> = self.statements().map(|it| Some(&it[verb(it)?])).collect();
        Some(match verbs.as_deref() {
            _ if self.tokens.iter().any(|it| it.kind == Kind::Placeholder) => {
                "write each parameter as :name"
            }
            None => {
                "each statement must be a SELECT, INSERT, UPDATE, DELETE or MERGE; Levee begins and \
                 commits the transaction itself"
            }
            Some([]) => "`sql` has no statement",
            Some(_) if self.writes => return None,
            Some(verbs) if verbs.iter().any(|it| it.is(&WRITES)) => {
                "it changes rows, which takes `write = true`"
            }
            Some([_]) => return None,
            Some(_) => "only a query with `write = true` can have several statements",
        })
    }
}

/// Where a statement proper begins, after any WITH clause.
pub fn verb(statement: &[Token]) -> Option<usize> {
    let is_verb = |it: &Token| it.depth == 0 && (it.is(&READS) || it.is(&WRITES));
    match statement.first()? {
        first if first.is(&["with"]) => (1..statement.len()).find(|&at| {
            let (last, next) = (&statement[at - 1], &statement[at]);
            // A UNION's first part may be in parentheses.
            is_verb(next) || (next.depth == 0 && last.is(&[")"]) && next.is(&["("]))
        }),
        first => (is_verb(first) || first.is(&["("])).then_some(0),
    }
}

/// The names that some SQL mentions, each once.
pub fn names(tokens: &[Token]) -> Vec<String> {
    let mut names = Vec::from_iter(tokens.iter().filter_map(Token::name).map(String::from));
    names.sort();
    names.dedup();
    names
}
