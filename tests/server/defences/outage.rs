//! The breaker, and stale rows as the last resort.

use serde_json::json;

use super::{ANVIL, BUCKET, KITE, SHORT_TTL, outlive_short_ttl};
use crate::support::{Config, Database, Levee, Proxy, Request, wait_until};

const CLOSED: &str = r#"levee_breaker_state{state="closed"}"#;
const OPENINGS: &str = "levee_breaker_openings_total";

/// Serves through a proxy, with [`ANVIL`] cached and vouched for.
fn serve_through_proxy(db: &Database, config: Config) -> (Proxy, Levee) {
    let proxy = Proxy::to(db);
    let levee = config.through(&proxy).short_staleness().serve();
    levee.cache_vouched(ANVIL);
    (proxy, levee)
}

#[track_caller]
fn assert_recovers_with_what_changed_meanwhile(db: &Database, proxy: &Proxy, levee: &Levee) {
    db.execute("update products set stock = 11");

    proxy.lead_new_links_to(db.address());

    levee.wait_for_metric(CLOSED, 1.0);
    levee.wait_for_metric(r#"levee_change_log_trusted{resource="products"}"#, 1.0);
    levee.get(ANVIL).has("stock", 11);
    levee.get(BUCKET).has("stock", 11);
    levee.patch(KITE, json!({"stock": 12})).has_status(200);
}

on_postgres!(
    fn in_an_outage_cached_rows_are_served_stale_and_the_rest_is_refused(db: &Database) {
        let (proxy, levee) = serve_through_proxy(db, Config::shop(db));

        proxy.go_down();
        levee.wait_for_metric(CLOSED, 0.0);

        let loads = levee.loads();
        levee.get_after_staleness(ANVIL).has("stock", 10).came_from("stale");
        wait_until("the row is a second old", || levee.get(ANVIL).header("age") != "0");
        levee.send(Request::strong(ANVIL)).is_error(503);
        levee.get(BUCKET).is_error(503).has_code("database_unavailable");
        levee.delete(KITE).is_error(503);
        levee.get("/readyz").has_status(200);
        assert_eq!(levee.loads(), loads, "a client's query was used as a probe");
        assert_eq!(levee.metric_of("products", "levee_change_log_trusted"), 0.0);
        assert!(levee.metric("levee_change_log_lag_seconds") >= 0.5);
        assert!(levee.metric(r#"levee_pool_refusals_total{reason="breaker"}"#) >= 4.0);

        assert_recovers_with_what_changed_meanwhile(db, &proxy, &levee);
        assert!(!levee.get(ANVIL).headers.contains_key("age"));
    }

    fn levee_recovers_from_links_that_go_silent(db: &Database) {
        let config = Config::shop(db).set("database.query_timeout", "1s");
        let (proxy, levee) = serve_through_proxy(db, config);

        proxy.go_silent();

        levee.get_after_staleness(ANVIL).has("stock", 10).came_from("stale");
        levee.wait_for_metric(CLOSED, 0.0);
        assert_recovers_with_what_changed_meanwhile(db, &proxy, &levee);
    }

    fn a_pinned_row_that_changed_during_an_outage_is_loaded_again_unasked(db: &Database) {
        let (proxy, levee) = serve_through_proxy(db, Config::shop(db));
        levee.warm(json!({"resource": "products", "keys": [1], "pin": true}));

        proxy.go_down();
        levee.wait_for_metric(CLOSED, 0.0);
        db.execute("update products set stock = 11");
        proxy.lead_new_links_to(db.address());

        levee.wait_for_metric(r#"levee_cache_reloaded_rows_total{resource="products"}"#, 1.0);
        wait_until("it is a hit", || levee.get(ANVIL).has("stock", 11).is_hit());
    }

    fn a_row_that_is_known_to_have_changed_is_never_served_stale(db: &Database) {
        let (proxy, levee) = serve_through_proxy(db, Config::shop(db));
        levee.cache(BUCKET);
        levee.cache("/v1/categories/1");
        levee.warm(json!({"resource": "products", "keys": [3], "pin": true}));
        levee.patch(BUCKET, json!({"stock": 21})).has_status(200);

        proxy.go_down();
        levee.invalidate(json!({"resource": "products", "keys": [3]}));
        levee.invalidate(json!({"resource": "categories"}));

        levee.get_after_staleness(ANVIL).came_from("stale");
        for path in [BUCKET, KITE, "/v1/categories/1"] {
            levee.get(path).is_error(503);
        }
    }

    fn a_stale_row_is_served_for_stale_if_error_and_no_longer(db: &Database) {
        let config = Config::shop(db).set("resources.products.stale_if_error", "1s");
        let (proxy, levee) = serve_through_proxy(db, config);
        levee.cache("/v1/categories/1");

        proxy.go_down();

        levee.get_after_staleness(ANVIL);
        levee.get_after_staleness(ANVIL).is_error(503);
        levee.get("/v1/categories/1").came_from("stale");
    }

    fn a_strong_resource_is_never_served_stale(db: &Database) {
        let config = Config::shop(db).set("resources.products.consistency", "strong");
        let (proxy, levee) = serve_through_proxy(db, config);

        proxy.go_down();

        levee.get(ANVIL).is_error(503);
    }

    fn an_expired_row_is_served_stale_when_its_load_times_out(db: &Database) {
        let levee = Config::shop(db)
            .set("cache.expiry", "mutex")
            .set("cache.ttl", SHORT_TTL)
            .set("database.query_timeout", "1s")
            .serve();
        levee.get(ANVIL).has_status(200);
        let _holder = db.begin("lock table products");
        outlive_short_ttl();

        levee.get(ANVIL).has("stock", 10).came_from("stale");

        assert_eq!(levee.metric(OPENINGS), 0.0);
    }

    fn failing_queries_open_the_breaker_though_the_log_is_read(db: &Database) {
        let (proxy, levee) = serve_through_proxy(db, Config::shop(db));
        let nowhere = Proxy::to(db);
        nowhere.go_down();

        proxy.lead_the_pool_to(nowhere.address());
        proxy.cut_pool();
        for _ in 0..5 {
            levee.get(BUCKET).is_error(503);
        }

        assert_eq!((levee.metric(OPENINGS), levee.metric(CLOSED)), (1.0, 0.0));
        levee.cache_vouched(ANVIL);
        proxy.lead_new_links_to(db.address());
        levee.wait_for_metric(CLOSED, 1.0);
        levee.get(BUCKET).has("stock", 20);
    }
);

on_both!(
    fn a_clients_bad_requests_never_open_the_breaker(db: &Database) {
        db.execute("create view doubled as select category_id as id from products");
        let levee =
            Config::shop(db).without_polling().set("resources.doubled.key", vec!["id"]).serve();

        for _ in 0..6 {
            levee.patch(ANVIL, json!({"stock": -1})).is_error(400);
            levee.post("/v1/categories", json!({"id": 3, "name": "toys"})).is_error(409);
            levee.get("/v1/doubled/1").is_error(409);
        }

        assert_eq!(levee.metric(OPENINGS), 0.0);
        levee.get(ANVIL).has("stock", 10);
    }
);

on_postgres!(
    fn a_server_that_is_short_of_connections_is_no_outage(db: &Database) {
        db.add_products_up_to(20);
        let levee = Config::shop(db).serve();
        levee.wait_for_filter("categories");
        levee.wait_for_filter("products");
        let mut superuser = db.superuser();
        superuser.execute(&format!("alter role {} connection limit 1", db.name()));
        superuser.execute("begin; lock table products");

        // Each write needs a connection of its own, and the few that are open get stuck.
        let write = |id| levee.begin(&Request::new("DELETE", &format!("/v1/products/{id}")));
        let mut writers: Vec<_> = (1..=20).map(write).collect();
        writers[19].receive().is_error(503).has_code("overloaded");
        superuser.execute("rollback");

        levee.shows("/v1/categories/2", "name", "toys");
        assert_eq!(levee.metric(OPENINGS), 0.0);
    }
);
