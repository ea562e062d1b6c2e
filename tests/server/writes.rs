//! Writing a row: POST, PUT, PATCH and DELETE, with and without conditions.

use serde_json::json;

use crate::support::{Config, Database, Request};

on_both!(
    fn post_creates_a_row_and_says_where_it_is(db: &Database) {
        let id = db.pick("serial", "integer");
        db.execute(&format!(
            "create table notes (id {id} primary key, text text, color text default 'red')"
        ));
        let levee = Config::new(db, &["notes"]).serve();
        let note = json!({"id": 1, "text": "hello", "color": "red"});

        let created = levee.create("/v1/notes", json!({"text": "hello"}));

        created.has_row(201, note.clone()).has_header("location", "/v1/notes/1");
        levee.get("/v1/notes/1").has_row(200, note);
        let defaults = json!({"id": 2, "text": null, "color": "red"});
        levee.create("/v1/notes", "{}").has_row(201, defaults);
    }

    fn location_escapes_each_part_of_the_key(db: &Database) {
        db.execute("create table tags (a text, b text, primary key (a, b))");
        let levee = Config::new(db, &["tags"]).serve();
        let tag = json!({"a": "x/y?z#", "b": "50% é\r\n"});

        let created = levee.create("/v1/tags", &tag);

        levee.get(created.has_status(201).header("location")).has_row(200, tag);
    }

    fn put_creates_a_row_and_then_resets_what_it_omits(db: &Database) {
        let levee = Config::shop(db).serve();
        let rope = json!({"id": 7, "name": "rope", "stock": 5, "category_id": 1});
        let cord = json!({"id": 7, "name": "cord", "stock": 0, "category_id": null});

        levee.put("/v1/products/7", &rope).has_row(201, rope);
        levee.put("/v1/products/7", json!({"name": "cord"})).has_row(200, cord);

        assert_eq!(db.execute("select name from products where id = 7"), ["cord"]);
    }

    fn put_updates_in_place_so_nothing_cascades(db: &Database) {
        let levee = Config::shop(db).serve();

        levee.put("/v1/categories/1", json!({"name": "hardware"})).has("name", "hardware");
        levee.put("/v1/categories/3", json!({"name": "toys"})).is_error(409);

        assert_eq!(db.count("products"), 3);
    }

    fn hidden_columns_are_neither_read_written_nor_reset(db: &Database) {
        let levee = Config::shop(db).set("resources.products.columns", vec!["id", "name"]).serve();
        let axe = json!({"id": 1, "name": "axe"});

        levee.put("/v1/products/1", &axe).has_row(200, axe);
        levee.patch("/v1/products/1", json!({"stock": 0})).is_error(400).mentions("stock");

        assert_eq!(db.execute("select stock from products where id = 1"), ["10"]);
    }

    fn patch_changes_only_what_it_names(db: &Database) {
        let levee = Config::shop(db).serve();
        let anvil = json!({"id": 1, "name": "anvil", "stock": 9, "category_id": null});

        let change = json!({"stock": 9, "category_id": null});
        levee.patch("/v1/products/1", change).has_row(200, anvil.clone());
        levee.patch("/v1/products/1", "{}").has_row(200, anvil);
        levee.patch("/v1/products/99", json!({"stock": 1})).is_error(404);

        assert_eq!(db.execute("select stock from products order by id"), ["9", "20", "30"]);
    }

    fn delete_removes_one_row_once(db: &Database) {
        let levee = Config::shop(db).serve();

        levee.delete("/v1/products/1").has_status(204);
        levee.delete("/v1/products/1").is_error(404);

        assert_eq!(db.execute("select id from products order by id"), ["2", "3"]);
    }

    fn a_write_never_touches_two_rows_that_share_a_key(db: &Database) {
        let levee = Config::shop(db).set("resources.products.key", vec!["category_id"]).serve();

        for response in
            [levee.patch("/v1/products/1", json!({"stock": 0})), levee.delete("/v1/products/1")]
        {
            assert!(response.status >= 400, "{response}");
        }

        assert_eq!(db.count("products where stock > 0"), 3);
    }

    fn if_match_is_held_against_the_database_and_not_the_cache(db: &Database) {
        let levee = Config::shop(db).without_polling().serve();
        let cached = levee.cache("/v1/products/1");
        db.execute("update products set stock = 11 where id = 1");

        for method in ["PUT", "PATCH", "DELETE"] {
            let request =
                Request::new(method, "/v1/products/1").header("If-Match", cached.header("etag"));
            levee.send(request.json(json!({"name": "axe"}))).is_error(412);
        }

        assert_eq!(db.execute("select name from products where id = 1"), ["anvil"]);
    }

    fn the_etag_of_one_write_is_the_condition_for_the_next(db: &Database) {
        let levee = Config::shop(db).serve();
        let mut last = levee.get("/v1/products/1");

        for (method, status) in [("PATCH", 200), ("PUT", 200), ("DELETE", 204)] {
            let request =
                Request::new(method, "/v1/products/1").header("If-Match", last.header("etag"));
            last = levee.send(request.json(json!({"name": method})));
            last.has_status(status);
        }
    }

    fn of_many_writes_on_one_etag_just_one_succeeds(db: &Database) {
        let levee = Config::shop(db).serve();
        let read = levee.get("/v1/products/1");
        let patch = Request::new("PATCH", "/v1/products/1").header("If-Match", read.header("etag"));

        let statuses =
            levee.statuses_of((0..8).map(|stock| patch.clone().json(json!({"stock": stock}))));

        assert_eq!(statuses, [200, 412, 412, 412, 412, 412, 412, 412]);
    }

    fn of_many_puts_of_a_new_key_one_creates_and_the_rest_update(db: &Database) {
        let levee = Config::shop(db).serve();
        let put = Request::new("PUT", "/v1/products/7").json(json!({"name": "rope"}));

        assert_eq!(levee.statuses_of(vec![put; 6]), [200, 200, 200, 200, 200, 201]);
    }

    fn a_star_makes_put_create_only_or_update_only(db: &Database) {
        let levee = Config::shop(db).serve();
        let put = |condition| {
            let request = Request::new("PUT", "/v1/products/7").header(condition, "*");
            levee.send(request.json(json!({"name": condition})))
        };

        put("If-Match").is_error(412);
        put("If-None-Match").has_status(201);
        put("If-None-Match").is_error(412);
        put("If-Match").has("name", "If-Match");
    }

    fn a_resource_is_read_only_unless_it_says_otherwise(db: &Database) {
        let levee = Config::new(db, &[]).set("resources.products.table", "products").serve();
        let axe = json!({"name": "axe"});

        levee.post("/v1/products", &axe).is_error(405);
        for method in ["PUT", "PATCH", "DELETE"] {
            let refusal = levee.send(Request::new(method, "/v1/products/1").json(&axe));
            assert_eq!(refusal.is_error(405).header("allow").replace(' ', ""), "GET,HEAD");
        }

        assert_eq!(
            db.execute("select name from products order by id"),
            ["anvil", "bucket", "kite"]
        );
    }
);

on_postgres!(
    fn many_puts_of_a_new_key_make_one_row_even_with_no_unique_index(db: &Database) {
        db.execute("create table notes (code integer, text text)");
        let levee = Config::new(db, &["notes"]).set("resources.notes.key", vec!["code"]).serve();
        // This lets each of them find no row, and holds it back from making one.
        let mut holder = db.begin("lock table notes in share mode");
        let put = Request::new("PUT", "/v1/notes/7").json(json!({"text": "hello"}));
        let mut clients = [(); 4].map(|()| levee.begin(&put));
        db.wait_for_lock_waiters(4);

        holder.execute("commit");

        let mut statuses = clients.each_mut().map(|client| client.receive().status);
        statuses.sort_unstable();
        assert_eq!((statuses, db.count("notes")), ([200, 200, 200, 201], 1));
    }
);
