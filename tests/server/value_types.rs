//! Every type of value is shown as JSON, and what was read can be written back unchanged.

use regex::{Captures, Regex};
use serde_json::json;

use crate::support::{Config, Database};

/// A column's type, a value in SQL, and that value in JSON.
type Case = (&'static str, &'static str, &'static str);

#[rustfmt::skip]
const POSTGRES: &[Case] = &[
    ("smallint", "-32768", "-32768"),
    ("bigint", "9223372036854775807", "9223372036854775807"),
    ("numeric", "12345678901234567890.1234567890123456789", "12345678901234567890.1234567890123456789"),
    ("numeric(8, 3)", "1.5", "1.500"),
    ("numeric", "'NaN'", r#""NaN""#),
    ("real", "0.1", "0.1"),
    ("double precision", "0.1::float8 + 0.2", "0.30000000000000004"),
    ("double precision", "'-Infinity'", r#""-Infinity""#),
    ("money", "12.5", r#""$12.50""#),
    ("boolean", "false", "false"),
    ("text", r#"E'a "b" \\ \n é 🦀'"#, r#""a \"b\" \\ \n é 🦀""#),
    ("text", "''", r#""""#),
    ("text", "'null'", r#""null""#),
    ("text", "null", "null"),
    ("char(4)", "'ab'", r#""ab  ""#),
    ("citext", "'MiXed'", r#""MiXed""#),
    ("uuid", "'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'", r#""a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11""#),
    ("bytea", r"'\x0102ff'", r#""\\x0102ff""#),
    ("bit(3)", "'101'", r#""101""#),
    ("json", r#"'{"b": 1.10, "a": [null]}'"#, r#"{"b": 1.10, "a": [null]}"#),
    ("json", r#"'"text"'"#, r#""text""#),
    ("jsonb", r#"'{"n": 12345678901234567890.10}'"#, r#"{"n": 12345678901234567890.10}"#),
    ("jsonb", r#"'"{}"'"#, r#""{}""#),
    ("integer[]", "'{{1,2},{3,null}}'", "[[1,2],[3,null]]"),
    ("text[]", r#"array['a,b', '"', 'NULL', null]"#, r#"["a,b","\"","NULL",null]"#),
    ("text[]", "'{}'", "[]"),
    ("jsonb[]", r#"array['{"a": 1}'::jsonb]"#, r#"[{"a": 1}]"#),
    ("mood", "'wild'", r#""wild""#),
    ("mood[]", "'{calm,wild}'", r#"["calm","wild"]"#),
    ("positive", "5", "5"),
    ("pair", "(1, 'one')", r#"{"n":1,"label":"one"}"#),
    ("int4range", "'[1,5]'", r#""[1,6)""#),
    ("tstzrange", "'[2024-01-01 01:00+01,)'", r#""[\"2024-01-01 00:00:00+00\",)""#),
    ("date", "'0044-03-15 BC'", r#""0044-03-15 BC""#),
    ("time", "'09:30:00.123456'", r#""09:30:00.123456""#),
    ("timetz", "'09:30+05:30'", r#""09:30:00+05:30""#),
    ("timestamp", "'2024-01-31 09:30:00.000001'", r#""2024-01-31T09:30:00.000001""#),
    ("timestamptz", "'2024-01-31 09:30+01'", r#""2024-01-31T08:30:00+00:00""#),
    ("timestamptz", "'infinity'", r#""infinity""#),
    ("interval", "'1 month -2 days 03:04:05'", r#""1 mon -2 days +03:04:05""#),
    ("inet", "'192.0.2.1/24'", r#""192.0.2.1/24""#),
    ("point", "'(1.5,2)'", r#""(1.5,2)""#),
    ("hstore", r#"'a=>"b \"c\" \\", d=>null'"#, r#"{"a": "b \"c\" \\", "d": null}"#),
    ("tsvector", "'cat:1'", r#""'cat':1""#),
];

#[rustfmt::skip]
const SQLITE: &[Case] = &[
    ("integer", "9223372036854775807", "9223372036854775807"),
    ("integer", "-9223372036854775808", "-9223372036854775808"),
    ("real", "0.1 + 0.2", "0.30000000000000004"),
    ("real", "2", "2.0"),
    ("numeric", "1.5", "1.5"),
    ("boolean", "true", "1"),
    ("text", r#"'a "b" \ ' || char(10) || ' é 🦀'"#, r#""a \"b\" \\ \n é 🦀""#),
    ("text", "'007'", r#""007""#),
    ("text", r"'\x01'", r#""\\x01""#),
    ("text", "null", "null"),
    ("blob", "x'0102ff'", r#""\\x0102ff""#),
    ("blob", "x''", r#""\\x""#),
    ("datetime", "'2024-01-31 09:30:00'", r#""2024-01-31 09:30:00""#),
    ("uuid", "'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'", r#""A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11""#),
    ("json", r#"'{"a": 1.10}'"#, r#""{\"a\": 1.10}""#),
    ("", "1", "1"),
    ("", "1.0", "1.0"),
    ("", "'1'", r#""1""#),
];

/// Values that JSON cannot tell from others, or that the column's type would not take.
const POSTGRES_AMBIGUOUS: &[Case] = &[
    ("jsonb", "'null'", "null"),
    ("integer[]", "'[5:6]={1,2}'", "[1,2]"),
    ("jsonb[]", "array['[1, 2]'::jsonb, '[3, 4]', 'null']", "[[1, 2],[3, 4],null]"),
];
const SQLITE_AMBIGUOUS: &[Case] = &[
    ("integer", "'many'", r#""many""#),
    ("text", "x'01'", r#""\\x01""#),
    ("blob", "'plain'", r#""plain""#),
];

/// Makes the table `samples`, whose row 1 has a column for each case, and returns that row's JSON
/// without the key.
fn create_samples(db: &Database, cases: &[Case]) -> String {
    db.execute(db.pick(
        "create extension citext;
         create extension hstore;
         create type mood as enum ('calm', 'wild');
         create domain positive as integer check (value > 0);
         create type pair as (n integer, label text)",
        "",
    ));
    let [mut columns, mut values, mut members] = [const { String::new() }; 3];
    for (n, (sql_type, value, json)) in cases.iter().enumerate() {
        columns += &format!(", c{n} {sql_type}");
        values += &format!(", {value}");
        members += &format!(",\"c{n}\":{json}");
    }
    db.execute(&format!(
        "create table samples (id integer primary key{columns}); insert into samples values (1{values})"
    ));
    members
}

/// A row's values as the database itself spells them.
fn stored(db: &Database, cases: &[Case], id: u32) -> Vec<String> {
    let quote = db.pick("quote_nullable", "quote");
    let select = |n| format!("select {quote}(c{n}) from samples where id = {id};");
    db.execute(&(0..cases.len()).map(select).collect::<String>())
}

/// The same JSON as another program might write it, with other spaces, escapes and numbers.
fn respelled(json: &str) -> String {
    let tokens = Regex::new(r#""(\\.|[^"\\])*"|-?[0-9][0-9.]*| |[,:]"#).unwrap();
    let respell = |token: &Captures| match &token[0] {
        " " => String::new(),
        mark @ ("," | ":") => format!("\n{mark}\t"),
        string if string.starts_with('"') => string.replace('é', r"\u00e9").replace('/', r"\/"),
        number if number.contains('.') => format!("{number}0"),
        number => format!("{number}.0"),
    };
    tokens.replace_all(json, respell).into()
}

on_both!(
    fn every_type_is_shown_with_all_its_digits(db: &Database) {
        let members = create_samples(db, db.pick(POSTGRES, SQLITE));

        let read = Config::new(db, &["samples"]).serve().get("/v1/samples/1");

        assert_eq!(read.has_status(200).body, format!("{{\"id\":1{members}}}"));
    }

    fn a_row_that_is_written_back_in_any_spelling_is_stored_unchanged(db: &Database) {
        let cases = db.pick([POSTGRES, POSTGRES_AMBIGUOUS], [SQLITE, SQLITE_AMBIGUOUS]).concat();
        create_samples(db, &cases);
        let levee = Config::new(db, &["samples"]).serve();
        let (before, read) = (stored(db, &cases, 1), levee.get("/v1/samples/1"));

        for body in [read.body.clone(), respelled(&read.body)] {
            for written in [levee.put("/v1/samples/1", &body), levee.patch("/v1/samples/1", &body)]
            {
                assert_eq!(written.has_status(200).body, read.body);
            }
        }

        assert_eq!(stored(db, &cases, 1), before);
    }

    fn an_integer_takes_a_whole_number_however_it_is_written(db: &Database) {
        let levee = Config::shop(db).serve();

        for (number, stock) in [("1.0", "1"), ("2e1", "20"), ("300e-2", "3")] {
            levee.patch("/v1/products/1", format!(r#"{{"stock": {number}}}"#)).has_status(200);
            assert_eq!(db.execute("select stock from products where id = 1"), [stock]);
        }
        levee.patch("/v1/products/1", json!({"stock": 1.5})).is_error(400).mentions("stock");
    }

    fn a_row_that_was_read_is_copied_to_other_keys_unchanged(db: &Database) {
        let cases = db.pick(POSTGRES, SQLITE);
        create_samples(db, cases);
        db.execute("insert into samples (id) values (4)");
        let levee = Config::new(db, &["samples"]).serve();
        let read = levee.get("/v1/samples/1");
        let with_id = |id: u32| read.body.replacen("\"id\":1", &format!("\"id\":{id}"), 1);

        levee.put("/v1/samples/2", with_id(2)).has_status(201);
        levee.post("/v1/samples", with_id(3)).has_status(201);
        levee.patch("/v1/samples/4", with_id(4)).has_status(200);

        for id in 2..=4 {
            assert_eq!(stored(db, cases, id), stored(db, cases, 1), "row {id}");
        }
    }
);

on_postgres!(
    fn an_object_is_taken_only_by_a_type_that_has_a_place_for_all_of_it(db: &Database) {
        let cases = [("hstore", "null", ""), ("interval", "null", ""), ("pair", "null", "")];
        create_samples(db, &cases);
        let levee = Config::new(db, &["samples"]).serve();

        for (column, value) in [
            ("c0", json!({"a": {"b": "c"}})),
            ("c1", json!({"days": 1})),
            ("c2", json!({"n": 1, "lable": "one"})),
        ] {
            levee.patch("/v1/samples/1", json!({column: value})).is_error(400).mentions(column);
        }

        assert_eq!(stored(db, &cases, 1), ["NULL"; 3]);
        let pairs = json!({"a=>b, c": "NULL", "d": null});
        levee.patch("/v1/samples/1", json!({"c0": pairs})).has("c0", pairs);
    }

    fn the_databases_own_display_settings_do_not_change_the_json(db: &Database) {
        let members = create_samples(db, POSTGRES);
        for setting in [
            "timezone = 'Asia/Tokyo'",
            "datestyle = 'SQL, DMY'",
            "bytea_output = escape",
            "extra_float_digits = -3",
        ] {
            db.execute(&format!("alter database {} set {setting}", db.name()));
        }

        let read = Config::new(db, &["samples"]).serve().get("/v1/samples/1");

        assert_eq!(read.has_status(200).body, format!("{{\"id\":1{members}}}"));
    }
);
