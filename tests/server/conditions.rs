//! A resource's `where`: the rows outside it cannot be read, written or made.

use serde_json::json;

use crate::support::{Config, Database, Request};

/// Exposes products 1 and 2, and not 3.
fn tools(db: &Database) -> Config<'_> {
    Config::shop(db).set("resources.products.where", "products.category_id = 1 or id < 0 -- tools")
}

on_both!(
    fn rows_enter_and_leave_as_they_change(db: &Database) {
        let mut levee = tools(db).set("resp.listen", "127.0.0.1:0").serve();
        levee.cache("/v1/products/1");
        levee.read_until("/v1/products/3", |it| it.is_from("bloom")).came_from("bloom");
        let mut resp = levee.connect_resp();
        resp.run(["SELECT", "16"]).is_ok();
        assert_eq!(resp.run(["GET", "products:3"]), resp.run(["GET", "products:99"]));

        db.execute("update products set category_id = 3 - category_id");

        levee.shows_gone("/v1/products/1");
        levee.shows("/v1/products/3", "name", "kite");
        levee.get("/v1/products?select=id").has_row(200, json!([{"id": 3}]));
    }

    fn a_row_outside_cannot_be_written_by_key(db: &Database) {
        let levee = tools(db).serve();

        levee.patch("/v1/products/3", json!({"category_id": 1})).is_error(404);
        levee.delete("/v1/products/3").is_error(404);
        levee.put("/v1/products/3", json!({"name": "mine", "category_id": 1})).is_error(409);

        assert_eq!(db.execute("select name from products where category_id = 2"), ["kite"]);
    }

    fn a_write_that_would_leave_a_row_outside_is_rolled_back(db: &Database) {
        let levee = tools(db).serve();

        for response in [
            levee.patch("/v1/products/1", json!({"category_id": 2})),
            levee.put("/v1/products/1", json!({"name": "no category"})),
            levee.post("/v1/products", json!({"id": 7, "name": "top", "category_id": 2})),
        ] {
            response.is_error(403).has_code("outside_resource");
        }

        assert_eq!(db.execute("select category_id from products order by id"), ["1", "1", "2"]);
        levee.patch("/v1/products/1", json!({"category_id": 1, "stock": 5})).has("stock", 5);
    }

    fn a_key_may_be_shared_with_rows_outside(db: &Database) {
        db.execute(
            "create table users (key text, value text, gone integer);
             create unique index live on users (key) where gone is null;
             insert into users values ('a', 'old', 1), ('a', 'new', null)",
        );
        let levee = Config::new(db, &["users"])
            .set("resources.users.key", vec!["key"])
            .set("resources.users.columns", vec!["key", "value"])
            .set("resources.users.where", "\"gone\" is null")
            .serve();

        levee.get("/v1/users/a").has("value", "new");
        levee.patch("/v1/users/a", json!({"value": "newer"})).has("value", "newer");
        let merge =
            Request::new("POST", "/v1/users").header("prefer", "resolution=merge-duplicates");
        levee.send(merge.json(json!({"key": "a", "value": "merged"}))).has_status(201);
        levee.get("/v1/users/a").has("value", "merged");
        levee.delete("/v1/users/a").has_status(204);

        assert_eq!(db.execute("select value from users"), ["old"]);
    }

    fn a_condition_on_more_than_the_row_fails_the_check_and_the_start(db: &Database) {
        for (condition, cause) in [
            ("name < cast(current_date as text)", "reads the clock"),
            (db.pick("now() > '2020-01-01'", "date('now') > name"), "reads the clock"),
            (db.pick("date 'today' > '2020-01-01'", "strftime('%Y') > name"), "reads the clock"),
            (
                db.pick("timestamptz 'today 9:00 pm UTC' is null", "time() > name"),
                "reads the clock",
            ),
            ("random() > 0", "random()"),
            ("category_id in (select id from categories)", "subquery"),
            ("\"colour\" is not null", "colour"),
            ("id = 1) or (true", "parenthesis"),
            ("id = :id", "parameter"),
            (" ", "empty"),
        ] {
            Config::shop(db).set("resources.products.where", condition).write();
            for command in ["check", "serve"] {
                db.levee(&[command]).run().failed().says("`where`").says(cause);
            }
        }
    }
);

on_postgres!(
    fn a_condition_may_call_only_immutable_user_functions(db: &Database) {
        db.execute(
            "create function even(integer) returns boolean immutable language sql as 'select $1 % 2 = 0'",
        );
        let condition = "even(id) and concat(name, '!') <> 'now hiring'";
        Config::shop(db).set("resources.products.where", condition).write();
        db.levee(&["check"]).run().succeeded();

        db.execute("alter function even stable");

        db.levee(&["check"]).run().failed().says("even(), which is not immutable");
    }
);

on_sqlite!(
    fn a_trigger_cannot_take_a_written_row_outside(db: &Database) {
        db.execute(
            "create trigger retire after update of stock on products when new.stock = 0
             begin update products set category_id = null where id = new.id; end",
        );
        let levee = tools(db).serve();

        levee.patch("/v1/products/1", json!({"stock": 0})).is_error(403);

        assert_eq!(db.execute("select stock from products where id = 1"), ["10"]);
    }
);
