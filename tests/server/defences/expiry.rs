//! What the readers of a hot row get when it expires or changes.

use std::thread;
use std::time::Duration;

use serde_json::json;

use super::{ANVIL, BUCKET, SHORT_TTL, begin_at_once, outlive_short_ttl, product, read_products};
use crate::support::{Config, Connection, Database, LOAD, Levee, Proxy, Request, wait_until};

const CHANGE: &str = "update products set stock = 11 where id = 1";
const COLLAPSED: &str = "levee; fwd=miss; collapsed";

fn expiring<'a>(db: &'a Database, expiry: &str) -> Config<'a> {
    Config::shop(db).set("resources.products.ttl", SHORT_TTL).set("cache.expiry", expiry)
}

/// Serves with [`ANVIL`] cached and past its `ttl`.
fn serve_expired(config: Config) -> Levee {
    let levee = config.serve();
    levee.get(ANVIL).has("stock", 10);
    outlive_short_ttl();
    levee
}

/// Sends readers of [`ANVIL`], and returns once every worker has had a turn since.
fn begin_crowd(levee: &Levee) -> Vec<Connection> {
    let crowd = begin_at_once(levee, vec![product(1); 30]);
    assert_eq!(levee.statuses_of(vec![Request::get("/healthz"); 30]), [200; 30]);
    crowd
}

on_both!(
    fn logical_expiry_serves_the_old_row_and_then_the_refreshed_one(db: &Database) {
        let levee = serve_expired(expiring(db, "logical").without_polling());
        db.execute(CHANGE);

        levee.get(ANVIL).has("stock", 10).came_from("refreshing");

        levee.shows(ANVIL, "stock", 11);
    }

    fn a_refresh_that_finds_the_row_gone_ends_its_entry(db: &Database) {
        let levee = serve_expired(expiring(db, "logical").without_polling());
        db.execute("delete from products where id = 1");

        levee.get(ANVIL).came_from("refreshing");

        levee.shows_gone(ANVIL);
    }

    fn mutex_expiry_never_serves_the_old_row(db: &Database) {
        let levee = serve_expired(expiring(db, "mutex").without_polling());
        db.execute(CHANGE);

        levee.get(ANVIL).has("stock", 11).was_a_miss();
    }

    fn an_expired_row_that_is_known_to_have_changed_is_not_served(db: &Database) {
        let levee = serve_expired(expiring(db, "logical"));

        db.execute(CHANGE);
        levee.wait_for_the_log(db);

        levee.get(ANVIL).has("stock", 11).was_a_miss();
    }

    fn on_change_reload_loads_a_cached_row_again_without_a_reader(db: &Database) {
        let levee = Config::shop(db).set("resources.products.on_change", "reload").serve();
        levee.cache(ANVIL);

        db.execute("update products set stock = 11");

        wait_until("the row is loaded again", || levee.loads() == 2);
        levee.get(ANVIL).has("stock", 11);
        assert_eq!(levee.loads(), 2);
        levee.get(BUCKET).was_a_miss();
        levee.patch(ANVIL, json!({"stock": 12})).has_status(200);
        levee.get(ANVIL).has("stock", 12);
        levee.delete(ANVIL).has_status(204);
        levee.get(ANVIL).is_error(404);
    }

    fn a_ttl_of_never_outlasts_the_default_and_still_follows_changes(db: &Database) {
        let levee = Config::shop(db)
            .set("cache.ttl", SHORT_TTL)
            .set("resources.products.ttl", "never")
            .serve();
        levee.cache(ANVIL);
        levee.cache("/v1/categories/1");

        outlive_short_ttl();

        levee.get(ANVIL).was_a_hit();
        levee.get("/v1/categories/1").came_from("refreshing");
        db.execute(CHANGE);
        levee.shows(ANVIL, "stock", 11);
    }
);

