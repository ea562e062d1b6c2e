//! Reading a row by its key.

use serde_json::json;

use crate::support::{Config, Database, Request};

on_both!(
    fn a_row_is_loaded_once_and_then_served_from_the_cache(db: &Database) {
        let levee = Config::shop(db).serve();
        let anvil = json!({"id": 1, "name": "anvil", "stock": 10, "category_id": 1});

        let first = levee.get("/v1/products/1");
        first.has_row(200, anvil.clone()).was_a_miss();
        assert!(first.header("cache-control").contains("no-cache"));
        levee.get("/v1/products/1").has_row(200, anvil).was_a_hit();
        levee.get("/v1/categories/1").has("name", "tools").was_a_miss();
    }

    fn head_gives_the_headers_of_get_and_no_body(db: &Database) {
        let levee = Config::shop(db).serve();
        let head = Request::new("HEAD", "/v1/products/1");
        // A stray body would be taken for the next response on this connection.
        let mut connection = levee.connect();

        let miss = connection.send(&head);
        let hit = connection.send(&head);
        connection.send(&Request::new("HEAD", "/v1/products/99")).has_status(404);
        let get = connection.send(&Request::get("/v1/products/1"));

        for response in [miss.was_a_miss(), hit.was_a_hit()] {
            response
                .has_status(200)
                .has_header("etag", get.header("etag"))
                .has_header("content-length", &get.body.len().to_string());
        }
    }

    fn a_matching_etag_gives_304_until_the_row_changes(db: &Database) {
        let levee = Config::shop(db).serve();
        let first = levee.get("/v1/products/1");
        let etag = first.header("etag");
        let unless =
            |tags: &str| levee.send(Request::get("/v1/products/1").header("If-None-Match", tags));

        for tags in [etag, &format!("W/{etag}"), &format!("\"other\", {etag}"), "*"] {
            unless(tags).has_status(304).has_header("etag", etag).was_a_hit();
        }
        unless("\"other\"").has("name", "anvil");

        levee.patch("/v1/products/1", json!({"stock": 9})).has_status(200);
        assert_ne!(unless(etag).has("stock", 9).header("etag"), etag);
    }

    fn an_etag_outlives_a_restart(db: &Database) {
        let first = Config::shop(db).serve().get("/v1/products/1");
        let again = Request::get("/v1/products/1").header("If-None-Match", first.header("etag"));

        Config::shop(db).serve().send(again).has_status(304).was_a_miss();
    }

    fn an_absent_row_is_404(db: &Database) {
        let levee = Config::shop(db).serve();

        levee.get("/v1/products/99").is_error(404);
    }

    fn a_composite_key_takes_one_segment_for_each_column(db: &Database) {
        db.execute(
            "create table shelves (aisle text, label text, n integer, primary key (label, aisle));
             insert into shelves values ('c', 'a/b', 1), ('b/c', 'a', 2)",
        );
        let levee = Config::new(db, &["shelves"]).serve();

        levee.cache("/v1/shelves/a%2Fb/c").has("n", 1);
        levee.cache("/v1/shelves/a/b%2Fc").has("n", 2);
        levee.get("/v1/shelves/c/a%2Fb").is_error(404);
        levee.get("/v1/shelves/a").is_error(400);
        levee.get("/v1/shelves/a/b/c").is_error(400);

        db.execute("update shelves set n = 3 where n = 2");
        levee.shows("/v1/shelves/a/b%2Fc", "n", 3);
        levee.get("/v1/shelves/a%2Fb/c").was_a_hit();
    }

    fn a_resource_chooses_its_table_key_and_columns(db: &Database) {
        let levee = Config::new(db, &[])
            .set("resources.by_name.table", "categories")
            .set("resources.by_name.key", vec!["name"])
            .set("resources.by_name.columns", vec!["name"])
            .serve();

        levee.cache("/v1/by_name/toys").has_row(200, json!({"name": "toys"}));
        db.execute("update categories set name = 'games' where id = 2");
        levee.shows_gone("/v1/by_name/toys");
    }

    fn what_the_configuration_does_not_name_is_not_served(db: &Database) {
        let levee = Config::new(db, &["products"]).serve();

        for path in
            ["/v1/categories/1", "/v1/Products/1", "/v1/_levee_change_log/1", "/v2/products/1"]
        {
            levee.get(path).is_error(404);
        }
    }

    fn a_disabled_cache_passes_every_read_to_the_database(db: &Database) {
        let levee = Config::shop(db)
            .without_polling()
            .set("cache.enabled", false)
            .set("resources.categories.enabled", true)
            .serve();

        levee.get("/v1/products/1").has("stock", 10);
        db.execute("update products set stock = 11");
        assert!(!levee.get("/v1/products/1").has("stock", 11).is_hit());
        levee.cache("/v1/categories/1").has("name", "tools");
    }

    fn an_entry_is_loaded_again_after_its_resources_ttl(db: &Database) {
        let levee =
            Config::shop(db).without_polling().set("resources.products.ttl", "500ms").serve();
        levee.cache("/v1/categories/1");
        levee.cache("/v1/products/1");

        db.execute("update products set stock = 11");

        levee.shows("/v1/products/1", "stock", 11);
        levee.get("/v1/categories/1").was_a_hit();
    }

    fn a_table_larger_than_the_cache_is_served_correctly(db: &Database) {
        db.add_products_up_to(600);
        db.execute(&format!("update products set name = '{}'", "x".repeat(5000)));
        let levee = Config::shop(db).set("cache.memory", "1mb").serve();
        let mut connection = levee.connect();
        let mut is_hit = |id: &usize| {
            let response = connection.send(&Request::get(&format!("/v1/products/{id}")));
            response.has("id", *id).is_hit()
        };

        assert_eq!((1..=600).filter(&mut is_hit).count(), 0);
        let hits = (1..=600).rev().filter(&mut is_hit).count();

        assert!((1..=210).contains(&hits), "{hits} rows of 5 kB in 1 MB");
    }

    fn a_running_node_is_healthy_and_ready(db: &Database) {
        let levee = Config::shop(db).serve();

        levee.get("/healthz").has_status(200);
        levee.get("/readyz").has_status(200);
    }
);
