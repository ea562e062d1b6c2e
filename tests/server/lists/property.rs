//! After random writes, through Levee and around it, each random list equals what the database
//! returns for SQL that is written here. `LEVEE_TEST_SEED` and `LEVEE_TEST_STEPS` choose others.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::{articles, request};
use crate::support::{Database, Levee, Session};

/// Few enough that each is asked for again, while it is cached.
const LISTS: usize = 80;
const READS_PER_STEP: usize = 25;

/// The values of each column that filters and writes use, as a URL has them.
const VALUES: [(&str, &[&str]); 7] = [
    ("id", &["1", "2", "3", "4", "5", "6", "7", "8", "9", "10", "11", "12"]),
    ("sku", &["A-1", "A-2", "A-3", "A-4", "A-6", "B-1", "B-2", "b-2", "7"]),
    ("shelf", &["1", "2", "3", "4", "5"]),
    ("tag", &["red", "Red", "blue", "", "null", "a,b"]),
    ("name", &["Anvil", "anvil", "a_b", "50%", "it's"]),
    ("price", &["-1", "9", "9.0", "10.5", "100"]),
    ("live", &["true", "false"]),
];

/// One thing, as the dialect says it and as SQL does.
struct Said {
    dialect: String,
    sql: String,
}

struct List {
    query: String,
    condition: String,
    page: String,
}

struct Dice(StdRng);

impl Dice {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.0).unwrap()
    }

    /// A test of one column, with a dot between the two.
    fn test(&mut self) -> Said {
        let (column, values) = self.pick(&VALUES);
        let [one, other] = [(); 2].map(|()| self.pick(values));
        let is_text = matches!(column, "sku" | "tag" | "name");
        let (dialect, sql) = match self.0.random_range(0..10) {
            0..4 => (format!("eq.\"{one}\""), format!("{column} = {}", literal(column, one))),
            4..6 => {
                let [first, second] = [one, other].map(|it| literal(column, it));
                (format!("in.(\"{one}\",\"{other}\")"), format!("{column} in ({first}, {second})"))
            }
            6 => ("is.null".to_owned(), format!("{column} is null")),
            7 if is_text => {
                let pattern = self.pick(&["a%", "A%", "%e_", r"%\%", r"_\_%", "%-_"]);
                let (operator, fold) = self.pick(&[("like", ""), ("ilike", "lower")]);
                let sql = format!(r"{fold}({column}) like {fold}('{pattern}') escape '\'");
                (format!("{operator}.{pattern}"), sql)
            }
            _ => {
                let (word, symbol) = self.pick(&[
                    ("neq", "<>"),
                    ("gt", ">"),
                    ("gte", ">="),
                    ("lt", "<"),
                    ("lte", "<="),
                ]);
                (format!("{word}.\"{one}\""), format!("{column} {symbol} {}", literal(column, one)))
            }
        };
        let (word, not) = self.negation();
        Said { dialect: format!("{column}.{word}{dialect}"), sql: format!("{not} ({sql})") }
    }

    fn negation(&mut self) -> (&'static str, &'static str) {
        if self.0.random_ratio(1, 6) { ("not.", "not") } else { ("", "") }
    }

    fn members(&mut self, word: &str, depth: usize) -> Said {
        let members = Vec::from_iter((0..self.0.random_range(1..3)).map(|_| {
            if depth == 0 || self.0.random_ratio(4, 5) {
                return self.test();
            }
            let (word, (negation, not)) = (self.pick(&["and", "or"]), self.negation());
            let Said { dialect, sql } = self.members(word, depth - 1);
            Said { dialect: format!("{negation}{word}{dialect}"), sql: format!("{not} {sql}") }
        }));
        let dialect = Vec::from_iter(members.iter().map(|it| &*it.dialect)).join(",");
        let sql = Vec::from_iter(members.iter().map(|it| &*it.sql)).join(&format!(" {word} "));
        Said { dialect: format!("({dialect})"), sql: format!("({sql})") }
    }

    fn list(&mut self) -> List {
        let Said { dialect, sql: condition } = self.members("and", 2);
        let (column, _) = self.pick(&VALUES);
        let (words, order) = self.pick(&[
            ("", "asc nulls last"),
            (".desc", "desc nulls first"),
            (".nullsfirst", "asc nulls first"),
            (".desc.nullslast", "desc nulls last"),
        ]);
        let (limit, offset) = (self.pick(&[2, 5, 100, 100]), self.pick(&[0, 0, 0, 1]));
        List {
            query: format!("and={dialect}&order={column}{words}&limit={limit}&offset={offset}"),
            page: format!("order by {column} {order}, id limit {limit} offset {offset}"),
            condition,
        }
    }

    /// Each write stamps its rows with `seen`, so that an outdated copy shows.
    fn write_through(&mut self, levee: &Levee, seen: &str) {
        let row = format!("/v1/articles/{}", self.pick(VALUES[0].1));
        let mut body = json!({"seen": seen});
        for &(column, values) in &VALUES[1..] {
            match (self.0.random_ratio(1, 2), self.pick(values)) {
                (false, _) => {}
                (true, value) if column == "live" => body[column] = (value == "true").into(),
                (true, value) => body[column] = value.into(),
            }
        }
        let response = match self.0.random_range(0..8) {
            0 => levee.delete(&row),
            1..4 => levee.put(&row, body),
            _ => levee.patch(&row, body),
        };
        assert!(matches!(response.status, 200 | 201 | 204 | 404 | 409), "{response}");
    }

    fn write_around(&mut self, db: &Database, session: &mut Session, seen: &str) {
        let (column, values) = self.pick(&VALUES);
        let value = if self.0.random_ratio(1, 6) && column != "id" {
            "null".into()
        } else {
            literal(column, self.pick(values))
        };
        let [id, sku, shelf, tag] =
            [0, 1, 2, 3].map(|at| literal(VALUES[at].0, self.pick(VALUES[at].1)));
        let rows = self.test().sql;
        let sql = match self.0.random_range(0..20) {
            0 => db.pick("truncate articles", "delete from articles").to_owned(),
            1 => format!("delete from articles where id = {id}"),
            2 => {
                "delete from categories where id = 3; insert into categories values (3, '3')".into()
            }
            3..8 => format!("update articles set {column} = {value}, seen = '{seen}' where {rows}"),
            8..12 => {
                format!("update articles set {column} = {value}, seen = '{seen}' where id = {id}")
            }
            _ => format!(
                "{} into articles (id, sku, shelf, tag, seen) values ({id}, {sku}, {shelf}, {tag}, '{seen}')",
                db.pick("insert", "replace")
            ),
        };
        if let Err(error) = session.try_execute(&sql) {
            assert!(
                error.as_database_error().is_some_and(|it| it.is_unique_violation()),
                "{error}: {sql}"
            );
        }
    }
}

