//! SQLite: writes that fire no trigger, and files that change under a reader.

use super::{ANVIL, BYSTANDER, assert_unwatched, serve_vouched};
use crate::support::{Config, Database, Program, Session};

/// Asserts that `replace` makes the row `old` vanish from a table `users` made by `schema`.
#[track_caller]
fn assert_displaces(db: &Database, schema: &str, replace: &str) {
    db.execute(&format!(
        "{schema}; insert into users (id, email) values ('old', 'ann@example.com'), ('other', 'bob')"
    ));
    let levee = Config::new(db, &["users"]).serve();
    levee.cache("/v1/users/old");

    db.execute(replace);

    assert_eq!(db.count("users where id = 'old'"), 0);
    levee.shows_gone("/v1/users/old");
}

fn sqlite_shell(db: &Database, commands: &[&str]) {
    let arguments = [&["-bail", "shop.db", ".timeout 30000"], commands].concat();
    Program::new("sqlite3", db.directory(), &arguments).run().succeeded();
}

on_sqlite!(
    fn replace_through_a_unique_index_shows(db: &Database) {
        assert_displaces(
            db,
            "create table users (id text primary key, email text unique)",
            "replace into users values ('new', 'ann@example.com')",
        );
    }

    fn update_or_replace_shows(db: &Database) {
        assert_displaces(
            db,
            "create table users (id text primary key, email text unique) without rowid",
            "update or replace users set email = 'ann@example.com' where id = 'other'",
        );
    }

    fn replace_through_the_rowid_shows(db: &Database) {
        assert_displaces(
            db,
            "create table users (id text primary key, email text)",
            "replace into users (rowid, id) values (1, 'new')",
        );
    }

    fn replace_in_the_collation_of_an_index_shows(db: &Database) {
        assert_displaces(
            db,
            "create table users (id text primary key, email text);
             create unique index caseless on users (email collate nocase)",
            "replace into users values ('new', 'ANN@example.com')",
        );
    }

    fn replace_through_an_expression_index_shows(db: &Database) {
        assert_displaces(
            db,
            "create table users (id text primary key, email text);
             create unique index lowered on users (lower(email))",
            "replace into users values ('new', 'ANN@example.com')",
        );
    }

    fn replace_through_a_partial_index_shows(db: &Database) {
        assert_displaces(
            db,
            "create table users (id text primary key, email text, active default 1);
             create unique index living on users (email) where active",
            "insert into users values ('new', 'ann@example.com', 0);
             update or replace users set active = 1 where id = 'new'",
        );
    }

    fn a_constraint_that_replaces_by_itself_shows(db: &Database) {
        assert_displaces(
            db,
            "create table users (id text primary key, email text unique on conflict replace)",
            "insert into users values ('new', 'ann@example.com')",
        );
    }

    fn a_unique_index_that_the_triggers_do_not_know_ends_the_watching(db: &Database) {
        let levee = serve_vouched(db);

        db.execute("create unique index by_name on products (name)");

        assert_unwatched(db, &levee, "products");
        db.execute("replace into products (id, name) values (7, 'anvil')");
        levee.shows_gone(ANVIL);
    }

    fn a_newer_trigger_that_could_stop_levees_ends_the_watching_until_installed(db: &Database) {
        let levee = serve_vouched(db);

        // The newest trigger fires first, and this one keeps the change and stops the others.
        db.execute("create trigger last after update on products begin select raise(ignore); end");

        assert_unwatched(db, &levee, "products");
        db.levee(&["watch", "install"]).run().succeeded();
        levee.cache_vouched(ANVIL);
        db.execute("update products set stock = 11 where id = 1");
        levee.shows(ANVIL, "stock", 11);
    }

    fn a_writers_conflict_clause_does_not_keep_a_change_out_of_the_log(db: &Database) {
        let levee = Config::shop(db).serve();

        for (clause, stock) in [("ignore", 11), ("fail", 12), ("replace", 13), ("rollback", 14)] {
            levee.cache(ANVIL);
            db.execute(&format!("update or {clause} products set stock = {stock} where id = 1"));
            levee.shows(ANVIL, "stock", stock);
        }

        // OR FAIL keeps what it did before it failed.
        levee.cache(ANVIL);
        let partial = "update or fail products set stock = case id when 1 then 15 else -1 end";
        assert!(db.session().try_execute(partial).is_err());
        levee.shows(ANVIL, "stock", 15);
    }

    fn watch_remove_frees_a_column_that_the_triggers_name(db: &Database) {
        db.execute("create unique index by_name on products (name)");
        Config::shop(db).install();
        db.execute("drop index by_name");
        let drop_name = "alter table products drop column name";
        assert!(db.session().try_execute(drop_name).is_err());

        db.levee(&["watch", "remove"]).run().succeeded();

        db.execute(drop_name);
    }

    fn a_file_that_is_replaced_by_a_rename_is_opened_again(db: &Database) {
        let levee = serve_vouched(db);
        let copy = db.path("copy.db");
        db.execute(&format!("vacuum into '{}'; pragma wal_checkpoint(truncate)", copy.display()));
        Session::open(&format!("sqlite://{}", copy.display()))
            .execute("pragma journal_mode = wal; update products set stock = 11 where id = 1");

        std::fs::rename(copy, db.path("shop.db")).unwrap();

        levee.cache_vouched(BYSTANDER);
        levee.get(ANVIL).has("stock", 11);
        levee.patch("/v1/products/2", r#"{"stock": 21}"#).has_status(200);
        levee.cache(ANVIL);
        assert_eq!(
            db.execute("update products set stock = stock + 1 returning stock"),
            ["12", "22", "31"]
        );
        levee.shows(ANVIL, "stock", 12);
    }

    fn init_switches_to_wal_so_that_polling_blocks_no_writer(db: &Database) {
        assert_eq!(db.execute("pragma journal_mode"), ["delete"]);

        db.levee(&["init", "--database", &db.url(), "--all"]).run().succeeded().says("WAL");

        assert_eq!(db.execute("pragma journal_mode"), ["wal"]);
        let levee = Config::shop(db).set("database.poll_interval", "1ms").serve();
        let mut impatient = db.session();
        impatient.execute("select * from products; pragma busy_timeout = 0");
        for stock in 1..=200 {
            impatient.execute(&format!("update products set stock = {stock} where id = 1"));
        }
        levee.shows(ANVIL, "stock", 200);
    }

    #[ignore = "needs the sqlite3 shell: run tests/run"]
    fn a_restored_backup_shows_though_it_reuses_the_logs_ids(db: &Database) {
        let levee = Config::shop(db).short_staleness().serve();
        sqlite_shell(db, &[".backup backup.db"]);
        db.execute("update products set stock = 11 where id = 1");
        levee.shows(ANVIL, "stock", 11);
        levee.cache_vouched(ANVIL);

        levee.while_frozen(|| {
            sqlite_shell(db, &[".restore backup.db", "update products set stock = 21 where id = 2"])
        });

        levee.cache_vouched(BYSTANDER);
        levee.get(ANVIL).has("stock", 10);
    }

    /// Incremental blob writes are such writes. The shell has no command for them, but it can
    /// turn triggers off, which looks the same from outside.
    #[ignore = "needs the sqlite3 shell: run tests/run"]
    fn a_write_that_fires_no_trigger_shows_at_ttl(db: &Database) {
        let levee = Config::shop(db).set("cache.ttl", "1s").serve();
        levee.cache(ANVIL);

        sqlite_shell(db, &[".dbconfig enable_trigger off", "update products set stock = 11"]);

        assert_eq!(db.count("_levee_change_log"), 0);
        levee.shows(ANVIL, "stock", 11);
    }
);
