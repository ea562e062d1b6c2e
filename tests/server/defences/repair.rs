//! Putting the cache right: after an import, on request, and on a schedule.
//!
//! To a node that does not poll, every outside change is one that the log never saw.

use serde_json::json;

use super::{ADD_ROPE, ANVIL, BUCKET, KITE, NOTHING, ROPE, hits_among, read_products};
use crate::support::{Config, Database, LOAD, Levee, Proxy, Request, inline, wait_until};

const JOBS_DONE: &str = r#"levee_jobs_total{state="done"}"#;

/// Makes a cached row, a deleted row, a cached absence and the filter all wrong.
fn outdate_everything(db: &Database, levee: &Levee) {
    levee.wait_for_filter("products");
    levee.delete(KITE).has_status(204);
    read_products(levee, 1..=3);
    db.execute(&format!(
        "begin;
         update products set stock = 11 where id = 1;
         delete from products where id = 2;
         insert into products (id, name) values (3, 'kite');
         {ADD_ROPE}; commit"
    ));
}

#[track_caller]
fn assert_repaired(levee: &Levee) {
    wait_until("a filter is in use", || levee.get(NOTHING).is_from("bloom"));
    levee.get(ANVIL).has("stock", 11);
    levee.get(BUCKET).is_error(404);
    levee.get(KITE).has("name", "kite");
    levee.get(ROPE).has("name", "rope");
}

fn assert_repaired_on_schedule(db: &Database, config: Config, schedule: &str) {
    let levee = config.without_polling().set("resources.products.refresh", schedule).serve();
    outdate_everything(db, &levee);

    // One may have been under way.
    let done = levee.metric(JOBS_DONE);
    wait_until("a whole refresh has run", || levee.metric(JOBS_DONE) >= done + 2.0);

    assert_repaired(&levee);
}

on_both!(
    fn after_an_import_the_hot_rows_are_loaded_again_unasked(db: &Database) {
        db.add_products_up_to(12_000);
        let levee = Config::shop(db).serve();
        read_products(&levee, 1..=20);

        db.execute("update products set stock = 77");

        levee.wait_for_metric(r#"levee_cache_reloaded_rows_total{resource="products"}"#, 20.0);
        for read in read_products(&levee, 1..=20) {
            read.has("stock", 77).was_a_hit();
        }
        assert_eq!(hits_among(&levee, [21]), 0);
    }

    fn invalidating_a_resource_repairs_rows_absences_and_the_filter(db: &Database) {
        let levee = Config::shop(db).without_polling().serve();
        levee.cache("/v1/categories/1");
        outdate_everything(db, &levee);
        levee.get(ANVIL).has("stock", 10);
        levee.get(KITE).came_from("null");
        levee.get(ROPE).came_from("bloom");

        levee.invalidate(json!({"resource": "products"}));

        assert_repaired(&levee);
        levee.get("/v1/categories/1").was_a_hit();
    }

    fn invalidating_keys_repairs_those_and_leaves_the_rest(db: &Database) {
        let levee = Config::shop(db).without_polling().serve();
        outdate_everything(db, &levee);

        levee.invalidate(json!({"resource": "products", "keys": [1, "3", 7]}));

        levee.get(BUCKET).was_a_hit();
        levee.invalidate(json!({"resource": "products", "keys": [2]}));
        assert_repaired(&levee);
    }

    fn invalidating_a_key_reaches_its_other_spellings(db: &Database) {
        db.execute(&format!(
            "create table codes (code {} primary key, version integer);
             insert into codes values ('1', 1)",
            db.pick("interval", "text collate rtrim")
        ));
        let levee = Config::new(db, &["codes"]).without_polling().serve();
        levee.cache("/v1/codes/1%20");
        db.execute("update codes set version = 2");

        levee.invalidate(json!({"resource": "codes", "keys": ["1"]}));

        levee.get("/v1/codes/1%20").has("version", 2);
    }

    fn a_refresh_at_an_interval_repairs_rows_absences_and_the_filter(db: &Database) {
        assert_repaired_on_schedule(db, Config::shop(db), "700ms");
    }
);

on_sqlite!(
    fn a_refresh_by_cron_also_repairs_the_rows_that_it_does_not_warm(db: &Database) {
        let first = inline("{ order = 'stock.desc', limit = 1 }");
        let config = Config::shop(db).set("resources.products.warm", first);

        assert_repaired_on_schedule(db, config, "* * * * * *");
    }

    fn a_refresh_leaves_the_rows_cached_and_the_filter_in_use(db: &Database) {
        let levee = Config::shop(db).set("resources.products.refresh", "50ms").serve();
        levee.wait_for_filter("products");
        wait_until("a refresh has run", || levee.metric(JOBS_DONE) >= 1.0);

        wait_until("several more have", || {
            assert_eq!(hits_among(&levee, 1..=3), 3);
            assert_eq!(levee.metric_of("products", "levee_bloom_ready"), 1.0);
            levee.metric(JOBS_DONE) >= 6.0
        });
    }
);

on_postgres!(
    fn a_load_is_overtaken_by_a_manual_flush(db: &Database) {
        let proxy = Proxy::to(db);
        let levee = Config::shop(db).through(&proxy).without_polling().serve();

        for (path, keys) in [(ANVIL, json!([1])), (BUCKET, json!(null))] {
            let mut early = proxy.hold_reply_to(LOAD, || levee.begin(&Request::get(path)));
            db.execute("update products set stock = stock + 1");
            levee.invalidate(json!({"resource": "products", "keys": keys}));
            proxy.release();

            let old = early.receive().json()["stock"].as_i64().unwrap();
            levee.get(path).has("stock", old + 1);
        }
    }
);
