//! Rate limits, for each client and toward the database.

use std::time::{Duration, Instant};

use serde_json::json;

use super::{ANVIL, BUCKET, NOTHING, hits_among, product, read_products, send_at_once};
use crate::support::{Config, Connection, Database, Request, inline, wait_until};

/// A burst that is not renewed within any test.
fn burst(requests: usize) -> toml::Value {
    inline(&format!("{{ per_second = 0.001, burst = {requests} }}"))
}

on_sqlite!(
    fn reads_of_every_kind_and_writes_draw_on_one_allowance(db: &Database) {
        let levee = Config::shop(db).set("http.rate_limit", burst(5)).serve();
        levee.get(ANVIL).was_a_miss();
        levee.get(ANVIL).was_a_hit();
        levee.get(NOTHING).is_error(404);
        levee.get("/v1/products/anvil").is_error(400);
        levee.patch("/v1/categories/1", json!({"name": "hardware"})).has_status(200);

        for path in [ANVIL, BUCKET, NOTHING, "/v1/products/anvil", "/v1/unknown/1"] {
            levee.get(path).is_error(429).has_code("rate_limited");
        }
        let refusal = levee.delete(ANVIL);

        let wait: u32 = refusal.is_error(429).header("retry-after").parse().unwrap();
        assert!((900..=1000).contains(&wait), "{refusal}");
        assert_eq!(db.count("products"), 3);
        for path in ["/healthz", "/readyz", "/metrics", "/admin/jobs"] {
            levee.get(path).has_status(200);
        }
    }

    fn a_crowd_gets_exactly_its_burst(db: &Database) {
        let levee = Config::shop(db).set("http.rate_limit", burst(10)).serve();

        let statuses = levee.statuses_of(vec![product(1); 40]);

        assert_eq!(statuses, [&[200; 10][..], &[429; 30]].concat());
        let limited = r#"levee_requests_total{resource="products",outcome="limited"}"#;
        assert_eq!(levee.metric(limited), 30.0);
    }

    fn a_resources_own_limit_stands_in_for_the_general_one(db: &Database) {
        let levee = Config::shop(db)
            .set("http.rate_limit", burst(1))
            .set("resources.products.rate_limit", burst(3))
            .serve();

        assert_eq!(levee.statuses_of(vec![product(1); 4]), [200, 200, 200, 429]);

        levee.get("/v1/%70roducts/1").is_error(429);
        levee.delete(ANVIL).is_error(429);
        assert_eq!(levee.statuses_of(vec![Request::get("/v1/categories/1"); 2]), [200, 429]);
    }

    #[cfg(target_os = "linux")]
    fn each_address_has_its_own_allowance_whatever_its_headers_say(db: &Database) {
        let levee = Config::shop(db).set("http.rate_limit", burst(1)).serve();
        levee.get(ANVIL).has_status(200);

        levee.send(product(1).header("X-Forwarded-For", "127.0.0.3")).is_error(429);

        let mut other = Connection::open_as_another_client(levee.address);
        other.send(&product(1)).has_status(200);
        other.send(&product(1)).is_error(429);
    }

    fn a_client_that_keeps_trying_is_served_again(db: &Database) {
        let levee = Config::shop(db).set("http.rate_limit", inline("{ per_second = 3 }")).serve();

        wait_until("the client is refused", || levee.get(ANVIL).status == 429);

        wait_until("it is served again", || levee.get(ANVIL).status == 200);
    }
);

on_both!(
    fn queries_are_never_sent_faster_than_max_queries_per_second(db: &Database) {
        db.add_products_up_to(11);
        let levee = Config::shop(db).set("database.max_queries_per_second", 20).serve();
        let start = Instant::now();

        assert_eq!(hits_among(&levee, 1..=11), 0);

        assert!(start.elapsed() >= Duration::from_millis(490));
    }

    fn a_miss_waits_for_query_timeout_at_most_however_many_batches_are_ahead(db: &Database) {
        let levee = Config::shop(db)
            .set("cache.bloom", false)
            .set("database.max_queries_per_second", 0.5)
            .set("database.query_timeout", "3s")
            .serve();
        levee.get(ANVIL).has_status(200);

        // The first thousand keys have their turn in two seconds, and the rest would in four.
        let list = |first: usize| {
            let ids = Vec::from_iter((first..first + 600).map(|id| id.to_string()));
            Request::get(&format!("/v1/products?id=in.({})", ids.join(",")))
        };
        let reads = send_at_once(&levee, [1000, 2000].map(list));

        assert!(reads.iter().any(|read| read.status == 503));
    }

    fn what_would_wait_too_long_for_its_query_is_refused_and_hits_are_not(db: &Database) {
        let levee = Config::shop(db)
            .set("cache.bloom", false)
            .set("database.max_queries_per_second", 0.001)
            .serve();
        levee.get(ANVIL).has_status(200);

        for read in read_products(&levee, [2; 10]) {
            read.is_error(503).has_code("overloaded");
        }
        levee.delete(BUCKET).is_error(503);

        levee.get(ANVIL).was_a_hit();
        assert_eq!((levee.loads(), db.count("products")), (1, 3));
        assert_eq!(levee.metric(r#"levee_pool_refusals_total{reason="overloaded"}"#), 11.0);
        assert_eq!(levee.metric("levee_breaker_openings_total"), 0.0);
    }
);

on_postgres!(
    fn clients_of_a_locked_table_do_not_starve_those_of_another(db: &Database) {
        db.add_products_up_to(20);
        let levee = Config::shop(db)
            .set("database.max_connections", 5)
            .set("database.query_timeout", "6s")
            .serve();
        levee.wait_for_filter("products");
        let _holder = db.begin("lock table products");
        let mut blocked = Vec::new();

        for id in 1..=20 {
            let write = Request::new("DELETE", &format!("/v1/products/{id}"));
            blocked.push(levee.begin(&if id % 2 == 0 { product(id) } else { write }));
            db.wait_for_lock_waiters(id.min(3));
        }

        levee.get("/v1/categories/1").has("name", "tools");
        levee.patch("/v1/categories/1", json!({"name": "hardware"})).has_status(200);
        blocked[19].receive().is_error(503).has_code("overloaded");
    }
);
