//! `levee demo`, `levee check` and `levee watch`.

use serde_json::json;
use tempfile::TempDir;

use crate::support::{Config, Database, Levee, Program, wait_until};

fn demo(directory: &TempDir) -> Levee {
    Levee::start(
        Program::levee(directory.path(), &["demo", "--dir", "shop"])
            .env("LEVEE_RESP__LISTEN", "127.0.0.1:0"),
    )
}

#[test]
fn the_demo_makes_a_shop_once_and_keeps_its_changes() {
    let directory = TempDir::new().unwrap();
    let levee = demo(&directory);
    for path in ["/v1/categories/1", "/v1/products/9000", "/v1/orders/1"] {
        levee.cache(path);
    }
    levee.patch("/v1/products/1", json!({"name": "Mine"})).has_status(200);
    levee.stop().succeeded();

    let levee = demo(&directory);

    levee.cache_vouched("/v1/products/1");
    levee.get("/v1/products/1").has("name", "Mine");
}

#[test]
#[ignore = "needs curl, redis-cli and the sqlite3 shell: run tests/run"]
fn the_demos_tour_can_be_pasted_into_a_shell() {
    let directory = TempDir::new().unwrap();
    let mut levee = demo(&directory);
    wait_until("the tour is printed", || levee.process.output().stdout.contains("Ctrl-C"));
    let printed = levee.process.output().stdout;
    let is_command =
        |line: &&str| ["curl ", "sqlite3 ", "redis-cli "].iter().any(|it| line.starts_with(it));
    let tour: Vec<_> = printed.lines().map(str::trim).filter(is_command).collect();

    let pasted = Program::new("bash", directory.path(), &["-ec", &tour.join("\n")]);
    let output = pasted.env("no_proxy", "*").run();

    output.succeeded().says("levee; fwd=miss").says("levee; hit").says("kite\n58\nanvil");
}

/// What would show that the database's definition was touched, even if it was put back.
fn schema_version(db: &Database) -> Vec<String> {
    db.execute(db.pick(
        "select xmin from pg_trigger union all
         select xmin from pg_proc where pronamespace = to_regnamespace('levee')",
        "pragma schema_version",
    ))
}

on_both!(
    fn status_follows_install_and_remove(db: &Database) {
        Config::shop(db).write();
        let status = || db.levee(&["watch", "status"]).run();
        assert_eq!(status().stdout.matches("not watched: ").count(), 2);

        db.levee(&["watch", "install"]).run().succeeded();
        assert_eq!(status().never_says("not watched").stdout.matches("watched").count(), 2);

        db.levee(&["watch", "remove"]).run().succeeded();
        status().says("not watched: ").says("watch install");
    }

    fn installing_again_serving_and_checking_run_no_ddl(db: &Database) {
        Config::shop(db).install();
        let before = schema_version(db);

        let levee = Config::shop(db).serve();
        levee.delete("/v1/products/1").has_status(204);
        db.levee(&["check"]).run().succeeded();

        assert_eq!(schema_version(db), before);
    }

    fn remove_finds_every_trace_without_the_configuration(db: &Database) {
        Config::shop(db).install();
        db.execute("alter table products rename to goods");
        std::fs::remove_file(db.path("levee.toml")).unwrap();
        assert!(db.traces_of_levee() > 0);

        for _ in 0..2 {
            db.levee(&["watch", "remove", "--database", &db.url()]).run().succeeded();
        }

        assert_eq!(db.traces_of_levee(), 0);
        assert_eq!(db.execute("delete from goods where id = 1 returning name"), ["anvil"]);
    }

    fn print_sql_changes_nothing_and_prints_what_does_the_job(db: &Database) {
        Config::shop(db).write();
        let print = |action| db.levee(&["watch", action, "--print-sql"]).run();

        let install = print("install");
        assert_eq!(db.traces_of_levee(), 0);
        db.execute(&install.succeeded().stdout);

        let remove = print("remove");
        db.levee(&["watch", "status"]).run().never_says("not watched");
        db.execute(&remove.succeeded().stdout);
        assert_eq!(db.traces_of_levee(), 0);
    }

    fn a_running_node_takes_up_a_log_that_is_installed_later(db: &Database) {
        let levee = Config::shop(db).short_staleness().serve_without_installing();
        levee.ages_out("/v1/products/1");

        db.levee(&["watch", "install"]).run().succeeded();

        levee.cache_vouched("/v1/products/1");
    }

    fn check_only_warns_of_an_unwatched_table(db: &Database) {
        Config::shop(db).write();

        db.levee(&["check"]).run().succeeded().says("products").says("watch install");
    }

    fn check_and_serve_name_what_does_not_fit_the_database(db: &Database) {
        for (setting, value, named) in [
            ("table", toml::Value::from("prodcuts"), "prodcuts"),
            ("columns", vec!["id", "colour"].into(), "colour"),
            ("columns", vec!["name"].into(), "\"id\""),
            ("key", vec!["sku"].into(), "sku"),
        ] {
            Config::shop(db).set(&format!("resources.products.{setting}"), value).write();
            for command in ["check", "serve"] {
                db.levee(&[command]).run().failed().says("products").says(named);
            }
        }
    }
);
