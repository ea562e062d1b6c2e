//! A strong read reflects every change that was committed before it arrived.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::{ADD_ROPE, ANVIL, KITE, NOTHING, ROPE, product, send_at_once};
use crate::support::{Config, Database, LOAD, Levee, Proxy, Request, wait_until};

const KEYS: usize = 24;

/// Changes rows at random and holds strong reads against a model, while others read at will.
fn follow_a_model(db: &Database, levee: &Levee, seed: u64) {
    let (mut random, mut writer) = (StdRng::seed_from_u64(seed), db.session());
    writer.execute(db.pick("", "pragma synchronous = off"));
    let mut stock_by_id = HashMap::from([(1, 10), (2, 20), (3, 30)]);
    let mut reader = levee.connect();
    for step in 0..300 {
        let [id, other] = [(); 2].map(|()| random.random_range(1..=KEYS));
        match random.random_range(0..100) {
            0..45 => {
                writer.execute(&format!(
                    "insert into products (id, name, stock) values ({id}, '', {step})
                     on conflict (id) do update set stock = {step}"
                ));
                stock_by_id.insert(id, step);
            }
            45..65 => {
                writer.execute(&format!("delete from products where id = {id}"));
                stock_by_id.remove(&id);
            }
            65..80 if !stock_by_id.contains_key(&other) => {
                writer.execute(&format!("update products set id = {other} where id = {id}"));
                stock_by_id.remove(&id).map(|stock| stock_by_id.insert(other, stock));
            }
            80..82 => {
                writer.execute(db.pick("truncate products", "delete from products"));
                stock_by_id.clear();
            }
            82..84 => levee.invalidate(json!({"resource": "products"})),
            84..90 => {
                levee.begin_warming(&json!({"resource": "products", "pin": step % 2 == 0}));
            }
            _ => {}
        }
        for id in [id, other] {
            let read = reader.send(&Request::strong(&format!("/v1/products/{id}")));
            let expected = stock_by_id.get(&id).copied();
            assert_eq!(
                (read.status, read.json()["stock"].as_u64()),
                (expected.map_or(404, |_| 200), expected),
                "seed {seed}, step {step}, product {id}: {read}"
            );
        }
    }
}

fn follow_a_model_in_a_crowd(db: &Database, config: Config, seed: u64) {
    let (levee, is_over) = (config.serve(), AtomicBool::new(false));
    thread::scope(|scope| {
        let _end = scopeguard::guard((), |()| is_over.store(true, Relaxed));
        scope.spawn(|| {
            let mut connection = levee.connect();
            for id in (1..=KEYS).cycle().take_while(|_| !is_over.load(Relaxed)) {
                let read = connection.send(&product(id));
                assert!(matches!(read.status, 200 | 404), "{read}");
            }
        });
        follow_a_model(db, &levee, seed);
    });
}

on_both!(
    fn a_strong_read_sees_past_a_cached_row_an_absence_and_the_filter(db: &Database) {
        let levee = Config::shop(db).without_polling().serve();
        levee.wait_for_filter("products");
        levee.cache(ANVIL);
        levee.delete(KITE).has_status(204);
        levee.send(Request::strong(KITE)).is_error(404);

        for (path, sql, id) in [
            (ANVIL, "update products set stock = 0 where id = 1", 1),
            (KITE, "insert into products (id, name) values (3, 'kite')", 3),
            (ROPE, ADD_ROPE, 7),
        ] {
            db.execute(sql);
            levee.send(Request::strong(path)).has("id", id).has("stock", 0);
        }
    }

    fn a_strong_read_of_what_has_not_changed_comes_from_the_cache(db: &Database) {
        let levee = Config::shop(db).without_polling().serve();
        levee.cache(ANVIL);

        wait_until("it is a hit", || levee.send(Request::strong(ANVIL)).is_hit());
        wait_until("it is denied", || levee.send(Request::strong(NOTHING)).is_from("bloom"));
    }

    fn every_read_of_a_strong_resource_is_strong(db: &Database) {
        let config = Config::shop(db).set("resources.products.consistency", "strong");
        let levee = config.without_polling().serve();

        for stock in 11..15 {
            levee.cache(ANVIL);
            db.execute(&format!("update products set stock = {stock}"));
            levee.get(ANVIL).has("stock", stock);
        }
    }

    fn a_strong_read_of_an_unwatched_row_goes_to_the_database(db: &Database) {
        let levee = Config::shop(db).serve_without_installing();
        levee.cache(ANVIL);

        db.execute("update products set stock = 11");

        levee.send(Request::strong(ANVIL)).has("stock", 11).was_a_miss();
    }

    fn a_strong_read_sees_rows_that_only_the_catalog_shows(db: &Database) {
        let levee = Config::shop(db).without_polling().serve();
        levee.cache(ANVIL);

        db.execute(
            "create table copy (id integer primary key, name text, stock integer, category_id integer);
             insert into copy select id, name, 11, category_id from products;
             alter table products rename to old;
             alter table copy rename to products",
        );

        levee.send(Request::strong(ANVIL)).has("stock", 11);
    }

    fn a_strong_read_shows_a_column_that_was_just_added(db: &Database) {
        let levee = Config::shop(db).without_polling().serve();
        levee.cache(ANVIL);

        db.execute("alter table products add column colour text default 'black'");

        levee.send(Request::strong(ANVIL)).has("colour", "black");
    }

    fn strong_readers_share_their_looks_at_the_log(db: &Database) {
        let levee = Config::shop(db).without_polling().serve();
        levee.cache(ANVIL);

        let reads = send_at_once(&levee, vec![Request::strong(ANVIL); 100]);

        assert!(reads.iter().all(|read| read.status == 200));
        let polls = levee.metric(r#"levee_database_queries_total{kind="poll"}"#) as usize;
        assert!(polls + levee.loads() < 100, "{polls} polls");
    }

    fn strong_reads_follow_random_outside_writes(db: &Database) {
        follow_a_model_in_a_crowd(db, Config::shop(db).without_polling(), 1);
    }

    fn strong_reads_follow_random_outside_writes_among_refreshes(db: &Database) {
        let config = Config::shop(db).set("cache.on_change", "reload").set("cache.ttl", "20ms");
        follow_a_model_in_a_crowd(db, config, 2);
    }
);

on_postgres!(
    fn a_strong_read_does_not_join_a_load_from_before_a_change(db: &Database) {
        let proxy = Proxy::to(db);
        let levee = Config::shop(db).through(&proxy).without_polling().serve();
        let mut early = proxy.hold_reply_to(LOAD, || levee.begin(&product(1)));

        db.execute("update products set stock = 11");

        levee.send(Request::strong(ANVIL)).has("stock", 11);
        proxy.release();
        early.receive().has("stock", 10);
        levee.get(ANVIL).has("stock", 11);
    }
);
