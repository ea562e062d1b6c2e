//! `levee init`: from a database to a configuration that serves it.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::{Database, Levee, Output, PASSWORD};

fn init(db: &Database, options: &[&str]) -> Output {
    db.levee(&[&["init", "--database", &db.url()], options].concat()).run()
}

fn resources(db: &Database) -> Vec<String> {
    let config: toml::Table = db.read("levee.toml").parse().unwrap();
    config["resources"].as_table().unwrap().keys().cloned().collect()
}

on_both!(
    fn init_then_serve_gives_watched_read_only_rows_of_the_named_table(db: &Database) {
        init(db, &["--table", "products"]).succeeded().says("products").says("levee.toml");

        let levee = Levee::start(db.levee(&["serve"]));
        levee.cache_vouched("/v1/products/1");
        levee.delete("/v1/products/1").is_error(405);
        levee.get("/v1/categories/1").is_error(404);
        db.execute("update products set stock = 11");
        levee.shows("/v1/products/1", "stock", 11);
        levee.stop().never_says("redis://");
    }

    fn likely_secrets_and_later_columns_are_not_exposed(db: &Database) {
        db.execute(
            "create table sessions (
                 token text primary key, name text, password_hash text, \"Api_Key\" text, client_secret text
             );
             insert into sessions values ('t', 'ann', 'x', 'y', 'z')",
        );

        init(db, &["--table", "sessions"]).succeeded();
        db.execute("alter table sessions add column salary integer");

        let levee = Levee::start(db.levee(&["serve"]));
        levee.get("/v1/sessions/t").has_row(200, json!({"token": "t", "name": "ann"}));
        let config = db.read("levee.toml");
        assert!(
            config
                .lines()
                .any(|line| line.trim_start().starts_with('#') && line.contains("password_hash"))
        );
    }

    fn all_takes_tables_but_no_views_and_nothing_of_levees(db: &Database) {
        db.execute("create view cheap as select * from products");

        init(db, &["--all"]).succeeded();
        init(db, &["--all", "--force", "--yes"]).succeeded();

        assert_eq!(resources(db), ["categories", "products"]);
    }

    fn an_existing_file_is_kept_unless_forced(db: &Database) {
        fs::write(db.path("levee.toml"), "# mine").unwrap();

        init(db, &["--all", "--yes"]).failed().says("levee.toml").says("--force");

        assert_eq!(db.read("levee.toml"), "# mine");
        assert_eq!(db.traces_of_levee(), 0);
        init(db, &["--all", "--force"]).succeeded();
        assert_eq!(resources(db), ["categories", "products"]);
    }

    fn an_unknown_table_is_named_and_nothing_is_made(db: &Database) {
        init(db, &["--table", "products", "--table", "prodcuts"]).failed().says("prodcuts");

        assert!(!db.path("levee.toml").exists());
        assert_eq!(db.traces_of_levee(), 0);
    }

    fn no_watch_leaves_the_database_as_it_is(db: &Database) {
        init(db, &["--all", "--no-watch", "--writable"]).succeeded();

        let levee = Levee::start(db.levee(&["serve"]));
        levee.patch("/v1/products/1", json!({"stock": 9})).has("stock", 9);
        db.levee(&["check"]).run().succeeded();
        assert_eq!(db.traces_of_levee(), 0);
    }
);

on_sqlite!(
    fn the_file_is_private_whether_it_is_new_or_replaced(db: &Database) {
        let path = db.path("levee.toml");

        for options in [&["--all"][..], &["--all", "--force"]] {
            init(db, options).succeeded();

            assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
            fs::set_permissions(&path, fs::Permissions::from_mode(0o644)).unwrap();
        }
    }

    fn a_relative_path_still_leads_to_the_database_from_another_directory(db: &Database) {
        fs::create_dir(db.path("etc")).unwrap();
        let arguments =
            ["init", "--database", "sqlite://shop.db", "--all", "--output", "etc/shop.toml"];

        db.levee(&arguments).run().succeeded();

        let levee = Levee::start(db.levee(&["serve", "--config", "etc/shop.toml"]));
        levee.get("/v1/products/1").has("name", "anvil");
    }
);

on_postgres!(
    fn a_url_from_the_environment_stays_out_of_the_file(db: &Database) {
        let levee = |arguments: &[&str]| db.levee(arguments).env("LEVEE_DATABASE__URL", &db.url());

        levee(&["init", "--all"]).run().succeeded().says("LEVEE_DATABASE__URL");

        assert!(!db.read("levee.toml").contains(PASSWORD));
        Levee::start(levee(&["serve"])).get("/v1/products/1").has("name", "anvil");
    }

    fn all_skips_partitions_row_security_and_an_extensions_tables(db: &Database) {
        db.execute(
            "create table visits (id integer primary key) partition by range (id);
             create table visits_rest partition of visits default;
             create table diaries (id integer primary key);
             alter table diaries enable row level security;
             create extension citext;
             create table of_an_extension (id integer primary key);
             alter extension citext add table of_an_extension",
        );

        init(db, &["--all"]).succeeded().says("visits_rest").says("diaries").says("row security");

        assert_eq!(resources(db), ["categories", "products", "visits"]);
    }

    fn a_role_that_may_only_select_is_told_of_no_watch_and_then_works(db: &Database) {
        let url = db.guest("select on products");
        let init = ["init", "--database", &url, "--table", "products"];

        db.levee(&init).run().failed().says("--no-watch");
        db.levee(&[&init[..], &["--no-watch"]].concat()).run().succeeded();

        let levee = Levee::start(db.levee(&["serve"]));
        levee.ages_out("/v1/products/1");
        db.execute("update products set stock = 11");
        levee.shows("/v1/products/1", "stock", 11);
    }
);
