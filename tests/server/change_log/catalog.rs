//! Changes that no trigger sees, and that only the catalog shows.

use serde_json::json;

use super::{ANVIL, assert_unwatched, serve_vouched};
use crate::support::{Config, Database, Levee, PASSWORD, wait_until};

/// Readings 1 and 101, in a partition and in a partition of a partition.
fn serve_partitions(db: &Database) -> Levee {
    db.execute(
        "create table readings (id integer primary key, value integer) partition by range (id);
         create table low partition of readings for values from (0) to (100);
         create table high partition of readings for values from (100) to (300) partition by range (id);
         create table high_a partition of high for values from (100) to (200);
         insert into readings values (1, 0), (101, 0)",
    );
    Config::new(db, &["readings"]).short_staleness().serve()
}

on_both!(
    fn an_added_column_shows(db: &Database) {
        let levee = serve_vouched(db);

        db.execute("alter table products add column colour text default 'black'");

        levee.shows(ANVIL, "colour", "black");
        levee.patch(ANVIL, json!({"colour": "red"})).has("colour", "red");
        levee.cache_vouched(ANVIL);
    }

    fn a_column_can_be_renamed_or_dropped_and_it_shows(db: &Database) {
        let levee = serve_vouched(db);

        db.execute("alter table products rename name to title; alter table products drop stock");

        levee.shows(ANVIL, "title", "anvil");
        levee.get(ANVIL).has_row(200, json!({"id": 1, "title": "anvil", "category_id": 1}));
    }

    fn a_resource_that_no_longer_fits_is_503_until_it_does(db: &Database) {
        let levee = Config::shop(db)
            .short_staleness()
            .set("resources.products.columns", vec!["id", "name"])
            .serve();
        levee.cache_vouched(ANVIL);

        db.execute("alter table products rename name to title");

        levee.get_after_staleness(ANVIL).is_error(503);
        levee.get("/v1/categories/1").has_status(200);
        db.execute("alter table products rename title to name");
        levee.shows(ANVIL, "name", "anvil");
    }

    fn a_create_copy_drop_rename_migration_is_unwatched_until_installed(db: &Database) {
        let levee = serve_vouched(db);

        db.begin(
            "create table copy (id integer primary key, name text);
             insert into copy select id, upper(name) from products;
             drop table products;
             alter table copy rename to products",
        )
        .execute("commit");

        levee.shows(ANVIL, "name", "ANVIL");
        assert_unwatched(db, &levee, "products");
        db.levee(&["watch", "install"]).run().succeeded();
        levee.cache_vouched(ANVIL);
    }

    fn two_watched_tables_that_swap_names_show(db: &Database) {
        let levee = serve_vouched(db);

        db.begin(
            "alter table products rename to spare;
             alter table categories rename to products;
             alter table spare rename to categories",
        )
        .execute("commit");

        levee.shows(ANVIL, "name", "tools");
        levee.cache(ANVIL);
        db.execute("update products set name = 'hardware' where id = 1");
        levee.shows(ANVIL, "name", "hardware");
    }
);

on_sqlite!(
    fn a_view_that_cannot_be_inspected_fails_only_its_own_resource(db: &Database) {
        let create = "create table notes (id integer); insert into notes values (1)";
        db.execute(&format!("{create}; create view recent as select id from notes"));
        let levee =
            Config::shop(db).short_staleness().set("resources.recent.key", vec!["id"]).serve();

        db.execute("drop table notes");

        wait_until("the view is a misfit", || {
            levee.get("/v1/recent/1").json()["code"] == "schema_changed"
        });
        levee.cache_vouched(ANVIL);
        db.execute(create);
        levee.shows("/v1/recent/1", "id", 1);
    }
);

