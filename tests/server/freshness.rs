//! Changes show: Levee's own at once, and those of other clients through the change log.

use serde_json::json;

use crate::support::{Config, Database};

/// Makes every change to a product's stock show in its category's name.
fn add_stock_trigger(db: &Database) {
    let rename = "update categories set name = 'stock ' || new.stock where id = new.category_id;";
    db.execute(&db.pick(
        format!(
            "create function rename() returns trigger language plpgsql
                 as $$ begin {rename} return null; end $$;
             create trigger rename after update on products for each row execute function rename()"
        ),
        format!("create trigger on_stock after update on products begin {rename} end"),
    ));
}

on_both!(
    fn an_outside_update_drops_that_row_and_no_other(db: &Database) {
        let levee = Config::shop(db).serve();
        for path in ["/v1/products/1", "/v1/products/2", "/v1/categories/1"] {
            levee.cache(path);
        }

        db.execute("update products set stock = 11 where id = 1");

        levee.shows("/v1/products/1", "stock", 11);
        levee.get("/v1/products/2").was_a_hit();
        assert_eq!(levee.wholesale_drops("products"), 0);
        levee.get("/v1/categories/1").was_a_hit();
    }

    fn an_outside_insert_and_delete_show(db: &Database) {
        let levee = Config::shop(db).serve();
        levee.get("/v1/products/7").is_error(404);

        db.execute("insert into products (id, name) values (7, 'rope')");
        levee.shows("/v1/products/7", "name", "rope");

        levee.cache("/v1/products/7");
        db.execute("delete from products where id = 7");
        levee.shows_gone("/v1/products/7");
    }

    fn an_outside_key_change_shows_under_both_keys(db: &Database) {
        let levee = Config::shop(db).serve();
        levee.cache("/v1/products/1");
        levee.get("/v1/products/7").is_error(404);

        db.execute("update products set id = 7 where id = 1");

        levee.shows_gone("/v1/products/1");
        levee.shows("/v1/products/7", "name", "anvil");
    }

    fn emptying_a_table_shows(db: &Database) {
        let levee = Config::shop(db).serve();
        levee.cache("/v1/products/1");
        levee.cache("/v1/categories/1");

        db.execute(db.pick("truncate products", "delete from products"));

        levee.shows_gone("/v1/products/1");
        levee.get("/v1/categories/1").was_a_hit();
        assert_eq!(levee.wholesale_drops("categories"), 0);
    }

    fn an_outside_cascade_shows(db: &Database) {
        let levee = Config::shop(db).serve();
        levee.cache("/v1/products/3");

        db.execute("delete from categories where id = 2");

        levee.shows_gone("/v1/products/3");
    }

    fn a_change_reaches_every_resource_on_its_table(db: &Database) {
        let levee = Config::shop(db)
            .set("resources.by_name.table", "categories")
            .set("resources.by_name.key", vec!["name"])
            .serve();
        levee.cache("/v1/categories/2");
        levee.cache("/v1/by_name/toys");

        db.execute("update categories set name = 'games' where id = 2");

        levee.shows("/v1/categories/2", "name", "games");
        levee.shows_gone("/v1/by_name/toys");
    }

    fn a_write_through_one_node_shows_on_another(db: &Database) {
        let [writer, reader] = [(); 2].map(|()| Config::shop(db).serve());
        reader.cache("/v1/products/1");

        writer.patch("/v1/products/1", json!({"stock": 9})).has_status(200);

        reader.shows("/v1/products/1", "stock", 9);
    }

    fn a_watched_row_stays_cached_beyond_max_staleness(db: &Database) {
        let levee = Config::shop(db).short_staleness().serve();

        levee.cache_vouched("/v1/products/1");

        db.execute("update products set stock = 11 where id = 1");
        levee.shows("/v1/products/1", "stock", 11);
    }

    fn an_unwatched_row_is_cached_for_max_staleness_only(db: &Database) {
        let levee = Config::shop(db).short_staleness().serve_without_installing();

        levee.ages_out("/v1/products/1");

        db.execute("update products set stock = 11 where id = 1");
        levee.shows("/v1/products/1", "stock", 11);
    }

    fn a_resource_may_have_its_own_max_staleness(db: &Database) {
        let levee = Config::shop(db)
            .short_staleness()
            .set("resources.categories.max_staleness", "1h")
            .serve_without_installing();
        levee.cache("/v1/categories/1");

        levee.ages_out("/v1/products/1");

        levee.get("/v1/categories/1").was_a_hit();
    }

    fn a_view_is_unwatched_even_over_a_watched_table(db: &Database) {
        db.execute("create view low_stock as select id, stock from products where stock < 15");
        let levee =
            Config::shop(db).short_staleness().set("resources.low_stock.key", vec!["id"]).serve();

        levee.ages_out("/v1/low_stock/1");

        db.execute("update products set stock = 50 where id = 1");
        levee.shows_gone("/v1/low_stock/1");
    }

    fn every_kind_of_write_is_read_back_at_once(db: &Database) {
        let levee = Config::shop(db).without_polling().serve();
        let path = "/v1/products/1";

        levee.cache(path);
        levee.patch(path, json!({"stock": 9})).has_status(200);
        levee.get(path).has("stock", 9);

        levee.cache(path);
        levee.put(path, json!({"name": "axe"})).has_status(200);
        levee.get(path).has("name", "axe");

        levee.cache(path);
        levee.delete(path).has_status(204);
        levee.get(path).is_error(404);

        levee.post("/v1/products", json!({"id": 1, "name": "saw"})).has_status(201);
        levee.get(path).has("name", "saw");

        levee.cache(path);
        levee.patch(path, json!({"id": 7})).has("id", 7);
        levee.get(path).is_error(404);
        levee.get("/v1/products/7").has("name", "saw");
    }

    fn a_writes_cascades_are_read_back_at_once(db: &Database) {
        db.add_products_up_to(1500);
        db.execute("update products set category_id = 2 where id > 3");
        let levee = Config::shop(db).without_polling().serve();

        // Category 1 has few enough products to log each, and category 2 has too many.
        for (category, product) in [(1, 2), (2, 1500)] {
            let path = format!("/v1/products/{product}");
            levee.cache(&path);
            levee.delete(&format!("/v1/categories/{category}")).has_status(204);
            levee.get(&path).is_error(404);
        }
    }

    fn a_writes_trigger_effects_are_read_back_at_once(db: &Database) {
        add_stock_trigger(db);
        let levee = Config::shop(db).without_polling().serve();
        levee.cache("/v1/categories/1");
        levee.cache("/v1/categories/2");

        levee.patch("/v1/products/1", json!({"stock": 9})).has_status(200);

        levee.get("/v1/categories/1").has("name", "stock 9");
        levee.get("/v1/categories/2").was_a_hit();
        assert_eq!(levee.wholesale_drops("categories"), 0);
    }

    fn a_write_to_an_unwatched_table_is_read_back_at_once(db: &Database) {
        let levee =
            Config::shop(db).set("resources.same.table", "products").serve_without_installing();
        levee.cache("/v1/products/1");
        levee.cache("/v1/same/1");

        levee.patch("/v1/products/1", json!({"stock": 9})).has_status(200);

        levee.get("/v1/products/1").has("stock", 9);
        levee.get("/v1/same/1").has("stock", 9);
    }

    fn a_change_shows_when_it_commits_and_never_if_it_rolls_back(db: &Database) {
        let levee = Config::shop(db).serve();
        db.begin("update products set stock = 0 where id = 1").execute("rollback");
        let mut open = db.begin("update products set name = 'axe' where id = 1");
        levee.cache("/v1/products/1").has("name", "anvil");

        open.execute("commit");

        levee.shows("/v1/products/1", "name", "axe");
        levee.get("/v1/products/1").has("stock", 10);
    }
);

on_postgres!(
    fn a_deferred_triggers_effects_are_read_back_at_once(db: &Database) {
        add_stock_trigger(db);
        db.execute(
            "drop trigger rename on products;
             create constraint trigger rename after update on products initially deferred
                 for each row execute function rename()",
        );
        let levee = Config::shop(db).without_polling().serve();
        levee.cache("/v1/categories/1");

        levee.patch("/v1/products/1", json!({"stock": 9})).has_status(200);

        levee.get("/v1/categories/1").has("name", "stock 9");
    }
);
