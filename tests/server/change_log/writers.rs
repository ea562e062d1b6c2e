//! Postgres: other programs' writes keep working under the triggers, and are logged all the same.

use super::{ANVIL, assert_unwatched, serve_vouched};
use crate::support::{Config, Database, Session};

on_postgres!(
    fn a_role_with_no_rights_on_the_log_is_logged_and_cannot_touch_it(db: &Database) {
        let levee = Config::shop(db).serve();
        let mut guest = Session::open(&db.guest("all on products"));

        levee.cache(ANVIL);
        guest.execute("update products set stock = 11 where id = 1");
        levee.shows(ANVIL, "stock", 11);

        levee.cache(ANVIL);
        guest.execute("truncate products");
        levee.shows_gone(ANVIL);

        assert!(guest.try_execute("select from levee.change_log").is_err());
        assert!(guest.try_execute("delete from levee.change_log").is_err());
    }

    fn a_writers_search_path_does_not_reach_into_the_triggers(db: &Database) {
        let levee = Config::shop(db).serve();
        let raise = "language plpgsql as $$ begin raise 'a look-alike ran'; end $$";
        db.execute(&format!(
            "create schema mine;
             create function mine.current_setting(text) returns text {raise};
             create function mine.current_setting(text, boolean) returns text {raise};
             create function mine.set_config(text, text, boolean) returns text {raise};
             create function mine.json_build_object(text, integer) returns json {raise};
             create function mine.remainder(bigint, integer) returns bigint {raise};
             create operator mine.% (leftarg = bigint, rightarg = integer, function = mine.remainder)"
        ));
        levee.cache(ANVIL);

        db.execute(
            "set search_path = mine, pg_catalog, public;
             create temporary table change_log ();
             update products set stock = 11 where id = 1",
        );

        levee.shows(ANVIL, "stock", 11);
        assert_eq!(levee.wholesale_drops("products"), 0);
        let unpinned = "pg_proc where pronamespace = 'levee'::regnamespace and prosecdef
                        and not 'search_path=pg_catalog, pg_temp' = any (coalesce(proconfig, '{}'))";
        assert_eq!(db.count(unpinned), 0);
    }

    fn a_key_column_can_be_renamed(db: &Database) {
        let levee = serve_vouched(db);

        db.execute("alter table products rename id to sku; update products set stock = 11");

        levee.shows(ANVIL, "sku", 1);
        levee.cache(ANVIL).has("stock", 11);
        db.execute("update products set stock = 12");
        levee.shows(ANVIL, "stock", 12);
    }

    fn a_key_that_cannot_be_read_is_logged_as_its_whole_table(db: &Database) {
        Config::shop(db).install();

        db.execute("alter table products rename id to sku; delete from products where sku = 1");

        assert_eq!(
            db.count("levee.change_log where relation = 'products'::regclass and old is null"),
            1
        );
    }

    fn a_key_column_can_be_widened_under_a_connected_writer(db: &Database) {
        let levee = serve_vouched(db);
        let mut writer = db.session();
        writer.execute("update products set stock = 21 where id = 2");

        db.execute("alter table products alter id type bigint");
        writer.execute("insert into products (id, name) values (5000000000, 'rope')");

        levee.shows("/v1/products/5000000000", "name", "rope");
        levee.cache_vouched(ANVIL);
        writer.execute("update products set stock = 11 where id = 1");
        levee.shows(ANVIL, "stock", 11);
    }

    fn the_log_cannot_be_dropped_from_under_its_triggers(db: &Database) {
        for target in ["table levee.change_log", "schema levee"] {
            let levee = serve_vouched(db);
            assert!(db.session().try_execute(&format!("drop {target}")).is_err());

            db.execute(&format!("drop {target} cascade"));

            let stock =
                db.execute("update products set stock = stock + 1 where id = 1 returning stock");
            levee.shows(ANVIL, "stock", stock[0].parse::<i32>().unwrap());
            assert_unwatched(db, &levee, "products");
            levee.patch(ANVIL, r#"{"name": "axe"}"#).has_status(200);
            db.begin("truncate products").execute("rollback");
        }
    }

    fn a_write_through_levee_works_before_it_has_noticed_that_the_log_is_gone(db: &Database) {
        let levee = Config::shop(db).without_polling().serve();
        levee.patch(ANVIL, r#"{"stock": 11}"#).has_status(200);
        levee.cache(ANVIL);

        db.execute("drop schema levee cascade");

        levee.patch(ANVIL, r#"{"stock": 12}"#).has("stock", 12);
        levee.get(ANVIL).has("stock", 12);
    }

    fn installing_waits_for_a_busy_table_without_holding_up_its_writers(db: &Database) {
        Config::shop(db).write();
        let mut long_writer = db.begin("update products set stock = 11 where id = 1");
        let mut install = db.levee(&["watch", "install"]).spawn();
        db.wait_for_lock_waiters(1);

        db.execute("set lock_timeout = '10s'; update products set stock = 21 where id = 2");

        assert!(!install.has_exited());
        long_writer.execute("commit");
        install.wait().succeeded();
        db.levee(&["watch", "status"]).run().never_says("not watched");
    }

    fn a_bulk_write_is_logged_as_its_table(db: &Database) {
        db.add_products_up_to(5000);
        let levee = Config::shop(db).serve();
        for path in ["/v1/products/5000", "/v1/categories/2"] {
            levee.cache(path);
        }

        db.execute(
            "update products set stock = 7; update categories set name = 'games' where id = 2",
        );

        levee.shows("/v1/products/5000", "stock", 7);
        assert_eq!(db.count("levee.change_log where relation = 'products'::regclass"), 1);
        // The count is kept for each table.
        levee.shows("/v1/categories/2", "name", "games");
        assert_eq!(levee.wholesale_drops("categories"), 0);
    }

    fn the_row_count_ends_with_its_transaction_or_savepoint(db: &Database) {
        db.add_products_up_to(1500);
        let levee = Config::shop(db).serve();
        let mut writer = db.session();
        writer.execute("update products set stock = 7");
        levee.shows(ANVIL, "stock", 7);
        levee.cache(ANVIL);

        writer.execute(
            "begin;
             savepoint bulk; update products set stock = 8; rollback to bulk;
             update products set stock = 9 where id = 1;
             commit",
        );

        levee.shows(ANVIL, "stock", 9);
        assert_eq!(levee.wholesale_drops("products"), 1);
    }

    fn the_log_is_unlogged_and_so_in_no_publication(db: &Database) {
        Config::shop(db).install();

        db.superuser().execute("create publication everything for all tables");

        let published = db.execute("select tablename from pg_publication_tables order by 1");
        assert_eq!(published, ["categories", "products"]);
    }

    fn a_second_owner_whose_triggers_could_not_write_the_log_is_refused(db: &Database) {
        Config::shop(db).install();
        let url = db.guest("all on schema public, levee");
        db.execute("grant select on levee.change_log to public");
        let mut guest = Session::open(&url);
        guest.execute("create table notes (id integer primary key)");
        Config::new(db, &["notes"]).set("database.url", url).write();

        let install = db.levee(&["watch", "install"]).run();

        install.failed().says(&format!("belongs to role {}", db.name()));
        guest.execute("insert into notes values (1)");
        assert_eq!(db.count("pg_trigger where tgrelid = 'notes'::regclass"), 0);
    }

    fn a_replica_role_session_is_logged(db: &Database) {
        let levee = Config::shop(db).serve();
        let mut replicator = db.superuser();
        replicator.execute("set session_replication_role = replica");

        levee.cache(ANVIL);
        replicator.execute("update products set stock = 11 where id = 1");
        levee.shows(ANVIL, "stock", 11);

        levee.cache(ANVIL);
        replicator.execute("truncate products");
        levee.shows_gone(ANVIL);
    }
);
