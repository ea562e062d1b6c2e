//! Tables as real schemas have them: odd names, other schemas, views, partitions, generated columns.

use serde_json::json;

use crate::support::{Config, Database, Levee};

/// Reads, writes back, changes from outside and deletes a row that has a column `note`.
#[track_caller]
fn exercise(db: &Database, levee: &Levee, path: &str, sql_table: &str) {
    let read = levee.cache(path);
    levee.put(path, &read.body).has_row(200, read.json());

    levee.cache(path);
    db.execute(&format!("update {sql_table} set note = 'outside'"));
    levee.shows(path, "note", "outside");

    levee.delete(path).has_status(204);
    levee.get(path).is_error(404);
    levee.put(path, &read.body).has_row(201, read.json());
}

on_both!(
    fn quoted_mixed_case_and_non_ascii_names_work_from_init_on(db: &Database) {
        let tables = [
            (r#""OrderItems""#, "OrderItems", r#""Id""#),
            (r#""order""#, "order", r#""select""#),
            (r#""größe 表""#, "gr%C3%B6%C3%9Fe%20%E8%A1%A8", r#""schlüssel""#),
            (r#""it's ""odd"" $$""#, "it's%20%22odd%22%20$$", r#""a ""b"" 'c' \ $$ %I {} ?""#),
            (r#""new""#, "new", r#""old""#),
        ];
        for (table, _, key) in tables {
            db.execute(&format!(
                "create table {table} ({key} integer primary key, note text, \"Note.2\" text unique);
                 insert into {table} values (1, 'first', 'second')"
            ));
        }
        db.levee(&["init", "--database", &db.url(), "--all", "--writable"]).run().succeeded();
        db.levee(&["watch", "status"]).run().succeeded().never_says("not watched");
        let levee = Levee::start(db.levee(&["serve"]));

        for (table, resource, _) in tables {
            exercise(db, &levee, &format!("/v1/{resource}/1"), table);
        }
    }

    fn a_generated_column_is_shown_and_ignored_in_writes(db: &Database) {
        db.execute(
            "create table lines (
                 id integer primary key, note text, price integer,
                 doubled integer generated always as (price * 2) stored
             );
             insert into lines (id, price) values (1, 5)",
        );
        let levee = Config::new(db, &["lines"]).serve();

        exercise(db, &levee, "/v1/lines/1", "lines");
        levee.put("/v1/lines/1", json!({"price": 6, "doubled": 10})).has("doubled", 12);
    }

    fn a_table_of_keys_alone_takes_writes(db: &Database) {
        db.execute("create table likes (who integer, what integer, primary key (who, what))");
        let levee = Config::new(db, &["likes"]).serve();

        for status in [201, 200] {
            levee.put("/v1/likes/1/2", "{}").has_row(status, json!({"who": 1, "what": 2}));
        }
    }

    fn a_table_with_three_hundred_columns_is_read_and_written(db: &Database) {
        let columns: String = (0..300).map(|n| format!(", c{n} integer default {n}")).collect();
        db.execute(&format!(
            "create table wide (id integer primary key, note text{columns}); insert into wide (id) values (1)"
        ));
        let levee = Config::new(db, &["wide"]).serve();

        levee.get("/v1/wide/1").has("c299", 299);
        exercise(db, &levee, "/v1/wide/1", "wide");
    }

    fn a_view_is_read_by_the_key_that_the_configuration_names(db: &Database) {
        db.execute(
            "create view labels as select products.id, categories.name || ': ' || products.name as label
             from products join categories on categories.id = category_id",
        );
        let levee = Config::new(db, &[]).set("resources.labels.key", vec!["id"]).serve();

        levee.cache("/v1/labels/3").has_row(200, json!({"id": 3, "label": "toys: kite"}));
        levee.get("/v1/labels/99").is_error(404);
    }
);

on_sqlite!(
    fn strict_and_without_rowid_tables_work(db: &Database) {
        db.execute(
            "create table exact (id text primary key, note text, extra any) strict, without rowid;
             insert into exact values ('a', 'first', '1')",
        );

        exercise(db, &Config::new(db, &["exact"]).serve(), "/v1/exact/a", "exact");
    }

    fn a_tables_own_on_conflict_replace_does_not_turn_a_write_into_a_delete(db: &Database) {
        db.execute(
            "create table users (id integer primary key, email text unique on conflict replace);
             insert into users values (1, 'ann')",
        );
        let levee = Config::new(db, &["users"]).serve();

        levee.put("/v1/users/2", json!({"email": "ann"})).is_error(409);

        assert_eq!(db.execute("select id from users"), ["1"]);
    }
);

on_postgres!(
    fn tables_of_one_name_in_two_schemas_are_kept_apart(db: &Database) {
        db.execute(
            r#"create schema "Archive";
               create table "Archive".products (id integer primary key, note text);
               insert into "Archive".products values (1, 'first')"#,
        );
        let levee = Config::shop(db)
            .set("resources.archived.table", "Archive.products")
            .set("resources.archived.writable", true)
            .serve();
        levee.cache("/v1/products/1");

        exercise(db, &levee, "/v1/archived/1", r#""Archive".products"#);

        levee.get("/v1/products/1").has("name", "anvil").was_a_hit();
    }

    fn a_partitioned_table_sees_writes_made_straight_to_a_partition(db: &Database) {
        db.execute(
            "create table visits (id integer primary key, note text) partition by range (id);
             create table early partition of visits for values from (0) to (100);
             create table late (note text, id integer not null);
             alter table visits attach partition late default;
             insert into visits values (1, 'first'), (101, 'first')",
        );
        let levee =
            Config::new(db, &["visits", "late"]).set("resources.late.key", vec!["id"]).serve();

        exercise(db, &levee, "/v1/visits/101", "late");
        exercise(db, &levee, "/v1/late/101", "visits");

        levee.cache("/v1/visits/1");
        db.execute("update visits set id = 102 where id = 1");
        levee.shows_gone("/v1/visits/1");
        levee.cache("/v1/late/102");
        levee.patch("/v1/visits/102", json!({"id": 2})).has("id", 2);
        levee.get("/v1/late/102").is_error(404);
    }

    fn identity_columns_are_drawn_on_post_and_kept_on_put(db: &Database) {
        db.execute(
            "create table tickets (
                 id bigint generated always as identity primary key,
                 number integer generated by default as identity (start 100),
                 note text
             )",
        );
        let levee = Config::new(db, &["tickets"]).serve();

        let created = levee.create("/v1/tickets", json!({"note": "first"}));
        created.has_row(201, json!({"id": 1, "number": 100, "note": "first"}));

        levee.put("/v1/tickets/1", json!({"note": "second"})).has("number", 100);
        exercise(db, &levee, "/v1/tickets/1", "tickets");
    }

    fn a_write_through_a_view_is_read_back_from_the_view_and_its_table(db: &Database) {
        db.execute("create view stocks as select id, stock from products");
        let levee = Config::new(db, &["products", "stocks"])
            .set("resources.stocks.key", vec!["id"])
            .without_polling()
            .serve();
        levee.cache("/v1/stocks/1");
        levee.cache("/v1/products/1");

        levee.patch("/v1/stocks/1", json!({"stock": 9})).has("stock", 9);

        levee.get("/v1/stocks/1").has("stock", 9);
        levee.get("/v1/products/1").has("stock", 9);
    }
);
