//! With no Levee running, writers keep the log bounded, and never wait or fail to do so.

use crate::support::{Config, Database};

const RETENTION: usize = 50_000;

fn install_with_rows_to_churn(db: &Database) {
    db.add_products_up_to(1000);
    Config::shop(db).install();
}

/// Postgres: makes the next log row `id`, which ages those there are without the work of writing.
fn skip_to(db: &Database, id: usize) {
    db.execute(&format!("alter sequence levee.change_ids restart with {id}"));
}

/// Postgres: logs the rows 1 to 2,000.
fn begin_the_log(db: &Database) {
    install_with_rows_to_churn(db);
    db.session().churn(2000);
    assert_eq!(oldest_rows_left(db), 1000);
}

fn oldest_rows_left(db: &Database) -> usize {
    db.count("levee.change_log where id <= 1000")
}

on_both!(
    fn the_log_keeps_its_newest_rows_and_no_more(db: &Database) {
        install_with_rows_to_churn(db);

        db.session().churn(RETENTION + 6000);

        let kept = db.count(db.log_table());
        assert!((RETENTION..RETENTION + 1000).contains(&kept), "{kept} rows");
    }
);

on_sqlite!(
    fn emptying_the_log_keeps_the_newest_row_so_that_no_id_is_used_twice(db: &Database) {
        install_with_rows_to_churn(db);
        db.session().churn(500);
        let newest = db.execute("select max(id) from _levee_change_log");

        db.execute("delete from _levee_change_log");

        assert_eq!(db.execute("select id from _levee_change_log"), newest);
    }
);

on_postgres!(
    fn trimming_works_under_a_publication_of_all_tables(db: &Database) {
        begin_the_log(db);
        db.superuser().execute("create publication everything for all tables");
        skip_to(db, RETENTION);

        db.session().churn(2000);

        assert_eq!(oldest_rows_left(db), 0);
    }

    fn an_idle_transaction_that_has_trimmed_stops_no_other_writer_from_trimming(db: &Database) {
        begin_the_log(db);
        skip_to(db, RETENTION);
        let _idle = db.begin("update products set stock = 1 where id <= 500");
        let mut writer = db.session();
        writer.execute("set statement_timeout = '20s'");

        writer.churn(1500);

        // The idle transaction holds the oldest rows, and the other writer took those after them.
        assert_eq!(db.count("levee.change_log where id between 1 and 100"), 100);
        assert_eq!(db.count("levee.change_log where id between 600 and 1500"), 0);
    }

    fn a_trim_that_fails_does_not_fail_its_writer(db: &Database) {
        begin_the_log(db);
        skip_to(db, RETENTION);
        let mut writer = db.begin("set transaction isolation level repeatable read; select 1");
        // To lock rows that were deleted after its snapshot is a serialisation failure.
        db.execute("delete from levee.change_log");

        writer.churn(1000);
        writer.execute("commit");

        assert_eq!(db.execute("select stock from products where id = 1000"), ["6"]);
    }

    fn a_sweep_takes_the_rows_that_earlier_trims_missed(db: &Database) {
        begin_the_log(db);
        let sweep = 10 * 16_384;
        skip_to(db, sweep - 600);

        db.session().churn(500);
        assert_eq!(oldest_rows_left(db), 1000);

        db.session().churn(500);
        assert_eq!(oldest_rows_left(db), 0);
    }

    fn serializable_writers_trim_only_when_nobody_has_for_ten_retentions(db: &Database) {
        begin_the_log(db);
        let mut writer = db.session();
        writer.execute("set default_transaction_isolation = serializable");

        for (sweep, left) in [(4, 1000), (30, 1000), (31, 0)] {
            skip_to(db, sweep * 16_384 - 100);
            writer.churn(500);
            assert_eq!(oldest_rows_left(db), left, "at sweep {sweep}");
        }
    }

    fn the_log_makes_no_conflict_between_serializable_writers(db: &Database) {
        begin_the_log(db);
        skip_to(db, RETENTION);
        let insert = |from: usize| {
            format!(
                "insert into categories select n, n from generate_series({from}, {from} + 599) n"
            )
        };
        let mut writers =
            [(); 2].map(|()| db.begin("set transaction isolation level serializable"));

        for (turn, first_id) in [1000, 2000, 3000, 4000].into_iter().enumerate() {
            writers[turn % 2].execute(&insert(first_id));
        }
        for writer in &mut writers {
            writer.execute("commit");
        }

        assert_eq!(db.count("categories"), 2402);
    }
);