on_postgres!(
    fn a_trigger_that_is_not_enabled_always_counts_as_missing(db: &Database) {
        let levee = serve_vouched(db);

        // This is "enabled" as a plain trigger is, which a replica-role session passes by.
        db.execute("alter table products enable trigger user");
        db.superuser()
            .execute("set session_replication_role = replica; update products set stock = 11");

        levee.shows(ANVIL, "stock", 11);
        assert_unwatched(db, &levee, "products");
    }

    fn a_write_between_disabling_and_enabling_the_triggers_shows(db: &Database) {
        let levee = serve_vouched(db);
        let enable = db.execute(
            "select format('alter table products enable always trigger %I;', tgname)
             from pg_trigger where tgrelid = 'products'::regclass and not tgisinternal",
        );

        // One transaction, so the triggers never look disabled from outside.
        db.execute(&format!(
            "alter table products disable trigger user; update products set stock = 11; {}",
            enable.concat()
        ));

        levee.shows(ANVIL, "stock", 11);
        levee.cache_vouched(ANVIL);
    }

    fn a_trigger_disabled_on_one_partition_counts_as_missing(db: &Database) {
        let levee = serve_partitions(db);
        levee.cache_vouched("/v1/readings/1");

        db.execute("alter table low disable trigger user");

        assert_unwatched(db, &levee, "readings");
    }

    fn an_attached_partition_shows_and_is_watched(db: &Database) {
        let levee = serve_partitions(db);
        levee.get("/v1/readings/201").is_error(404);

        db.execute(
            "create table high_b (like readings);
             insert into high_b values (201, 0);
             alter table high attach partition high_b for values from (200) to (300)",
        );

        levee.shows("/v1/readings/201", "value", 0);
        levee.cache_vouched("/v1/readings/201");
        db.execute("update high_b set value = 1");
        levee.shows("/v1/readings/201", "value", 1);
    }

    fn a_partition_that_is_detached_dropped_or_truncated_shows(db: &Database) {
        let levee = serve_partitions(db);

        for (change, repair) in [
            ("truncate high_a", "insert into readings values (101, 0)"),
            (
                "alter table high detach partition high_a",
                "alter table high attach partition high_a for values from (100) to (200)",
            ),
            ("drop table high_a", "select"),
        ] {
            levee.cache_vouched("/v1/readings/101");
            db.execute(change);
            levee.shows_gone("/v1/readings/101");
            db.execute(repair);
        }
    }

    fn a_rewrite_by_alter_type_shows(db: &Database) {
        let levee = serve_vouched(db);

        db.execute("alter table products alter stock type integer using stock * 2");

        levee.shows(ANVIL, "stock", 20);
    }

    fn a_renamed_enum_value_shows_however_deep_it_lies(db: &Database) {
        db.execute(
            "create type mood as enum ('calm');
             create domain temper as mood;
             create type reading as (mood mood);
             create table plain (id integer primary key, value mood default 'calm');
             create table listed (id integer primary key, value temper[] default '{calm}');
             create table nested (id integer primary key, value reading default '(calm)')",
        );
        let renamed = [
            ("plain", json!("wild")),
            ("listed", json!(["wild"])),
            ("nested", json!({"mood": "wild"})),
        ];
        let levee = Config::new(db, &["plain", "listed", "nested"]).short_staleness().serve();
        for (table, _) in &renamed {
            db.execute(&format!("insert into {table} values (1)"));
            levee.cache_vouched(&format!("/v1/{table}/1"));
        }

        db.execute("alter type mood rename value 'calm' to 'wild'");

        for (table, value) in renamed {
            levee.shows(&format!("/v1/{table}/1"), "value", value);
        }
    }

    fn row_security_ends_the_watching_and_a_changed_policy_shows(db: &Database) {
        let levee = serve_vouched(db);

        db.execute(
            "alter table products enable row level security, force row level security;
             create policy visible on products using (true)",
        );
        assert_unwatched(db, &levee, "products");

        db.execute("alter policy visible on products using (id <> 1)");
        levee.shows_gone(ANVIL);
    }

    fn a_revoked_privilege_ends_the_serving_of_cached_rows(db: &Database) {
        let levee = serve_vouched(db);

        db.execute("revoke select on products from current_user");

        let refusal = levee.get_after_staleness(ANVIL);
        assert!(refusal.status >= 400, "{refusal}");
    }

    fn a_table_that_gains_an_heir_is_unwatched(db: &Database) {
        let levee = serve_vouched(db);

        db.execute(
            "create table gifts () inherits (products); insert into gifts values (7, 'rope')",
        );

        assert_unwatched(db, &levee, "products");
        levee.cache("/v1/products/7");
        db.execute("update gifts set stock = 1");
        levee.shows("/v1/products/7", "stock", 1);
    }

    fn materialized_views_and_foreign_tables_are_unwatched(db: &Database) {
        let (name, (host, port)) = (db.name(), db.address().split_once(':').unwrap());
        db.superuser().execute(&format!(
            "create extension postgres_fdw;
             create server itself foreign data wrapper postgres_fdw
                 options (host '{host}', port '{port}', dbname '{name}');
             create user mapping for {name} server itself options (user '{name}', password '{PASSWORD}');
             grant usage on foreign server itself to {name}"
        ));
        db.execute(
            "create materialized view summary as select id, stock from products;
             create foreign table remote (id integer, stock integer) server itself options (table_name 'products')",
        );
        let levee = Config::shop(db)
            .short_staleness()
            .set("resources.summary.key", vec!["id"])
            .set("resources.remote.key", vec!["id"])
            .serve();

        for (table, stock) in [("summary", 11), ("remote", 12)] {
            assert_unwatched(db, &levee, table);
            db.execute(&format!(
                "update products set stock = {stock}; refresh materialized view summary"
            ));
            levee.shows(&format!("/v1/{table}/1"), "stock", stock);
        }
    }
);
