//! Lists: PostgREST's dialect means the same on both databases, and what is cached of it is true.

mod bad_input;
mod defences;
mod filters;
mod invalidation;
mod lookups;
mod paging;
mod property;
mod races;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use crate::support::{Config, Database, Levee, Request, Response};

const OBJECT: &str = "application/vnd.pgrst.object+json";

/// The columns that are exposed: all but `secret`.
const COLUMNS: [&str; 8] = ["id", "sku", "shelf", "tag", "name", "price", "live", "seen"];

/// Articles 1 to 6. Their resource's name sorts first, so each poll is applied to it first.
fn articles(db: &Database) -> Config<'_> {
    db.execute(
        r#"create table articles (
               id integer primary key, sku varchar(12) unique, shelf integer references categories on delete cascade,
               tag text, name text, price numeric, live boolean, seen timestamp, secret text);
           create index articles_by_shelf on articles (shelf);
           create index articles_by_tag on articles (tag, secret);
           insert into articles values
               (1, 'A-1', 1, 'red', 'Anvil', 10.5, true, '2024-01-31 09:30:00', 'hush'),
               (2, 'A-2', 1, 'blue', 'anvil, "big" (50%)', 9, false, '2024-01-31T09:30:00.5', 'hush'),
               (3, 'A-3', 2, 'red', 'Éclair', 100, null, '2024-02-01 00:00:00', 'hush'),
               (4, 'A-4', 2, null, 'a_b*[c]?\', null, true, null, 'hush'),
               (5, null, null, '', '', 9, false, '2023-12-31 23:59:59', 'hush'),
               (6, 'A-6', 1, 'null', null, -1, true, null, 'hush')"#,
    );
    Config::new(db, &["articles", "categories"]).set("resources.articles.columns", COLUMNS.to_vec())
}

/// The path of a list of articles, from a query string as people write it.
fn path(query: &str) -> String {
    const ESCAPED: &AsciiSet =
        &CONTROLS.add(b' ').add(b'"').add(b'%').add(b'+').add(b'\\').add(b'#').add(b'<').add(b'>');
    format!("/v1/articles?{}", utf8_percent_encode(query, ESCAPED))
}

fn request(query: &str) -> Request {
    Request::get(&path(query))
}

impl Levee {
    #[track_caller]
    fn list(&self, query: &str) -> Response {
        self.send(request(query))
    }

    fn list_loads(&self) -> usize {
        self.metric(r#"levee_database_queries_total{kind="list"}"#) as usize
    }
}

impl Response {
    #[track_caller]
    fn ids(&self) -> Vec<i64> {
        let rows = self.json();
        let rows = rows.as_array().unwrap_or_else(|| panic!("no array in {self}"));
        rows.iter().map(|row| row["id"].as_i64().unwrap()).collect()
    }

    #[track_caller]
    fn has_ids(&self, ids: &[i64]) -> &Self {
        assert_eq!(self.ids(), ids, "{self}");
        self
    }
}

/// Asserts the ids of each list, in their order.
#[track_caller]
fn expect_ids(levee: &Levee, cases: &[(&str, &[i64])]) {
    for (query, ids) in cases {
        assert_eq!(levee.list(query).ids(), *ids, "{query}");
    }
}
