//! The row cache over RESP.

use serde_json::{Value, json};

use crate::common::resp::{Client, Command};
use crate::support::{Config, Database, Levee, Proxy, wait_until};

fn serve(config: Config) -> (Levee, Client) {
    let mut levee = config.set("resp.listen", "127.0.0.1:0").serve();
    let mut client = levee.connect_resp();
    client.run("SELECT 16").is_ok();
    (levee, client)
}

fn stock(client: &mut Client, key: &str) -> Value {
    serde_json::from_slice::<Value>(client.run(["GET", key]).bytes()).unwrap()["stock"].clone()
}

fn cached_keys(client: &mut Client, options: &str) -> Vec<String> {
    let (mut cursor, mut keys) = ("0".to_owned(), Vec::new());
    loop {
        let page = client.run(format!("SCAN {cursor} {options}"));
        keys.extend(page[1].texts().into_iter().map(String::from));
        cursor = page[0].text().into();
        if cursor == "0" {
            keys.sort();
            return keys;
        }
    }
}

on_both!(
    fn get_reads_through_the_cache_that_http_uses_and_sees_every_write(db: &Database) {
        let (levee, mut client) = serve(Config::shop(db));

        let row = client.run("GET products:1");
        assert_eq!(levee.get("/v1/products/1").was_a_hit().body, row.text());

        levee.patch("/v1/products/1", json!({"stock": 11})).has_status(200);
        assert_eq!(stock(&mut client, "products:1"), 11);
        db.execute("update products set stock = 12");
        wait_until("the outside write shows", || stock(&mut client, "products:1") == 12);
        client.run("GET products:99").is("nil");
    }

    fn an_mget_keeps_its_order_and_its_misses_share_queries(db: &Database) {
        db.add_products_up_to(1000);
        let (levee, mut client) = serve(Config::shop(db));
        client.run("GET products:500");
        let keys = (1..=1001).rev().map(|id| format!("products:{id}"));

        let replies = client.pipeline([Command::from("MGET").args(keys), "PING".into()]);

        let (absent, rows) = replies[0].items().split_first().unwrap();
        let ids = rows
            .iter()
            .map(|row| serde_json::from_slice::<Value>(row.bytes()).unwrap()["id"].clone());
        assert!(absent.is_missing() && ids.eq((1..=1000).rev()));
        replies[1].is("+PONG");
        assert!(levee.loads() < 50, "{}", levee.loads());
    }

    fn del_and_flushdb_invalidate_and_flushall_does_not(db: &Database) {
        let (_levee, mut client) = serve(Config::shop(db).without_polling());
        client.run("MGET products:1 products:2");
        db.execute("update products set stock = 0");

        client.pipeline(["SELECT 0", "FLUSHALL", "SELECT 16"]);
        assert_eq!(stock(&mut client, "products:1"), 10);

        client.run("DEL products:1 products:3").is(1);
        assert_eq!([stock(&mut client, "products:1"), stock(&mut client, "products:2")], [0, 20]);

        client.run("FLUSHDB").is_ok();
        assert_eq!(stock(&mut client, "products:2"), 0);
        assert_eq!(db.count("products"), 3);
    }

    fn scan_and_ttl_show_what_is_cached_and_load_nothing(db: &Database) {
        let config =
            Config::shop(db).set("cache.ttl_jitter", 0).set("resources.categories.ttl", "never");
        let (_levee, mut client) = serve(config);
        client.run("MGET products:1 products:2 categories:1 products:99");

        assert!((590..=600).contains(&client.run("TTL products:1").integer()));
        client.run("PTTL categories:1").is(-1);
        client.run("TTL products:3").is(-2);
        assert_eq!(
            cached_keys(&mut client, "COUNT 1"),
            ["categories:1", "products:1", "products:2"]
        );
        assert_eq!(cached_keys(&mut client, "MATCH c*"), ["categories:1"]);
    }

    fn a_key_of_several_columns_may_have_colons_in_any_of_them(db: &Database) {
        db.execute("create table pairs (a text, b text, stock int, primary key (a, b))");
        db.execute("insert into pairs values ('x:1', 'y', 1), ('x', '1:y', 2), ('5%', '%3A', 3)");
        let (_levee, mut client) = serve(Config::new(db, &["pairs"]));
        let keys = ["pairs:5%25:%3A", "pairs:x%3A1:y", "pairs:x:1:y"];

        assert_eq!(keys.map(|key| stock(&mut client, key)), [3, 1, 2]);
        assert_eq!(cached_keys(&mut client, ""), keys);
    }
);

on_sqlite!(
    fn all_else_is_refused_with_the_reason(db: &Database) {
        let (_levee, mut client) = serve(Config::shop(db));

        for command in [
            "SET products:1 x",
            "KEYS *",
            "MULTI",
            "WATCH a",
            "EVAL 'return 1' 0",
            "FLUSHALL",
            "SWAPDB 0 1",
        ] {
            assert!(
                client.run(command).to_string().contains("not allowed in database 16"),
                "{command}"
            );
        }
        client.run("GET nothing:1").is_error("ERR no resource has that name");
        client.run("MGET products:1 products:banana").is_error("ERR key column \"id\" takes");
        client.run("INFO server").text();

        client.run("SELECT 0");
        client.pipeline(["MULTI", "SELECT 16", "GET products:1", "EXEC"])[3].is_error("EXECABORT");
        client.run("EVAL \"return redis.call('select', 16)\" 0").is_error("ERR database 16");
        client.pipeline(["SET key 1", "MOVE key 16"])[1].is_error("ERR DB index is out of range");
        client.pipeline(["CLIENT TRACKING ON", "SELECT 16", "GET products:1"])[2]
            .is_error("ERR CLIENT TRACKING");
    }
);

on_postgres!(
    fn a_row_that_http_serves_stale_is_an_error_here(db: &Database) {
        let proxy = Proxy::to(db);
        let (levee, mut client) = serve(Config::shop(db).through(&proxy).short_staleness());
        levee.cache_vouched("/v1/products/1");

        proxy.go_down();
        levee.get_after_staleness("/v1/products/1").came_from("stale");

        client.run("GET products:1").is_error("TRYAGAIN");
        client.run("MGET products:1 products:2").is_error("TRYAGAIN");
        assert_eq!(client.info("errorstat_TRYAGAIN"), "count=2");
        assert!(client.info("cmdstat_mget").ends_with("failed_calls=1"));
    }
);