on_sqlite!(
    fn jitter_spreads_the_ends_of_rows_and_of_absences(db: &Database) {
        db.add_products_up_to(40);
        let levee = Config::shop(db)
            .set("cache.bloom", false)
            .set("cache.expiry", "mutex")
            .set("cache.ttl", "400ms")
            .set("cache.null_ttl", "400ms")
            .set("cache.ttl_jitter", 1.0)
            .serve();

        // Without jitter none would outlive its ttl, however often this were tried.
        for ids in [1..=40, 101..=140] {
            wait_until("some have ended and some have not", || {
                levee.invalidate(json!({"resource": "products"}));
                read_products(&levee, ids.clone());
                thread::sleep(Duration::from_millis(500));
                let reads = read_products(&levee, ids.clone());
                let alive = reads.iter().filter(|it| it.is_hit() || it.is_from("null")).count();
                (1..40).contains(&alive)
            });
        }
    }
);

on_postgres!(
    fn no_reader_waits_for_a_refresh_and_only_one_runs(db: &Database) {
        let proxy = Proxy::to(db);
        let levee = serve_expired(expiring(db, "logical").through(&proxy));

        proxy.hold_reply_to(LOAD, || levee.get(ANVIL));

        for read in read_products(&levee, [1; 200]) {
            read.has("stock", 10).came_from("refreshing");
        }
        assert_eq!(proxy.statements_with(LOAD), 2);
    }

    fn a_refresh_is_overtaken_by_a_change(db: &Database) {
        let proxy = Proxy::to(db);
        let levee = serve_expired(expiring(db, "logical").through(&proxy));
        proxy.hold_reply_to(LOAD, || levee.get(ANVIL));

        db.execute(CHANGE);
        levee.wait_for_the_log(db);
        let loads = levee.loads();
        proxy.release();

        wait_until("the refresh ends", || levee.loads() > loads);
        levee.get(ANVIL).has("stock", 11);
    }

    fn a_changed_row_is_not_served_while_it_is_being_reloaded(db: &Database) {
        let proxy = Proxy::to(db);
        let levee = Config::shop(db).through(&proxy).set("cache.on_change", "reload").serve();
        levee.cache(ANVIL);

        proxy.hold_reply_to(LOAD, || db.execute(CHANGE));
        let mut crowd = begin_crowd(&levee);
        proxy.release();

        for reader in &mut crowd {
            reader.receive().has("stock", 11);
        }
        assert_eq!(proxy.statements_with(LOAD), 2);
    }

    fn under_mutex_expiry_one_reader_loads_and_the_others_wait(db: &Database) {
        let proxy = Proxy::to(db);
        let levee = serve_expired(expiring(db, "mutex").through(&proxy).without_polling());
        db.execute(CHANGE);

        let mut crowd = proxy.hold_reply_to(LOAD, || begin_crowd(&levee));

        assert_eq!(proxy.statements_with(LOAD), 2);
        proxy.release();
        let reads: Vec<_> = crowd.iter_mut().map(Connection::receive).collect();
        assert!(reads.iter().all(|read| read.json()["stock"] == 11));
        assert!(reads.iter().any(|read| read.header("cache-status") == COLLAPSED));
    }

    fn a_failed_load_fails_its_waiters_together(db: &Database) {
        let levee = Config::shop(db).serve();
        levee.wait_for_filter("products");
        let mut holder = db.begin("lock table products");
        let mut leader = levee.begin(&product(1));
        db.wait_for_lock_waiters(1);
        let mut crowd = begin_crowd(&levee);

        db.execute(
            "select pg_cancel_backend(pid) from pg_stat_activity
             where datname = current_database() and application_name = 'levee'",
        );

        leader.receive().is_error(503).was_a_miss();
        // A waiter that tried again for itself would now succeed.
        holder.execute("rollback");
        let reads: Vec<_> = crowd.iter_mut().map(Connection::receive).collect();
        reads[0].is_error(503).has_header("cache-status", COLLAPSED);
        levee.get(ANVIL).has("stock", 10);
        assert_eq!(levee.loads(), 2);
    }
);
