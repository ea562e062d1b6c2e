//! The null cache: an absent key is asked for once, until it is inserted or its time is up.

use serde_json::json;

use super::{
    ADD_ROPE, ANVIL, EVICTIONS, ROPE, SHORT_TTL, hits_among, outlive_short_ttl, read_products,
};
use crate::support::{Config, Database, LOAD, Levee, Proxy, Request, wait_until};

fn unfiltered(db: &Database) -> Config<'_> {
    Config::shop(db).set("cache.bloom", false).set("cache.null_ttl", "1h")
}

#[track_caller]
fn remember_that_rope_is_absent(levee: &Levee) {
    levee.get(ROPE).is_error(404).was_a_miss();
    levee.get(ROPE).is_error(404).has_code("row_not_found").came_from("null");
}

on_both!(
    fn an_outside_insert_clears_its_own_absence_and_no_other(db: &Database) {
        let levee = unfiltered(db).serve();
        remember_that_rope_is_absent(&levee);
        levee.get("/v1/products/8").was_a_miss();
        levee.get("/v1/categories/7").was_a_miss();

        db.execute(ADD_ROPE);

        levee.shows(ROPE, "name", "rope");
        levee.get("/v1/products/8").came_from("null");
        levee.get("/v1/categories/7").came_from("null");
        assert_eq!(levee.loads(), 4);
    }

    fn an_insert_through_levee_clears_the_absence_at_once(db: &Database) {
        let levee = unfiltered(db).without_polling().serve();
        remember_that_rope_is_absent(&levee);

        levee.put(ROPE, json!({"name": "rope"})).has_status(201);

        levee.get(ROPE).has("name", "rope");
        levee.delete(ROPE).has_status(204);
        remember_that_rope_is_absent(&levee);
    }

    fn an_import_clears_every_absence(db: &Database) {
        let levee = unfiltered(db).serve();
        remember_that_rope_is_absent(&levee);

        db.add_products_up_to(12_000);

        levee.shows(ROPE, "name", "product 7");
        assert_eq!(levee.wholesale_drops("products"), 1);
    }

    fn an_absence_ends_at_its_resources_null_ttl(db: &Database) {
        let levee =
            unfiltered(db).without_polling().set("resources.products.null_ttl", SHORT_TTL).serve();
        levee.get("/v1/categories/7").is_error(404);
        wait_until("the absence is cached", || levee.get(ROPE).is_from("null"));

        db.execute(ADD_ROPE);
        outlive_short_ttl();

        levee.get(ROPE).has("name", "rope");
        levee.get("/v1/categories/7").came_from("null");
    }
);

on_sqlite!(
    fn a_null_ttl_of_zero_keeps_no_absence(db: &Database) {
        let levee = unfiltered(db).set("cache.null_ttl", "0s").serve();

        for read in read_products(&levee, [7, 7]) {
            read.is_error(404).was_a_miss();
        }
    }

    fn a_flood_of_absent_keys_stays_within_its_bound_and_evicts_no_row(db: &Database) {
        db.add_products_up_to(100);
        let levee = unfiltered(db).set("cache.memory", "128kb").serve();
        read_products(&levee, 1..=100);

        assert!(read_products(&levee, 1000..1600).iter().all(|read| read.status == 404));

        wait_until("the absences fit their share", || {
            (1.0..=8192.0).contains(&levee.metric(r#"levee_cache_memory_bytes{kind="nulls"}"#))
        });
        levee.get("/v1/products/1599").came_from("null");
        levee.get("/v1/products/1000").was_a_miss();
        assert_eq!((hits_among(&levee, 1..=100), levee.metric(EVICTIONS)), (100, 0.0));
    }

    fn an_absence_in_an_unwatched_table_lasts_for_max_staleness_only(db: &Database) {
        let levee = unfiltered(db).short_staleness().serve_without_installing();
        wait_until("the absence is cached", || levee.get(ROPE).is_from("null"));

        db.execute(ADD_ROPE);

        levee.get_after_staleness(ROPE).has("name", "rope");
    }
);

on_postgres!(
    fn a_load_that_found_nothing_is_overtaken_by_an_insert(db: &Database) {
        let proxy = Proxy::to(db);
        let levee = unfiltered(db).through(&proxy).serve();
        let mut early = proxy.hold_reply_to(LOAD, || levee.begin(&Request::get(ROPE)));

        db.execute(ADD_ROPE);
        levee.wait_for_the_log(db);
        proxy.release();

        early.receive().is_error(404);
        levee.get(ROPE).has("name", "rope");
    }

    fn a_load_that_failed_is_not_taken_for_an_absence(db: &Database) {
        let levee = unfiltered(db).set("database.query_timeout", "1s").serve();
        let mut holder = db.begin("lock table products");

        levee.get(ANVIL).is_error(503);

        holder.execute("rollback");
        levee.get(ANVIL).has("name", "anvil");
    }
);
