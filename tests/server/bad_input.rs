//! Requests that must be refused, with an error that says why and no change to the database.

use serde_json::json;

use crate::support::{Config, Database, Proxy, Request};

const IMPOSSIBLE_KEYS: [&str; 9] = [
    "anvil",
    "1.5",
    "99999999999999999999",
    "1%20or%201=1",
    "1/2",
    "%00",
    "%ff",
    "%zz",
    "1?select=name",
];

fn products(db: &Database) -> Vec<String> {
    db.execute("select id || ' ' || name || ' ' || stock from products order by id")
}

on_both!(
    fn a_key_that_cannot_exist_is_400_for_every_method(db: &Database) {
        let levee = Config::shop(db).serve();
        levee.cache("/v1/products/1");

        for key in IMPOSSIBLE_KEYS {
            let path = format!("/v1/products/{key}");
            levee.get(&path).is_error(400);
            levee.put(&path, json!({"name": "axe"})).is_error(400);
            levee.patch(&path, json!({"name": "axe"})).is_error(400);
            levee.delete(&path).is_error(400);
        }
    }

    fn a_body_that_is_not_one_json_object_is_400(db: &Database) {
        let levee = Config::shop(db).serve();
        let deep = "[".repeat(100_000);
        let bodies: [&[u8]; 8] = [
            b"",
            b"{\"name\": ",
            b"{\"name\": \"axe\"} trailing",
            b"{\"name\": \"a\", \"name\": \"b\"}",
            b"{\"name\": \"\xff\"}",
            b"null",
            b"7",
            deep.as_bytes(),
        ];

        for body in bodies {
            let request = Request::new("PATCH", "/v1/products/1").json_bytes(body.into());
            levee.send(request).is_error(400);
        }
    }

    fn an_unknown_column_or_a_wrong_type_is_400_and_is_named(db: &Database) {
        let levee = Config::shop(db).serve();
        let before = products(db);

        for (column, value) in [
            ("colour", json!("red")),
            ("name = 'x' --", json!("red")),
            ("stock", json!("many")),
            ("stock", json!(1.5)),
            ("stock", json!([1])),
            ("stock", json!(u64::MAX)),
            ("name", json!({"first": "axe"})),
        ] {
            let mut row = json!({"name": "axe"});
            row[column] = value;
            levee.post("/v1/products", &row).is_error(400).mentions(column);
            levee.put("/v1/products/1", &row).is_error(400).mentions(column);
            levee.patch("/v1/products/1", &row).is_error(400).mentions(column);
        }

        assert_eq!(products(db), before);
    }

    fn a_post_whose_key_could_not_be_read_back_is_400(db: &Database) {
        db.execute("create table notes (code text, text text)");
        let levee = Config::new(db, &["notes"]).set("resources.notes.key", vec!["code"]).serve();

        for body in [json!({"text": "hello"}), json!({"code": null}), json!({"code": "a\0b"})] {
            levee.post("/v1/notes", body).is_error(400);
        }

        assert_eq!(db.count("notes"), 0);
    }

    fn a_web_sites_host_or_origin_is_403_even_for_a_cached_row(db: &Database) {
        let levee = Config::shop(db).serve();
        levee.cache("/v1/products/1");
        let routes = [
            ("GET", "/v1/products/1"),
            ("GET", "/v1/products/2"),
            ("DELETE", "/v1/products/1"),
            ("GET", "/admin/jobs"),
        ];

        for (method, path) in routes {
            let hosts = ["shop.example", "localhost.example:80", "127.0.0.1.example"];
            let origins = ["https://shop.example", "http://127.0.0.1.example", "null"];
            let by_host = hosts.map(|host| Request::for_host(host, method, path));
            let by_origin = origins.map(|it| Request::new(method, path).header("Origin", it));
            for request in by_host.into_iter().chain(by_origin) {
                levee.send(request).is_error(403).has_code("foreign_origin");
            }
        }

        for host in ["localhost:8080", "127.0.0.1:8080", "[::1]:8080", "shop.localhost"] {
            let request = Request::for_host(host, "GET", "/v1/products/1");
            levee.send(request.header("Origin", &format!("http://{host}"))).was_a_hit();
        }
    }

    fn put_refuses_a_body_with_another_key(db: &Database) {
        let levee = Config::shop(db).serve();

        levee.put("/v1/products/1", json!({"id": 2, "name": "axe"})).is_error(400).mentions("id");

        assert_eq!(db.count("products where name = 'axe'"), 0);
    }

    fn a_broken_constraint_gives_its_sqlstate_and_changes_nothing(db: &Database) {
        let levee = Config::shop(db).serve();
        let before = products(db);

        for (mut change, status, code) in [
            (json!({"id": 2}), 409, "23505"),
            (json!({"category_id": 99}), 409, "23503"),
            (json!({"stock": null}), 400, "23502"),
            (json!({"stock": -1}), 400, "23514"),
        ] {
            change["name"] = json!("axe");
            levee.patch("/v1/products/1", change).is_error(status).has_code(code);
        }
        levee
            .post("/v1/categories", json!({"id": 3, "name": "toys"}))
            .is_error(409)
            .has_code("23505");

        assert_eq!(products(db), before);
        levee.get("/v1/products/1").has("name", "anvil");
    }

    fn a_foreign_key_that_fails_at_commit_is_409_too(db: &Database) {
        db.execute(
            "create table orders (
                 id integer primary key,
                 product_id integer references products deferrable initially deferred
             );
             insert into orders values (1, 1)",
        );
        let levee = Config::new(db, &["orders", "products"]).serve();

        levee.put("/v1/orders/2", json!({"product_id": 99})).is_error(409).has_code("23503");
        levee.delete("/v1/products/1").is_error(409).has_code("23503");

        levee.put("/v1/orders/3", json!({"product_id": 2})).has_status(201);
        assert_eq!(db.execute("select id from orders order by id"), ["1", "3"]);
    }

    fn an_error_does_not_reveal_a_hidden_column(db: &Database) {
        let levee = Config::shop(db).set("resources.products.columns", vec!["id", "stock"]).serve();

        for stock in [json!(-1), json!(null)] {
            let refusal = levee.patch("/v1/products/1", json!({"stock": stock}));
            assert!(!refusal.is_error(400).body.contains("anvil"), "{refusal}");
        }
    }

    fn a_body_over_the_limit_is_413(db: &Database) {
        let levee = Config::shop(db).set("http.max_body", "1kb").serve();
        let patch = Request::new("PATCH", "/v1/products/1");
        let body = json!({"name": "x".repeat(2000)}).to_string();

        levee.send(patch.clone().json(&body)).is_error(413);
        levee.send(patch.chunked(&[&body[..900], &body[900..]])).is_error(413);

        levee.get("/v1/products/1").has("name", "anvil");
        levee.patch("/v1/products/1", json!({"name": "x".repeat(900)})).has_status(200);
    }

    fn a_method_that_a_row_does_not_have_is_405(db: &Database) {
        let levee = Config::shop(db).serve();

        let refusal = levee.post("/v1/products/1", json!({"name": "axe"}));

        assert!(refusal.is_error(405).header("allow").contains("PATCH"));
    }

    fn sql_in_a_key_or_a_value_is_only_text(db: &Database) {
        let levee = Config::shop(db).set("resources.categories.key", vec!["name"]).serve();
        let text = "'); drop table products; -- \\ \" {a,b} $1 ?";

        let created = levee.create("/v1/categories", json!({"id": 3, "name": text}));

        levee.get(created.has_status(201).header("location")).has("name", text);
        assert_eq!(db.count("products"), 3);
    }
);

