//! Lists have the defences that rows have, and take neither their memory nor their connections.

use std::thread;
use std::time::Duration;

use super::{articles, path, request};
use crate::support::{Config, Database, Proxy, Request, wait_until};

const SHELF: &str = "shelf=eq.2";
const SELL_OUT: &str = "delete from articles where id = 3";

on_both!(
    fn an_expired_list_is_served_while_it_is_loaded_again(db: &Database) {
        let levee = articles(db).without_polling().set("cache.ttl", "200ms").serve();
        levee.cache(&path(SHELF));
        db.execute(SELL_OUT);
        thread::sleep(Duration::from_millis(250));

        levee.list(SHELF).came_from("refreshing").has_ids(&[3, 4]);
        levee.read_until(&path(SHELF), |it| it.ids() == [4]).has_ids(&[4]);
    }

    fn under_mutex_expiry_it_is_waited_for(db: &Database) {
        let config = articles(db).without_polling().set("cache.expiry", "mutex");
        let levee = config.set("cache.ttl", "200ms").serve();
        levee.cache(&path(SHELF));
        db.execute(SELL_OUT);
        thread::sleep(Duration::from_millis(250));

        levee.list(SHELF).was_a_miss().has_ids(&[4]);
    }

    fn a_strong_read_comes_from_the_cache_and_misses_no_commit(db: &Database) {
        let levee = articles(db).without_polling().serve();
        levee.cache(&path(SHELF));
        levee.send(Request::strong(&path(SHELF))).was_a_hit();

        db.execute(SELL_OUT);
        levee.list(SHELF).has_ids(&[3, 4]);
        levee.send(Request::strong(&path(SHELF))).has_ids(&[4]);
    }

    fn with_the_cache_off_every_list_is_a_query(db: &Database) {
        let levee = articles(db).set("cache.enabled", false).serve();
        for query in [SHELF, SHELF, "id=in.(3,4)"] {
            levee.list(query).was_a_miss().has_ids(&[3, 4]);
        }
        assert_eq!(levee.list_loads(), 3);
    }
);

on_sqlite!(
    fn a_flood_of_distinct_lists_leaves_hot_rows_and_hot_lists_cached(db: &Database) {
        db.add_products_up_to(400);
        db.execute(&format!("update products set name = '{}'", "x".repeat(2000)));
        let levee = Config::shop(db).set("cache.memory", "1mb").serve();
        let mut connection = levee.connect();
        let mut get = |path: String| connection.send(&Request::get(&path));
        let rows = || (1..=350).map(|id| format!("/v1/products/{id}"));
        let hot_list = || "/v1/products?limit=1".to_owned();
        rows().chain([(); 5].map(|()| hot_list())).for_each(|path| _ = get(path).has_status(200));

        for stock in 0..400 {
            get(format!("/v1/products?limit=2&stock=neq.{stock}")).was_a_miss();
            get(hot_list()).was_a_hit();
        }

        rows().for_each(|path| _ = get(path).was_a_hit());
        assert!(levee.metric("levee_cache_answer_evictions_total") > 300.0);
        let memory = |kind| levee.metric(&format!("levee_cache_memory_bytes{{kind=\"{kind}\"}}"));
        assert!(
            memory("rows") + memory("answers") <= levee.metric("levee_cache_memory_limit_bytes")
        );
    }
);

on_postgres!(
    fn slow_lists_leave_connections_for_rows_and_for_other_tables_lists(db: &Database) {
        let levee = articles(db).serve();
        levee.wait_for_filter("articles");
        levee.wait_for_filter("articles.sku");
        let lock = db.begin("lock articles");
        let flood =
            Vec::from_iter((0..40).map(|it| levee.begin(&request(&format!("price=gt.{it}")))));
        levee.wait_for_metric("levee_pool_queue_length", 36.0);

        levee.get("/v1/categories/1").has_status(200);
        levee.get("/v1/categories?name=like.t*").has_ids(&[1, 2]);
        drop(lock);
        flood.into_iter().for_each(|mut client| _ = client.receive().has_status(200));
    }

    fn in_an_outage_a_list_is_served_stale_unless_it_is_known_to_have_changed(db: &Database) {
        let proxy = Proxy::to(db);
        let levee = articles(db).through(&proxy).short_staleness().serve();
        levee.cache_vouched(&path("shelf=eq.1"));
        levee.cache_vouched(&path(SHELF));
        levee.delete("/v1/articles/3").has_status(204);

        proxy.go_down();
        wait_until("the list is stale", || levee.list("shelf=eq.1").is_from("stale"));
        assert!(levee.list("shelf=eq.1").has_ids(&[1, 2, 6]).headers.contains_key("age"));
        levee.send(Request::strong(&path("shelf=eq.1"))).is_error(503);
        levee.list(SHELF).is_error(503);
    }
);
