//! The Bloom filter answers for absent keys, and never denies a row that exists.

use serde_json::json;

use super::{ADD_ROPE, ANVIL, EVICTIONS, NOTHING, ROPE, read_products};
use crate::support::{Config, Database, Levee, Proxy, SCAN, wait_until};

const ADD_TWO: &str = "insert into products (id, name) values (50001, 'rope'), (50002, 'cord')";

/// Only products have a filter, and one that makes no mistake within a test.
fn filtered(db: &Database) -> Config<'_> {
    Config::shop(db)
        .set("resources.categories.bloom", false)
        .set("cache.bloom_false_positives", 1e-9)
}

#[track_caller]
fn serve_filtered(config: Config) -> Levee {
    let levee = config.serve();
    levee.wait_for_filter("products");
    levee.get(NOTHING).is_error(404).came_from("bloom");
    levee
}

/// Asserts that the rows of [`ADD_TWO`] show. The second is first read once a filter is in use,
/// since a cached row would be served whatever the filter said.
#[track_caller]
fn assert_both_pass_the_filter(levee: &Levee) {
    levee.shows("/v1/products/50001", "name", "rope");
    wait_until("a filter is in use", || levee.get(NOTHING).is_from("bloom"));
    levee.get("/v1/products/50002").has("name", "cord").was_a_miss();
}

/// Makes a change after the scan has read the table, and before Levee hears what it found.
fn change_during_the_build(db: &Database, sql: &str) {
    let proxy = Proxy::to(db);
    let levee = proxy.hold_reply_to(SCAN, || filtered(db).through(&proxy).serve());
    levee.get(ANVIL).has_status(200);
    levee.get(NOTHING).is_error(404).was_a_miss();

    db.execute(sql);
    levee.wait_for_the_log(db);
    proxy.release();

    levee.wait_for_filter("products");
    assert_both_pass_the_filter(&levee);
}

#[track_caller]
fn assert_goes_without_a_filter(levee: &Levee) {
    levee.get(NOTHING).is_error(404).was_a_miss();
    levee.get(NOTHING).is_error(404).came_from("null");
    levee.get(ANVIL).has("name", "anvil");
    assert_eq!(levee.metric_of("products", "levee_bloom_ready"), 0.0);
}