on_postgres!(
    fn a_key_that_cannot_exist_costs_no_query(db: &Database) {
        let proxy = Proxy::to(db);
        let levee = Config::shop(db).through(&proxy).serve();
        levee.wait_for_filter("products");
        let at_start = proxy.statements_with("products");

        for key in IMPOSSIBLE_KEYS.iter().chain(&["2147483648"]) {
            levee.get(&format!("/v1/products/{key}")).is_error(400);
            levee.delete(&format!("/v1/products/{key}")).is_error(400);
        }
        levee.get("/v1/products/1").has_status(200);

        assert_eq!(proxy.statements_with("products") - at_start, 1);
    }

    fn a_value_that_only_postgres_can_judge_is_400_and_is_named(db: &Database) {
        db.execute(
            "create table events (
                 id integer primary key, due date, token uuid, seats smallint, initials varchar(2),
                 scores integer[], remark text
             )",
        );
        let levee = Config::new(db, &["events"]).serve();

        for (column, value) in [
            ("due", json!("2023-02-29")),
            ("token", json!("not-a-uuid")),
            ("seats", json!(40_000)),
            ("initials", json!("abc")),
            ("scores", json!([1, "two"])),
            ("remark", json!("a\0b")),
        ] {
            levee.put("/v1/events/1", json!({column: value})).is_error(400).mentions(column);
        }

        assert_eq!(db.count("events"), 0);
    }
);
