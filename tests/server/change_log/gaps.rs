//! Reading the log: a reader that has lost rows knows it, and one that has not stays calm.

use super::{ANVIL, BYSTANDER, assert_unwatched, serve_vouched, status_of};
use crate::support::{Cluster, Config, Database, wait_until};

fn trim_rows_that_were_read(db: &Database) {
    let levee = Config::shop(db).serve();
    let change_and_wait = |stock: i32| {
        levee.cache("/v1/products/2");
        db.execute(&format!("update products set stock = {stock} where id = 2"));
        levee.shows("/v1/products/2", "stock", stock);
    };
    levee.cache(ANVIL);
    change_and_wait(21);

    db.execute(&format!("delete from {}", db.log_table()));

    change_and_wait(22);
    levee.get(ANVIL).was_a_hit();
    assert_eq!(levee.wholesale_drops("products"), 0);
}

#[test]
fn trimming_rows_that_were_read_raises_no_alarm() {
    trim_rows_that_were_read(&Database::sqlite());
}

/// On a server of its own, where no other test's transaction can end and raise a fair doubt.
#[test]
#[ignore = "needs Postgres: run tests/run"]
fn trimming_rows_newer_than_a_running_transaction_raises_no_alarm() {
    let cluster = Cluster::start();
    let db = &cluster.database();
    let _long = db.begin("select pg_current_xact_id()");

    trim_rows_that_were_read(db);
}

on_both!(
    fn a_change_that_was_trimmed_before_it_was_read_still_shows(db: &Database) {
        let levee = serve_vouched(db);

        levee.while_frozen(|| {
            db.execute("update products set stock = 11 where id = 1");
            db.execute("update products set stock = 21 where id = 2");
            db.execute(&format!("delete from {}", db.log_table()));
        });

        levee.cache_vouched(BYSTANDER);
        levee.get(ANVIL).has("stock", 11);
    }

    fn an_oversized_backlog_drops_its_own_tables_and_no_others(db: &Database) {
        db.add_products_up_to(1000);
        let levee = Config::shop(db).serve();
        levee.cache(ANVIL);

        levee.while_frozen(|| {
            db.execute("update products set stock = 11 where id = 1");
            db.session().churn(20_000);
        });

        levee.shows(ANVIL, "stock", 11);
        assert_eq!(["products", "categories"].map(|it| levee.wholesale_drops(it)), [1, 0]);
    }

    fn a_log_that_was_made_anew_does_not_vouch_for_older_entries(db: &Database) {
        let levee = serve_vouched(db);

        levee.while_frozen(|| {
            db.levee(&["watch", "remove"]).run().succeeded();
            db.execute("update products set stock = 11 where id = 1");
            db.levee(&["watch", "install"]).run().succeeded();
        });

        levee.cache_vouched(BYSTANDER);
        levee.get(ANVIL).has("stock", 11);
    }

    fn the_log_cannot_be_watched_itself(db: &Database) {
        Config::shop(db).install();
        let levee = Config::shop(db).set("resources.log.table", db.log_table()).serve();
        levee.cache(ANVIL);

        db.execute("update products set stock = 11 where id = 1");

        levee.shows(ANVIL, "stock", 11);
        assert_eq!(db.count(db.log_table()), 1);
        db.levee(&["watch", "status"]).run().says("it is the change log itself");
    }

    fn a_log_in_an_unknown_format_is_neither_trusted_nor_overwritten(db: &Database) {
        let levee = serve_vouched(db);

        db.execute(db.pick(
            "comment on table levee.change_log is 'Levee change log, format 999'",
            "alter table _levee_change_log add column from_a_later_format",
        ));
        db.levee(&["watch", "install"]).run().says("format");

        assert!(status_of(db, "products").contains("format"));
        assert_unwatched(db, &levee, "products");
    }
);

on_postgres!(
    fn a_long_transaction_whose_row_was_trimmed_unread_still_shows(db: &Database) {
        let levee = Config::shop(db).short_staleness().serve();
        let mut long = db.begin("update products set stock = 11 where id = 1");
        // A later commit moves the reader's cursor past the long transaction.
        db.execute("update products set stock = 21 where id = 2");
        levee.cache_vouched(ANVIL);

        levee.while_frozen(|| {
            long.execute("commit");
            db.execute("delete from levee.change_log");
        });

        levee.cache_vouched(BYSTANDER);
        levee.get(ANVIL).has("stock", 11);
    }

    fn truncating_the_log_loses_no_change(db: &Database) {
        let levee = serve_vouched(db);

        db.execute("update products set stock = 11 where id = 1; truncate levee.change_log");

        levee.cache_vouched(BYSTANDER);
        levee.get(ANVIL).has("stock", 11);
    }

    fn polling_reads_no_old_rows_even_behind_a_long_transaction(db: &Database) {
        db.add_products_up_to(1000);
        let config = Config::shop(db).short_staleness().install();
        let _long = db.begin("select pg_current_xact_id()");
        db.session().churn(10_000);
        db.execute("analyze levee.change_log");
        let statistics = "pg_stat_user_tables where relid = 'levee.change_log'::regclass";

        let levee = config.serve_without_installing();
        levee.cache_vouched(ANVIL);
        levee.stop().succeeded();

        wait_until("the polls are counted", || {
            db.count(&format!("{statistics} and idx_scan + seq_scan > 5")) == 1
        });
        let read = db.execute(&format!("select seq_tup_read + idx_tup_fetch from {statistics}"));
        assert!(read[0].parse::<usize>().unwrap() < 10_000, "read {read:?}");
    }
);
