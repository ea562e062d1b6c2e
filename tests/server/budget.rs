//! The database's budget, and what is refused when the database is slow or away.

use std::thread;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::{Config, Database, Proxy, Request, wait_until};

/// Reads and writes of different rows, so that none can share a query.
fn crowd(size: usize) -> impl Iterator<Item = Request> {
    (10..10 + size).map(|id| {
        let path = format!("/v1/products/{id}");
        match id % 4 {
            0 => Request::new("PATCH", &path).json(json!({"stock": 1})),
            _ => Request::get(&path),
        }
    })
}

/// The most connections that Levee has open at once while `action` runs.
fn peak_connections(db: &Database, action: impl FnOnce() + Send) -> usize {
    let count = "select count(*) from pg_stat_activity
                 where datname = current_database() and application_name like 'levee%'";
    let mut observer = db.session();
    let mut peak = 0;
    thread::scope(|scope| {
        let action = scope.spawn(action);
        wait_until("the crowd is answered", || {
            peak = peak.max(observer.execute(count)[0].parse().unwrap());
            action.is_finished()
        });
    });
    peak
}

on_both!(
    fn a_crowd_is_served_through_the_smallest_budget(db: &Database) {
        db.add_products_up_to(200);
        let levee = Config::shop(db).set("database.max_connections", 2).serve();

        assert_eq!(levee.statuses_of(crowd(100)), [200; 100]);
    }

    fn a_write_that_waits_too_long_for_a_lock_is_503_and_never_happens(db: &Database) {
        let levee = Config::shop(db).set("database.query_timeout", "1s").serve();
        let mut holder = db.begin("update products set stock = 11 where id = 1");

        levee.patch("/v1/products/1", json!({"name": "axe"})).is_error(503);
        levee.get("/v1/products/1").has("stock", 10);

        holder.execute("commit");
        levee.patch("/v1/products/1", json!({"stock": 12})).has("name", "anvil");
    }

    fn a_read_that_runs_too_long_is_503_and_frees_its_connection(db: &Database) {
        db.execute(
            "create view endless as
             with recursive numbers (n) as (select 1 union all select n from numbers)
             select max(n) as id from numbers",
        );
        let levee = Config::shop(db)
            .set("resources.endless.key", vec!["id"])
            .set("database.max_connections", 2)
            .set("database.query_timeout", "500ms")
            .serve();

        levee.get("/v1/endless/1").is_error(503);

        wait_until("reads work again", || levee.get("/v1/products/1").status == 200);
    }
);

on_postgres!(
    fn a_crowd_behind_a_lock_stays_within_the_budget_and_is_refused_quickly(db: &Database) {
        db.add_products_up_to(300);
        let levee = Config::shop(db)
            .set("database.max_connections", 4)
            .set("database.query_timeout", "1s")
            .serve();
        levee.cache("/v1/products/1");
        let mut holder = db.begin("lock table products");
        let start = Instant::now();

        let peak = peak_connections(db, || {
            for response in levee.send_together(crowd(150)) {
                response.is_error(503);
            }
        });

        assert_eq!(peak, 4);
        // Were they to time out in turn, three at a time, this would take 50 seconds.
        assert!(start.elapsed() < Duration::from_secs(10));
        levee.get("/v1/products/1").was_a_hit();
        holder.execute("rollback");
        levee.shows("/v1/products/10", "stock", 0);
        assert_eq!(db.count("products where stock = 1"), 0);
    }

    fn clients_that_hang_up_do_not_make_levee_open_more_connections(db: &Database) {
        db.add_products_up_to(50);
        let levee = Config::shop(db).set("database.max_connections", 3).serve();
        let mut holder = db.begin("lock table products");

        let peak = peak_connections(db, || {
            for request in crowd(40) {
                let _client = levee.begin(&request);
                db.wait_for_lock_waiters(1);
            }
        });

        assert_eq!(peak, 3);
        holder.execute("rollback");
        levee.shows("/v1/products/1", "name", "anvil");
    }

    fn the_change_log_is_read_while_the_pool_is_exhausted(db: &Database) {
        let levee = Config::shop(db).short_staleness().set("database.max_connections", 2).serve();
        levee.cache_vouched("/v1/categories/1");
        let _holder = db.begin("select from products for update");

        let _blocked = levee.begin(&Request::new("DELETE", "/v1/products/1"));
        db.wait_for_lock_waiters(1);

        // With no connection left to load it again, only vouching can keep this entry.
        levee.get_after_staleness("/v1/categories/1").was_a_hit();
    }

    fn without_its_database_levee_refuses_and_then_recovers(db: &Database) {
        let proxy = Proxy::to(db);
        let levee = Config::shop(db)
            .through(&proxy)
            .short_staleness()
            .set("cache.stale_if_error", "0s")
            .set("database.query_timeout", "1s")
            .serve();
        levee.cache_vouched("/v1/products/1");

        proxy.go_down();
        db.execute("update products set stock = 11 where id = 1");

        levee.get_after_staleness("/v1/products/1").is_error(503);
        levee.delete("/v1/products/2").is_error(503);
        levee.get("/healthz").has_status(200);

        proxy.lead_new_links_to(db.address());
        levee.cache_vouched("/v1/categories/1");
        levee.get("/v1/products/1").has("stock", 11);
        levee.get("/readyz").has_status(200);
    }

    fn a_pooled_connection_that_died_while_idle_fails_no_request(db: &Database) {
        let proxy = Proxy::to(db);
        let levee = Config::shop(db).through(&proxy).serve();
        levee.get("/v1/products/1").has_status(200);

        proxy.cut_pool();
        levee.get("/v1/products/2").has("name", "bucket");

        proxy.cut_pool();
        levee.delete("/v1/products/2").has_status(204);
    }
);
