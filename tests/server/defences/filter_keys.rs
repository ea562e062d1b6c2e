//! A scan takes up each page where the last one ended, whatever the keys' types and collations.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

use crate::support::{Config, Database, Levee, Request, wait_until};

/// A little more than the 5,000 keys of a page.
const ROWS: u64 = 5040;

/// The types of a key's columns, and for each an expression that gives row `n` its value.
type Case = &'static [(&'static str, &'static str)];

#[rustfmt::skip]
const POSTGRES: &[Case] = &[
    &[("bigint", "(n - 5010) * 1000000007::bigint")],
    &[("positive", "n")],
    &[("numeric", "n / 8.0")],
    &[("real", "n / 3.0 / 1e9")],
    &[("char(8)", "'c' || n")],
    &[("uuid", "md5(n::text)::uuid")],
    &[("bytea", "decode(md5(n::text), 'hex')")],
    &[("date", "date '1990-01-01' + n")],
    &[("varchar(9)", r#"n || E'''é,"\\'"#)],
    &[(r#"text collate "und-x-icu""#, "(array['a', 'B', 'é', '_'])[n % 4 + 1] || n")],
    &[("mood", "(enum_range(null::mood))[n % 2 + 1]"), ("integer", "n")],
    &[("boolean", "n % 2 = 0"), (r#"text collate "und-x-icu""#, "chr(97 + n % 3 - n % 2 * 32)"), ("smallint", "n")],
];

#[rustfmt::skip]
const POSTGRES_LOOSE: &[Case] = &[
    &[("citext", "chr(97 + n % 3 - n % 2 * 32) || n")],
    &[("interval", "n * interval '1 hour'")],
    &[("integer", "n % 2"), ("text collate caseless", "chr(97 + n % 3 - n % 5 / 4 * 32) || n")],
];

#[rustfmt::skip]
const SQLITE: &[Case] = &[
    &[("integer", "(n - 5010) * 1000000007")],
    &[("text", r#"n || '''é,"\'"#)],
    &[("text collate nocase", "char(97 + n % 3 - n % 2 * 32) || n")],
    &[("real", "n / 8.0")],
    &[("text collate rtrim", "n || substr('  ', 1, n % 3)")],
    &[("blob", "cast('b' || n as blob)")],
    &[("text collate nocase", "char(97 + n % 3 - n % 2 * 32)"), ("integer", "n")],
];

fn numbers() -> String {
    format!(
        "with recursive numbers (n) as (select 1 union all select n + 1 from numbers where n < {ROWS})"
    )
}

fn key_of(case: Case) -> Vec<String> {
    (0..case.len()).map(|at| format!("part{at}")).collect()
}

/// Serves a table for each case, and returns the cases by their table's name.
fn serve_cases(db: &Database, cases: &[Case]) -> (Levee, Vec<(String, Case)>) {
    db.execute(db.pick(
        "create extension citext;
         create type mood as enum ('wild', 'calm');
         create domain positive as integer check (value > 0);
         create collation caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false)",
        "",
    ));
    let cases: Vec<_> =
        cases.iter().zip(0..).map(|(case, n)| (format!("keys_{n}"), *case)).collect();
    for (table, case) in &cases {
        let key = key_of(case);
        let columns: String =
            key.iter().zip(*case).map(|(name, part)| format!("{name} {}, ", part.0)).collect();
        let values = Vec::from_iter(case.iter().map(|part| part.1)).join(", ");
        db.execute(&format!(
            "create table {table} ({columns} primary key ({}));
             {} insert into {table} select {values} from numbers",
            key.join(", "),
            numbers(),
        ));
    }
    let tables: Vec<_> = cases.iter().map(|(table, _)| table.as_str()).collect();
    (Config::new(db, &tables).serve(), cases)
}

/// The paths of the last rows of the first page, and of all the rows of the second.
fn paths_around_the_page_break(db: &Database, table: &str, case: Case) -> Vec<String> {
    let key = key_of(case);
    let text = |name: &String| match case[0].0 {
        "blob" => format!(r"'\x' || hex({name})"),
        _ => format!("cast({name} as text)"),
    };
    let keys = db.execute(&format!(
        "select {} as path from {table} order by {} limit 100 offset 4990",
        Vec::from_iter(key.iter().map(text)).join(" || '/' || "),
        key.join(", "),
    ));
    let path = |key| format!("/v1/{table}/{}", utf8_percent_encode(key, NON_ALPHANUMERIC));
    keys.iter().map(|key| path(key).replace("%2F", "/")).collect()
}

/// Waits for the filter, and asserts by the log how many keys its scan met.
#[track_caller]
fn assert_filter_has(levee: &mut Levee, table: &str, keys: u64) {
    let built = format!("built the Bloom filter resource=\"{table}\"");
    wait_until(&built, || levee.process.output().stderr.contains(&built));
    levee.process.output().says(&format!("{built} keys={keys} "));
}

on_both!(
    fn a_filter_has_the_keys_of_every_page(db: &Database) {
        let (mut levee, cases) = serve_cases(db, db.pick(POSTGRES, SQLITE));

        for (table, case) in cases {
            assert_filter_has(&mut levee, &table, ROWS);
            let (mut connection, paths) =
                (levee.connect(), paths_around_the_page_break(db, &table, case));
            assert_eq!(paths.len(), 50);
            for path in paths {
                assert_eq!(connection.send(&Request::get(&path)).status, 200, "{path}");
            }
        }
    }
);

on_postgres!(
    fn loosely_compared_keys_have_no_filter_and_are_warmed_all_the_same(db: &Database) {
        let (levee, cases) = serve_cases(db, POSTGRES_LOOSE);

        for (table, _) in cases {
            assert_eq!(levee.warm(json!({"resource": table})), (ROWS, 0), "{table}");
            assert_eq!(levee.metric_of(&table, "levee_bloom_ready"), 0.0, "{table}");
        }
    }
);

on_sqlite!(
    fn keys_of_mixed_types_are_all_found(db: &Database) {
        // Numbers sort before text, and text before blobs. The first page ends among the text.
        db.execute(&format!(
            "create table mixed (key primary key);
             {} insert into mixed select iif(n < 4995, n, 'k' || n) from numbers;
             insert into mixed values (0.5), ('007'), (x'01ff'), (null)",
            numbers()
        ));
        let levee = Config::new(db, &["mixed"]).serve();
        levee.wait_for_filter("mixed");

        let paths = ["1", "4994", "0.5", "007", "k4995", "k5000", "k5040", "%5Cx01ff"];

        for key in paths {
            assert_eq!(levee.get(&format!("/v1/mixed/{key}")).status, 200, "{key}");
        }
        assert_eq!(levee.warm(json!({"resource": "mixed"})), (ROWS + 3, 0));
    }

    fn a_real_key_in_an_untyped_column_is_found_as_its_row_spells_it(db: &Database) {
        db.execute("create table reals (key primary key)");
        let levee = Config::new(db, &["reals"]).serve();

        for real in ["0.5", "1e-7", "1e19", "1e100"] {
            let created = levee.create("/v1/reals", format!(r#"{{"key": {real}}}"#));

            let path = format!("/v1/reals/{}", created.has_status(201).json()["key"]);
            levee.get(&path).has_row(200, created.json());
            levee.get(created.header("location")).has_row(200, created.json());
        }
    }

    fn a_whole_real_beyond_exact_digits_is_found_in_every_spelling(db: &Database) {
        db.execute(
            "create table plain (key real primary key);
             create table mixed (key real primary key);
             insert into plain values (1.2345678901234568e18);
             insert into mixed values (1.2345678901234568e18), ('n/a')",
        );
        let levee = Config::new(db, &["plain", "mixed"]).serve();

        for table in ["plain", "mixed"] {
            levee.wait_for_filter(table);
            for key in ["1.2345678901234568e18", "1234567890123456768"] {
                levee.get(&format!("/v1/{table}/{key}")).has_status(200);
            }
        }
    }

    fn a_page_that_ends_on_text_that_is_not_utf_8_is_followed_by_the_next(db: &Database) {
        db.execute(&format!(
            "create table names (name text primary key);
             {} insert into names select 'm' || cast(x'ff' as text) || n from numbers;
             insert into names values ('ann'), ('zoe')",
            numbers()
        ));

        let mut levee = Config::new(db, &["names"]).serve();

        assert_filter_has(&mut levee, "names", 2);
        levee.get("/v1/names/ann").has_status(200);
        levee.get("/v1/names/zoe").has_status(200);
        levee.get("/v1/names/bob").came_from("bloom");
    }

    fn a_key_of_a_type_that_the_column_does_not_declare_passes_once_inserted(db: &Database) {
        db.execute("create table codes (code int primary key)");
        let levee = Config::new(db, &["codes"]).serve();
        levee.wait_for_filter("codes");

        db.execute("insert into codes values ('seven'), (7.5), (x'07')");

        levee.shows("/v1/codes/seven", "code", "seven");
        levee.wait_for_filter("codes");
        levee.get("/v1/codes/7.5").has("code", 7.5);
        levee.get("/v1/codes/%5Cx07").has_status(200);
    }

    fn a_caseless_key_passes_the_filter_in_every_spelling(db: &Database) {
        db.execute(
            "create table names (name text collate nocase primary key);
             insert into names values ('Ann')",
        );
        let levee = Config::new(db, &["names"]).serve();
        levee.wait_for_filter("names");

        db.execute("insert into names values ('Bob')");

        levee.get("/v1/names/aNN").has("name", "Ann");
        levee.shows("/v1/names/bOB", "name", "Bob");
    }
);
