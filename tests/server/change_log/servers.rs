//! Postgres: the server behind an address may crash, or turn out to be another.

use rustix::process::Signal;

use super::{ANVIL, BYSTANDER, serve_vouched};
use crate::support::{Cluster, Config, Database, Proxy, Session, signal, wait_until};

/// Leads new connections of Levee's pool to `copy`, which no longer gets the primary's changes,
/// while the log's reader stays where it was.
fn split_the_connections(db: &Database, copy: &Cluster) {
    let proxy = Proxy::to(db);
    let levee = Config::shop(db)
        .through(&proxy)
        .short_staleness()
        .set("database.query_timeout", "1s")
        .serve();
    levee.cache_vouched(ANVIL);

    proxy.lead_the_pool_to(copy.address());
    proxy.cut_pool();
    db.execute("update products set stock = 11 where id = 1");

    levee.get_after_staleness(ANVIL).is_error(503);
    levee.get_after_staleness(ANVIL).is_error(503);
    proxy.lead_new_links_to(db.address());
    levee.cache_vouched(BYSTANDER);
    levee.get(ANVIL).has("stock", 11);
}

#[test]
#[ignore = "needs Postgres: run tests/run"]
fn a_commit_that_was_served_and_then_lost_in_a_crash_is_taken_back() {
    let cluster = Cluster::start();
    let db = &cluster.database();
    let levee = serve_vouched(db);
    let wal_writers = cluster.superuser().execute(
        "checkpoint;
         select pid from pg_stat_activity where backend_type in ('walwriter', 'background writer')",
    );
    let signal_wal_writers = |which| {
        for process_id in &wal_writers {
            signal(process_id.parse().unwrap(), which);
        }
    };
    // With these two stopped, an asynchronous commit is visible and yet is only in memory.
    signal_wal_writers(Signal::STOP);
    db.execute("set synchronous_commit = off; update products set stock = 11 where id = 1");
    levee.shows(ANVIL, "stock", 11);
    levee.cache(ANVIL);

    levee.while_frozen(|| {
        let mut witness = db.session();
        signal_wal_writers(Signal::KILL);
        wait_until("Postgres crashes", || witness.try_execute("select").is_err());
        wait_until("Postgres recovers", || Session::try_open(&db.url()).is_ok());
        assert_eq!(db.execute("select stock from products where id = 1"), ["10"]);
        // These take the lost commit's xid and more, so the log looks as if it had only grown.
        for stock in 21..=30 {
            db.execute(&format!("update products set stock = {stock} where id = 2"));
        }
    });

    levee.cache_vouched(BYSTANDER);
    levee.get(ANVIL).has("stock", 10);
    levee.get("/v1/products/2").has("stock", 30);
}

#[test]
#[ignore = "needs Postgres: run tests/run"]
fn a_prepared_transaction_shows_though_a_crash_took_its_rows_from_the_log() {
    let cluster = Cluster::start();
    let db = &cluster.database();
    let levee = Config::shop(db).serve();
    db.execute("begin; update products set stock = 11 where id = 1; prepare transaction 'sale'");

    let mut witness = db.session();
    let victim = cluster
        .superuser()
        .execute("select pid from pg_stat_activity where backend_type = 'walwriter'");
    signal(victim[0].parse().unwrap(), Signal::KILL);
    wait_until("Postgres crashes", || witness.try_execute("select").is_err());
    wait_until("Levee is back", || {
        levee.wholesale_drops("products") > 0 && levee.get(ANVIL).is_hit()
    });
    levee.get(ANVIL).has("stock", 10);

    db.execute("commit prepared 'sale'");

    assert_eq!(db.count("levee.change_log"), 0);
    levee.shows(ANVIL, "stock", 11);
}

#[test]
#[ignore = "needs Postgres: run tests/run"]
fn a_standby_is_refused_at_the_start_and_in_the_pool() {
    let primary = Cluster::start();
    let db = &primary.database();
    Config::shop(db).install();
    let standby = primary.standby();
    standby.superuser().execute("select pg_wal_replay_pause()");

    for command in ["serve", "check"] {
        let on_standby =
            db.levee(&[command]).env("LEVEE_DATABASE__URL", &db.url_at(standby.address()));
        on_standby.run().failed().says("standby");
    }
    split_the_connections(db, &standby);
}

#[test]
#[ignore = "needs Postgres: run tests/run"]
fn the_log_of_one_server_never_vouches_for_rows_from_its_promoted_copy() {
    let primary = Cluster::start();
    let db = &primary.database();
    Config::shop(db).install();
    let copy = primary.standby();
    copy.superuser().execute("select pg_promote()");

    split_the_connections(db, &copy);
}

on_postgres!(
    fn a_reconnect_of_the_logs_reader_ends_the_trust_in_every_entry(db: &Database) {
        let levee = serve_vouched(db);
        let reader = "pg_stat_activity where datname = current_database() and application_name = 'levee change log'";

        assert_eq!(db.execute(&format!("select pg_terminate_backend(pid) from {reader}")), ["t"]);

        levee.wait_for_metric(r#"levee_change_log_distrusts_total{resource="products"}"#, 1.0);
        levee.cache_vouched(ANVIL);
    }
);