fn literal(column: &str, value: &str) -> String {
    match column {
        "sku" | "tag" | "name" => format!("'{}'", value.replace('\'', "''")),
        _ => value.to_owned(),
    }
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |it| it.parse().unwrap())
}

on_both!(
    fn every_list_equals_what_the_database_returns(db: &Database) {
        let seed = setting("LEVEE_TEST_SEED", 1);
        let mut dice = Dice(StdRng::seed_from_u64(seed));
        let (config, mut session) = (articles(db), db.session());
        session.execute("insert into categories values (3, '3'), (4, '4'), (5, '5'); update articles set seen = null");
        session.execute(db.pick("select", "pragma case_sensitive_like = on"));
        let levee = config.serve();
        let lists = Vec::from_iter((0..LISTS).map(|_| dice.list()));
        let stamp = db.pick(r#"to_char(seen, 'YYYY-MM-DD"T"HH24:MI:SS')"#, "seen");
        let (mut connection, mut hits, steps) =
            (levee.connect(), 0, setting("LEVEE_TEST_STEPS", 80));

        for step in 0..steps {
            let seen = format!("{}-01-01T00:00:00", 2000 + step % 7000);
            if dice.0.random_ratio(1, 2) {
                dice.write_through(&levee, &seen);
            } else {
                dice.write_around(db, &mut session, &seen);
                levee.wait_for_the_log(db);
            }
            for List { query, condition, page } in lists.sample(&mut dice.0, READS_PER_STEP) {
                let rows = format!("from articles where {condition}");
                let mut expected = session.execute(&format!(
                    "select id || ' ' || coalesce({stamp}, '') {rows} {page}; select count(*) {rows}"
                ));
                let total = expected.pop().unwrap();
                let response = connection.send(&request(query).header("prefer", "count=exact"));
                let shown =
                    |row: &Value| format!("{} {}", row["id"], row["seen"].as_str().unwrap_or(""));
                let json = if response.status == 416 { json!([]) } else { response.json() };
                let found = Vec::from_iter(json.as_array().expect(query).iter().map(shown));
                assert_eq!(found, expected, "seed {seed}, step {step}: {query}");
                assert!(
                    response.header("content-range").ends_with(&format!("/{total}")),
                    "{query}"
                );
                hits += u64::from(response.is_hit());
            }
        }
        assert!(hits > steps * 2, "only {hits} lists came from the cache");
    }
);