on_both!(
    fn absent_keys_cost_no_query_and_no_memory(db: &Database) {
        let levee = serve_filtered(filtered(db));

        for read in read_products(&levee, 4..500) {
            read.is_error(404).came_from("bloom");
        }

        assert_eq!(levee.loads(), 0);
        assert_eq!(levee.metric(r#"levee_cache_entries{kind="nulls"}"#), 0.0);
        assert_eq!(levee.metric(EVICTIONS), 0.0);
    }

    fn an_outside_insert_or_change_of_key_enters_the_filter(db: &Database) {
        let levee = serve_filtered(filtered(db));

        db.execute(&format!("{ADD_TWO}; update products set id = 7 where id = 3"));
        levee.wait_for_the_log(db);

        assert_both_pass_the_filter(&levee);
        levee.get(ROPE).has("name", "kite");
        assert_eq!(levee.metric_of("products", "levee_bloom_builds_total"), 1.0);
    }

    fn a_write_through_levee_enters_the_filter_at_once_with_its_trigger_effects(db: &Database) {
        db.execute(&db.pick(
            format!(
                "create function add_rope() returns trigger language plpgsql
                     as $$ begin {ADD_ROPE}; return null; end $$;
                 create trigger gift after insert on categories execute function add_rope()"
            ),
            format!("create trigger gift after insert on categories begin {ADD_ROPE}; end"),
        ));
        let levee = serve_filtered(filtered(db).without_polling());

        levee.post("/v1/products", json!({"id": 4, "name": "axe"})).has_status(201);
        levee.put("/v1/products/5", json!({"name": "axe"})).has_status(201);
        levee.patch(ANVIL, json!({"id": 6})).has_status(200);
        levee.post("/v1/categories", json!({"id": 3, "name": "gifts"})).has_status(201);

        for read in read_products(&levee, 4..=7) {
            read.has_status(200);
        }
        levee.get(NOTHING).came_from("bloom");
    }

    fn rows_inserted_after_emptying_the_table_pass_the_filter(db: &Database) {
        let levee = serve_filtered(filtered(db));

        db.execute(&format!("{} products; {ADD_TWO}", db.pick("truncate", "delete from")));

        assert_both_pass_the_filter(&levee);
        levee.get(ANVIL).is_error(404);
    }

    fn the_last_rows_of_an_import_pass_the_filter(db: &Database) {
        let levee = serve_filtered(filtered(db));

        db.execute(&format!(
            "begin;
             with recursive ids (id) as (select 4 union all select id + 1 from ids where id < 12000)
             insert into products (id, name) select id, 'imported' from ids;
             {ADD_TWO}; commit"
        ));

        assert_both_pass_the_filter(&levee);
        assert_eq!(levee.wholesale_drops("products"), 1);
    }

    fn rows_inserted_in_a_gap_of_the_log_pass_the_filter(db: &Database) {
        let levee = serve_filtered(filtered(db));

        levee.while_frozen(|| {
            db.execute(ADD_TWO);
            db.execute("update categories set name = 'games' where id = 2");
            db.execute(&format!("delete from {}", db.log_table()));
        });

        assert_both_pass_the_filter(&levee);
    }

    fn a_filter_that_its_table_outgrows_is_built_again(db: &Database) {
        let levee = serve_filtered(filtered(db));

        db.add_products_up_to(900);

        levee.wait_for_metric(r#"levee_bloom_builds_total{resource="products"}"#, 2.0);
        assert!(levee.metric_of("products", "levee_bloom_fill_ratio") < 1.0);
        assert!(read_products(&levee, 1000..1200).iter().all(|read| read.is_from("bloom")));
        assert!(read_products(&levee, 850..=900).iter().all(|read| read.status == 200));
        assert_eq!(levee.wholesale_drops("products"), 0);
    }

    fn after_many_deletes_a_new_filter_denies_the_deleted_keys(db: &Database) {
        db.add_products_up_to(900);
        let levee = serve_filtered(filtered(db));

        db.execute("delete from products where id > 3");

        wait_until("a deleted key is denied", || levee.get(ROPE).is_from("bloom"));
        levee.get(ANVIL).has_status(200);
        assert_eq!(levee.wholesale_drops("products"), 0);
    }

    fn a_table_too_large_for_the_memory_goes_without_and_the_log_says_so(db: &Database) {
        db.add_products_up_to(6000);

        let mut levee = filtered(db).set("cache.memory", "64kb").serve();

        wait_until("the log says so", || levee.process.output().stderr.contains("too large"));
        assert_goes_without_a_filter(&levee);
        assert_eq!(levee.metric(r#"levee_cache_memory_bytes{kind="filters"}"#), 0.0);
    }

    fn an_unwatched_table_has_no_filter(db: &Database) {
        assert_goes_without_a_filter(&filtered(db).serve_without_installing());
    }

    fn the_filter_can_be_turned_off(db: &Database) {
        assert_goes_without_a_filter(&filtered(db).set("resources.products.bloom", false).serve());
    }

    fn a_filter_ends_with_the_watching_of_its_table(db: &Database) {
        let levee = serve_filtered(filtered(db));

        db.levee(&["watch", "remove"]).run().succeeded();
        levee.wait_for_metric(r#"levee_bloom_ready{resource="products"}"#, 0.0);
        db.execute(ADD_ROPE);

        levee.get(ROPE).has("name", "rope");
    }
);

on_postgres!(
    fn rows_inserted_behind_the_scan_pass_the_filter(db: &Database) {
        change_during_the_build(db, ADD_TWO);
    }

    fn a_build_that_a_bulk_write_overtakes_is_thrown_away(db: &Database) {
        change_during_the_build(
            db,
            &format!(
                "insert into products (id, name) select generate_series(4, 2000), ''; {ADD_TWO}"
            ),
        );
    }

    fn rows_that_were_uncommitted_during_the_scan_pass_the_filter(db: &Database) {
        let config = filtered(db).install();
        let mut writer = db.begin(ADD_TWO);
        let levee = config.serve_without_installing();
        levee.wait_for_filter("products");

        writer.execute("commit");

        assert_both_pass_the_filter(&levee);
    }

    fn rows_inserted_while_the_link_was_down_are_never_denied(db: &Database) {
        let proxy = Proxy::to(db);
        let levee = filtered(db).through(&proxy).short_staleness().serve();
        wait_until("a filter is in use", || levee.get(NOTHING).is_from("bloom"));

        proxy.go_down();
        db.execute(ADD_TWO);

        levee.get_after_staleness("/v1/products/50002").is_error(503);
        proxy.lead_new_links_to(db.address());
        wait_until("reads work again", || levee.get(ANVIL).status == 200);
        assert_both_pass_the_filter(&levee);
    }
);
