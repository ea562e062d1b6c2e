//! Warm-up: at start-up, as a job, and by `levee warm`.

use std::net::TcpListener;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{
    ANVIL, BUCKET, KITE, PINNED_BYTES, SMALL_MEMORY, add_wide_products, hits_among, read_products,
};
use crate::support::{Config, Database, LOAD, Levee, Program, Proxy, inline, wait_until};

const LINES: &str = "create table lines (cart text, line integer, primary key (cart, line));
                     insert into lines values ('a/b', 1), ('a/b', 2)";

fn all_products() -> Value {
    json!({"resource": "products"})
}

fn warm_command(db: &Database, levee: &Levee, arguments: &[&str]) -> Program {
    let command = db.levee(&[&["warm"], arguments].concat());
    command.env("LEVEE_HTTP__LISTEN", &levee.address.to_string())
}

/// Serves enough products for a warm-up to take several queries, with one connection for them.
fn serve_many(db: &Database) -> (Proxy, Levee) {
    db.add_products_up_to(500);
    let proxy = Proxy::to(db);
    let levee = Config::shop(db).through(&proxy).set("database.max_connections", 5).serve();
    (proxy, levee)
}

on_both!(
    fn a_warm_up_at_start_takes_the_first_rows_in_its_order(db: &Database) {
        let first = inline("{ order = 'stock.desc', limit = 2 }");

        let levee = Config::shop(db).set("resources.products.warm", first).serve();

        assert_eq!(hits_among(&levee, [2, 3]), 2);
        levee.get(ANVIL).was_a_miss();
        levee.get("/v1/categories/1").was_a_miss();
    }

    fn a_job_loads_a_whole_table_in_few_queries(db: &Database) {
        db.add_products_up_to(5100);
        let levee = Config::shop(db).serve();

        let path = levee.begin_warming(&all_products());

        let job = levee.job_ends(&path, "done");
        let expected = json!({
            "id": 1, "resource": "products", "state": "done",
            "loaded": 5100, "skipped": 0, "total": 5100, "error": null,
        });
        assert_eq!((path.as_str(), &job), ("/admin/jobs/1", &expected));
        levee.get("/admin/jobs").has_row(200, json!([job]));
        assert_eq!(hits_among(&levee, [1, 5000, 5001, 5100]), 4);
        assert!(levee.loads() < 510);
    }

    fn a_job_sorts_by_several_columns_with_nulls_last(db: &Database) {
        db.execute("insert into products (id, name) values (4, 'rope')");
        let levee = Config::shop(db).serve();
        let order = "category_id.desc,stock.asc";

        assert_eq!(levee.warm(json!({"resource": "products", "order": order, "limit": 2})), (2, 0));

        assert_eq!((hits_among(&levee, [3, 1]), hits_among(&levee, [2, 4])), (2, 0));
    }

    fn a_job_cannot_sort_by_a_hidden_column(db: &Database) {
        let levee = Config::shop(db).set("resources.products.columns", vec!["id"]).serve();

        let request = json!({"resource": "products", "order": "stock.desc", "limit": 1});

        levee.post("/admin/warm", request).is_error(400).has_code("unknown_column");
    }

    fn a_job_takes_keys_in_any_spelling_and_skips_those_without_a_row(db: &Database) {
        db.execute(LINES);
        let levee = Config::new(db, &["products", "lines"]).serve();

        let products = levee.warm(json!({"resource": "products", "keys": [1, "01", [3], 99]}));
        let lines = levee.warm(json!({"resource": "lines", "keys": [["a/b", 2]]}));
        let none = levee.warm(json!({"resource": "products", "keys": []}));

        assert_eq!([products, lines, none], [(2, 1), (1, 0), (0, 0)]);
        assert_eq!((hits_among(&levee, [1, 3]), hits_among(&levee, [2])), (2, 0));
        levee.get("/v1/lines/a%2Fb/2").was_a_hit();
        levee.get("/v1/lines/a%2Fb/1").was_a_miss();
    }
);

on_sqlite!(
    fn a_job_displaces_cold_rows_but_neither_hot_ones_nor_its_own(db: &Database) {
        add_wide_products(db);
        let levee = Config::shop(db).set("cache.memory", SMALL_MEMORY).serve();
        read_products(&levee, 301..=380);
        read_products(&levee, (391..=400).flat_map(|id| [id; 8]));

        let (loaded, skipped) = levee.warm(json!({"resource": "products", "limit": 300}));

        assert!(loaded > 60 && loaded + skipped == 300 && skipped > 100, "{loaded}, {skipped}");
        assert_eq!(hits_among(&levee, 391..=400), 10);
        assert_eq!(hits_among(&levee, 1..=loaded as usize), loaded as usize);
    }

    fn the_command_warms_pins_and_reports(db: &Database) {
        db.execute(LINES);
        let levee = Config::new(db, &["products", "lines"]).serve();
        let warm = |arguments: &[&str]| warm_command(db, &levee, arguments).run();

        warm(&["products", "--order", "stock.desc", "--limit", "1"]).succeeded();
        levee.get(KITE).was_a_hit();
        levee.get(BUCKET).was_a_miss();

        warm(&["lines", "--pin", "--key", "a%2Fb/1", "a%2Fb/2", "c/1"])
            .succeeded()
            .says("lines: 2 rows loaded, 1 skipped");
        assert!(levee.metric(PINNED_BYTES) > 0.0);
        warm(&["lines", "--unpin"]).succeeded();
        assert_eq!(levee.metric(PINNED_BYTES), 0.0);

        warm(&["prodcuts"]).failed().says("prodcuts");
        warm(&["products", "--key", "anvil"]).failed().says("id");
    }

    fn the_command_says_when_no_node_answers(db: &Database) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        Config::shop(db).set("http.listen", address.as_str()).write();
        let mut command = db.levee(&["warm", "products"]).spawn();

        drop(listener.accept().unwrap());

        command.wait().failed().says(&address).says("levee serve");
    }
);

