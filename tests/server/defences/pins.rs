//! Pinned rows neither expire nor are evicted, and are loaded again when they change.

use serde_json::json;

use super::{
    ANVIL, BUCKET, EVICTIONS, PINNED_BYTES, SHORT_TTL, SMALL_MEMORY, add_wide_products, hits_among,
    outlive_short_ttl, read_products, serve_again,
};
use crate::support::{Config, Database, LOAD, Levee, Proxy, wait_until};

#[track_caller]
fn set_pin_of_anvil(levee: &Levee, pin: bool) {
    assert_eq!(levee.warm(json!({"resource": "products", "keys": [1], "pin": pin})), (1, 0));
}

/// Rows that are not pinned expire soon.
fn serve_pinned(config: Config) -> Levee {
    let levee = config.set("resources.products.ttl", SHORT_TTL).serve();
    set_pin_of_anvil(&levee, true);
    levee
}

#[track_caller]
fn assert_anvil_is_pinned(levee: &Levee, stock: i32) {
    outlive_short_ttl();
    levee.get(ANVIL).has("stock", stock).was_a_hit();
}

on_both!(
    fn a_pinned_row_does_not_expire_until_it_is_unpinned(db: &Database) {
        let levee = serve_pinned(Config::shop(db));
        // A warm-up that says nothing of pins leaves them be.
        levee.warm(json!({"resource": "products"}));

        assert_anvil_is_pinned(&levee, 10);
        levee.get(BUCKET).came_from("refreshing");

        set_pin_of_anvil(&levee, false);
        outlive_short_ttl();
        levee.get(ANVIL).came_from("refreshing");
        assert_eq!(levee.metric(PINNED_BYTES), 0.0);
    }

    fn a_pin_outlasts_a_change_a_flush_and_a_new_column(db: &Database) {
        let levee = serve_pinned(Config::shop(db));
        let change = |sql: &str| drop(db.execute(sql));
        let events: [&dyn Fn(); 4] = [
            &|| change("update products set stock = 11"),
            &|| levee.invalidate(json!({"resource": "products", "keys": [1]})),
            &|| levee.invalidate(json!({"resource": "products"})),
            &|| change("alter table products add column colour text"),
        ];

        for event in events {
            let loads = levee.loads();
            event();
            wait_until("the row is loaded unasked", || levee.loads() > loads);
            assert_anvil_is_pinned(&levee, 11);
        }
    }

    fn a_pin_waits_for_its_deleted_row_to_come_back(db: &Database) {
        let levee = serve_pinned(Config::shop(db));

        db.execute("delete from products where id = 1");
        levee.shows_gone(ANVIL);
        db.execute("insert into products values (1, 'anvil', 11, 1)");

        levee.shows(ANVIL, "stock", 11);
        assert_anvil_is_pinned(&levee, 11);
    }

    fn a_pin_survives_a_restart_and_a_crash_and_so_does_its_end(db: &Database) {
        drop(serve_pinned(Config::shop(db)));
        db.execute("update products set stock = 11");

        let levee = serve_again(db);
        assert_anvil_is_pinned(&levee, 11);
        levee.stop().succeeded();

        let levee = serve_again(db);
        assert_anvil_is_pinned(&levee, 11);
        set_pin_of_anvil(&levee, false);
        drop(levee);

        assert_eq!(serve_again(db).metric(PINNED_BYTES), 0.0);
    }
);

on_sqlite!(
    fn pinned_rows_are_not_evicted_by_hotter_ones(db: &Database) {
        add_wide_products(db);
        let levee = Config::shop(db).set("cache.memory", SMALL_MEMORY).serve();
        assert_eq!(levee.warm(json!({"resource": "products", "limit": 30, "pin": true})), (30, 0));

        read_products(&levee, (31..=400).flat_map(|id| [id; 3]));

        assert!(levee.metric(EVICTIONS) > 200.0);
        assert_eq!(hits_among(&levee, 1..=30), 30);
    }

    fn pins_take_at_most_half_of_the_memory_even_when_their_rows_grow(db: &Database) {
        add_wide_products(db);
        let levee = Config::shop(db).set("cache.memory", SMALL_MEMORY).serve();
        let half = levee.metric("levee_cache_memory_limit_bytes") / 2.0;

        let (loaded, skipped) = levee.warm(json!({"resource": "products", "pin": true}));

        assert_eq!(loaded + skipped, 400);
        assert!((half * 0.85..=half).contains(&levee.metric(PINNED_BYTES)));
        assert_eq!(hits_among(&levee, 1..=loaded as usize), loaded as usize);
        levee.cache("/v1/products/400");

        let lost_pins = || levee.metric_of("products", "levee_cache_lost_pins_total");
        db.execute("update products set name = name || name where id = 4");
        levee.wait_for_the_log(db);
        levee.cache("/v1/products/4");
        assert_eq!(lost_pins(), 0.0);

        db.execute("update products set name = name || name, stock = 1");
        levee.wait_for_the_log(db);
        for read in read_products(&levee, 1..=loaded as usize) {
            read.has("stock", 1);
        }
        assert!(levee.metric(PINNED_BYTES) <= half && lost_pins() > 0.0);
    }

    fn unpinning_a_resource_also_ends_the_pins_of_rows_that_are_gone(db: &Database) {
        let levee = serve_pinned(Config::shop(db));
        levee.delete(ANVIL).has_status(204);

        assert_eq!(levee.warm(json!({"resource": "products", "pin": false})), (0, 0));

        assert_eq!(levee.metric(PINNED_BYTES), 0.0);
        levee.get(ANVIL).is_error(404);
    }

    fn a_pin_does_not_keep_an_unwatched_row_beyond_max_staleness(db: &Database) {
        let levee = Config::shop(db).short_staleness().serve_without_installing();
        set_pin_of_anvil(&levee, true);

        db.execute("update products set stock = 11");

        levee.get_after_staleness(ANVIL).has("stock", 11);
    }
);

on_postgres!(
    fn a_row_that_changes_while_it_is_being_pinned_is_pinned_as_it_now_is(db: &Database) {
        let proxy = Proxy::to(db);
        let levee =
            Config::shop(db).through(&proxy).set("resources.products.ttl", SHORT_TTL).serve();
        let request = json!({"resource": "products", "keys": [1], "pin": true});
        let job = proxy.hold_reply_to(LOAD, || levee.begin_warming(&request));

        db.execute("update products set stock = 11");
        levee.wait_for_the_log(db);
        proxy.release();

        levee.job_ends(&job, "done");
        levee.get(ANVIL).has("stock", 11);
        assert_anvil_is_pinned(&levee, 11);
    }
);
