//! Every type of key: each spelling finds the row, a change reaches each, and nonsense is 400.

use serde_json::json;

use crate::support::{Config, Database, Levee};

/// A key column's type, a value in SQL, its spellings in a path, and spellings of no value.
struct Case(&'static str, &'static str, &'static [&'static str], &'static [&'static str]);

#[rustfmt::skip]
const POSTGRES: &[Case] = &[
    Case("smallint", "7", &["7", "007", "%2B7"], &["32768", "7.0"]),
    Case("bigint", "-9223372036854775808", &["-9223372036854775808"], &["9223372036854775808"]),
    Case("numeric", "10.50", &["10.5", "10.500", "010.5"], &["ten"]),
    Case("double precision", "0.1::float8 + 0.2", &["0.30000000000000004"], &["0.3.0"]),
    Case("boolean", "true", &["true"], &["maybe"]),
    Case("text", "'a/é %?\"'", &["a%2F%C3%A9%20%25%3F%22", "%61%2f%c3%a9%20%25%3f%22"], &["%00", "%C3"]),
    Case("varchar(3)", "'abc'", &["abc"], &["abcd"]),
    Case("char(4)", "'ab'", &["ab", "ab%20%20"], &["abcde"]),
    Case("citext", "'Ann'", &["Ann", "ann", "ANN"], &["%00"]),
    Case("uuid", "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'",
        &["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "A0EEBC999C0B4EF8BB6D6BB9BD380A11"], &["a0eebc99"]),
    Case("bytea", r"'\x01ff'", &["%5Cx01ff", "%5Cx01FF"], &["%5Cx1"]),
    Case("mood", "'calm'", &["calm"], &["CALM"]),
    Case("positive", "5", &["5", "05"], &["five"]),
    Case("date", "'2024-02-03'", &["2024-02-03"], &["2023-02-29", "today"]),
    Case("timestamp", "'2024-02-03 09:30'", &["2024-02-03T09:30:00", "2024-02-03%2009:30:00.000"], &["now"]),
    Case("timestamptz", "'2024-02-03 09:30Z'", &["2024-02-03T09:30:00Z", "2024-02-03T10:30:00+01:00"], &["noon"]),
    Case("interval", "'1 day'", &["1%20day", "24:00:00"], &["soon"]),
    Case("inet", "'192.0.2.1'", &["192.0.2.1", "192.0.2.1%2F32"], &["192.0.2.256"]),
    Case("int4range", "'[1,5)'", &["%5B1,5)", "%5B1,4%5D"], &["1-5"]),
];

#[rustfmt::skip]
const SQLITE: &[Case] = &[
    Case("integer", "7", &["7", "007", "%2B7"], &["seven", "9223372036854775808"]),
    Case("bigint", "-9223372036854775808", &["-9223372036854775808"], &["1.5"]),
    Case("real", "0.1 + 0.2", &["0.30000000000000004"], &["0.3.0"]),
    Case("numeric", "10.50", &["10.5", "10.500"], &[]),
    Case("text", "'a/é %?\"'", &["a%2F%C3%A9%20%25%3F%22", "%61%2f%c3%a9%20%25%3f%22"], &["%C3"]),
    Case("text", "'007'", &["007"], &[]),
    Case("text collate nocase", "'Ann'", &["Ann", "ann", "ANN"], &[]),
    Case("text collate rtrim", "'ab '", &["ab", "ab%20%20"], &[]),
    Case("blob", "x'01ff'", &["%5Cx01ff", "%5Cx01FF"], &[]),
    Case("date", "'2024-02-03'", &["2024-02-03"], &[]),
    Case("", "7", &["7"], &[]),
    // The declared type does not rule out a key that the table holds.
    Case("int", "'seven'", &["seven"], &[]),
];

/// Serves a table for each case, with one row in it, and returns the cases by their table's name.
fn serve_cases(db: &Database) -> (Levee, Vec<(String, &'static Case)>) {
    let cases = db.pick(POSTGRES, SQLITE).iter().enumerate();
    let cases: Vec<_> = cases.map(|(n, case)| (format!("keys_{n}"), case)).collect();
    let mut session = db.session();
    session.execute(db.pick(
        "create extension citext;
         create type mood as enum ('calm', 'wild');
         create domain positive as integer check (value > 0)",
        "",
    ));
    for (table, Case(sql_type, value, ..)) in &cases {
        session.execute(&format!(
            "create table {table} (key {sql_type} primary key, version integer);
             insert into {table} values ({value}, 1)"
        ));
    }
    let tables: Vec<_> = cases.iter().map(|(table, _)| table.as_str()).collect();
    (Config::new(db, &tables).serve(), cases)
}

fn paths(table: &str, keys: &[&str]) -> Vec<String> {
    keys.iter().map(|key| format!("/v1/{table}/{key}")).collect()
}

on_both!(
    fn an_outside_change_reaches_every_spelling_of_a_key(db: &Database) {
        let (levee, cases) = serve_cases(db);
        let mut writer = db.session();
        // How a writer likes to see its values must not change how their keys are logged.
        writer.execute(db.pick(
            "set timezone = 'Asia/Kathmandu'; set datestyle = 'SQL, DMY'; set bytea_output = escape;
             set extra_float_digits = -3; set intervalstyle = sql_standard",
            "",
        ));

        for (table, Case(_, _, spellings, _)) in cases {
            for path in paths(&table, spellings) {
                levee.cache(&path).has("version", 1);
            }
            writer.execute(&format!("update {table} set version = 2"));
            for path in paths(&table, spellings) {
                levee.shows(&path, "version", 2);
            }
        }
    }

    fn a_write_under_one_spelling_is_read_back_under_all(db: &Database) {
        let (levee, cases) = serve_cases(db);

        for (table, Case(_, _, spellings, _)) in cases {
            let paths = paths(&table, spellings);
            for (version, path) in paths.iter().enumerate() {
                levee.put(path, json!({"version": version})).has_status(200);
                for path in &paths {
                    levee.get(path).has("version", version);
                }
            }
        }
    }

    fn a_deleted_row_can_be_posted_again_and_found_at_its_location(db: &Database) {
        let (levee, cases) = serve_cases(db);

        // The last of SQLite's keys is one that Levee would not write.
        for (table, Case(_, _, spellings, _)) in &cases[..cases.len() - db.pick(0, 1)] {
            let path = &paths(table, spellings)[0];
            let row = levee.get(path).body;
            levee.delete(path).has_status(204);
            let created = levee.create(&format!("/v1/{table}"), &row);
            assert_eq!(levee.get(created.has_status(201).header("location")).body, row);
        }
    }

    fn a_key_that_its_type_cannot_hold_is_400(db: &Database) {
        let (levee, cases) = serve_cases(db);

        for (table, Case(.., nonsense)) in cases {
            for path in paths(&table, nonsense) {
                levee.get(&path).is_error(400);
            }
        }
    }
);

on_postgres!(
    fn citext_is_caseless_though_its_schema_is_off_the_search_path(db: &Database) {
        db.execute(
            "create schema extensions;
             create extension citext schema extensions;
             create table users (name extensions.citext primary key, version integer);
             insert into users values ('Ann', 1)",
        );
        let levee = Config::new(db, &["users"]).serve();

        levee.get("/v1/users/ANN").has("name", "Ann");
        levee.put("/v1/users/ann", json!({"version": 2})).has("version", 2);

        assert_eq!(levee.warm(json!({"resource": "users"})), (1, 0));
        levee.delete("/v1/users/aNN").has_status(204);
    }
);