on_postgres!(
    fn a_node_serves_but_is_not_ready_until_it_is_warm(db: &Database) {
        let proxy = Proxy::to(db);
        Config::shop(db).through(&proxy).set("resources.products.warm", "all").install();

        let levee = proxy.hold_reply_to(LOAD, || Levee::start_unready(db.levee(&["serve"])));

        levee.get("/readyz").is_error(503).has_code("warming");
        levee.get("/healthz").has_status(200);
        levee.get("/v1/categories/1").has_status(200);
        proxy.release();
        levee.wait_until_ready();
        assert_eq!(hits_among(&levee, 1..=3), 3);
    }

    fn an_identical_warm_up_joins_the_one_that_runs(db: &Database) {
        let (proxy, levee) = serve_many(db);
        let first = proxy.hold_reply_to(LOAD, || levee.begin_warming(&all_products()));

        assert_eq!(levee.begin_warming(&all_products()), first);
        assert_ne!(levee.begin_warming(&json!({"resource": "products", "limit": 1})), first);

        proxy.release();
        assert_eq!(levee.job_ends(&first, "done")["loaded"], 500);
        assert_ne!(levee.begin_warming(&all_products()), first);
    }

    fn a_job_shows_its_progress_and_keeps_it_when_cancelled(db: &Database) {
        let (proxy, levee) = serve_many(db);
        let job = proxy.hold_reply_to(LOAD, || levee.begin_warming(&all_products()));
        levee.get(&job).has("state", "running").has("loaded", 0).has("total", 500);
        assert_eq!(levee.metric("levee_jobs_running"), 1.0);

        proxy.hold_reply_to(LOAD, || ());
        wait_until("the first rows are counted", || levee.get(&job).json()["loaded"] != 0);
        let loaded = levee.get(&job).has("state", "running").json()["loaded"].clone();
        levee.delete(&job).has("state", "cancelled").has("loaded", loaded);
        proxy.release();

        levee.wait_for_metric("levee_pool_busy_connections", 0.0);
        levee.get(ANVIL).was_a_hit();
        levee.get("/v1/products/500").was_a_miss();
        levee.delete(&job).has("state", "cancelled");
    }

    fn a_row_that_changes_during_a_warm_up_is_not_stored_as_it_was(db: &Database) {
        let (proxy, levee) = serve_many(db);
        let job = proxy.hold_reply_to(LOAD, || levee.begin_warming(&all_products()));

        db.execute(
            "update products set stock = 11 where id = 1; delete from products where id = 2",
        );
        levee.wait_for_the_log(db);
        proxy.release();

        levee.job_ends(&job, "done");
        levee.get(ANVIL).has("stock", 11);
        levee.get(BUCKET).is_error(404);
    }

    fn a_job_fails_with_its_database_and_the_command_says_so(db: &Database) {
        let (proxy, levee) = serve_many(db);
        let mut command =
            proxy.hold_reply_to(LOAD, || warm_command(db, &levee, &["products"]).spawn());

        proxy.go_down();

        command.wait().failed().says("the warm-up failed");
        assert!(levee.job_ends("/admin/jobs/1", "failed")["error"].is_string());
    }

    fn interrupting_the_command_cancels_its_job(db: &Database) {
        let (proxy, levee) = serve_many(db);
        let mut command =
            proxy.hold_reply_to(LOAD, || warm_command(db, &levee, &["products"]).spawn());

        command.signal(Signal::INT);

        command.wait().failed().says("cancelled");
        levee.get("/admin/jobs/1").has("state", "cancelled");
    }

    fn warm_ups_are_bounded_in_number_and_leave_connections_to_clients(db: &Database) {
        let levee = Config::shop(db).set("cache.bloom", false).serve();
        let _holder = db.begin("lock table products");

        for id in 1..=64 {
            levee.begin_warming(&json!({"resource": "products", "keys": [id]}));
        }

        levee.post("/admin/warm", all_products()).is_error(503).has_code("too_many_jobs");
        db.wait_for_lock_waiters(2);
        assert_eq!(levee.metric("levee_pool_busy_connections"), 2.0);
        levee.get("/v1/categories/1").has_status(200).was_a_miss();
    }
);
