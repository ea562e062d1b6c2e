//! Lists that only name rows, by their key or by a unique column, are served as rows are.

use serde_json::json;

use super::{articles, expect_ids, path};
use crate::support::{Config, Database, Request, inline, wait_until};

on_both!(
    fn a_filter_on_the_key_shares_the_rows_entry_and_its_defences(db: &Database) {
        let levee = articles(db)
            .without_polling()
            .set("resources.articles.validate.id", inline("{ min = 1 }"))
            .serve();
        levee.wait_for_filter("articles");
        levee.get("/v1/articles/2").was_a_miss();

        for query in
            ["id=eq.2", "select=*&id=eq.02", "id=eq.2&select=id&limit=1", "and=(id.in.(2))"]
        {
            levee.list(query).was_a_hit().has_ids(&[2]);
        }
        levee.list("id=eq.999").has_status(200).came_from("bloom").has_ids(&[]);
        levee.list("id=eq.0").is_error(400).has_code("invalid_key");
        levee.delete("/v1/articles/2").has_status(204);
        levee.list("id=eq.2").was_a_miss().has_ids(&[]);
        levee.list("id=eq.2").came_from("null").has_ids(&[]);
        assert_eq!((levee.loads(), levee.list_loads()), (2, 0));
    }

    fn a_list_of_keys_costs_one_query_for_the_rows_that_are_not_cached(db: &Database) {
        db.add_products_up_to(1000);
        let levee = Config::shop(db).serve();
        levee.cache("/v1/products/10");
        let ids = Vec::from_iter((2..=1001).rev().map(|id| id.to_string())).join(",");
        let path = format!("/v1/products?id=in.({ids})");

        levee.get(&path).was_a_miss().has_ids(&Vec::from_iter(2..=1000));
        levee.get(&path).was_a_hit();
        levee.get("/v1/products?id=in.(9,10)&order=id.desc").was_a_hit().has_ids(&[10, 9]);
        assert_eq!((levee.loads(), levee.list_loads()), (2, 0));

        db.execute("update products set stock = 5 where id = 9");
        let strong = levee.send(Request::strong("/v1/products?id=in.(9,10)&select=stock"));
        assert_eq!(strong.json(), json!([{"stock": 5}, {"stock": 0}]));
    }

    fn a_unique_column_has_validation_a_filter_and_a_null_cache(db: &Database) {
        let rule = inline("{ pattern = 'A-[0-9]+' }");
        let levee = articles(db).set("resources.articles.validate.sku", rule).serve();
        levee.wait_for_filter("articles.sku");

        levee.list("sku=eq.B-1").is_error(400).has_code("invalid_key").mentions("sku");
        levee.list("sku=eq.A-7").came_from("bloom").has_ids(&[]);
        levee.cache(&path("sku=eq.A-1")).has_ids(&[1]);
        levee.cache(&path("sku=eq.A-2"));

        db.execute("update articles set sku = 'A-7' where id = 1");
        levee.wait_for_the_log(db);
        levee.list("sku=eq.A-7").has_ids(&[1]);
        levee.list("sku=eq.A-1").was_a_miss().has_ids(&[]);
        levee.list("sku=eq.A-1").came_from("null").has_ids(&[]);
        levee.list("sku=eq.A-2").was_a_hit();

        levee.patch("/v1/articles/2", json!({"sku": "A-1", "price": 3})).has_status(200);
        assert_eq!(levee.list("sku=eq.A-1&select=id,price").json(), json!([{"id": 2, "price": 3}]));
        assert_eq!(levee.list_loads(), 0);
    }

    fn a_key_of_two_columns_is_a_lookup_only_when_both_are_given(db: &Database) {
        db.execute(
            "create table lines (id integer, line integer, primary key (id, line));
             insert into lines values (1, 1), (1, 2), (2, 1)",
        );
        let levee = Config::new(db, &["lines"]).serve();
        levee.cache("/v1/lines/1/2");
        levee.get("/v1/lines?line=eq.2&id=eq.1").was_a_hit().has_ids(&[1]);
        levee.get("/v1/lines?id=eq.1").was_a_miss().has_ids(&[1, 1]);
        levee.get("/v1/lines?id=in.(1,2)&line=eq.1").has_ids(&[1, 2]);
    }

    fn a_key_that_two_rows_share_lists_them_both(db: &Database) {
        let levee = articles(db).set("resources.articles.key", vec!["tag"]).serve();
        assert_eq!(levee.list("tag=eq.red").ids().len(), 2);
        expect_ids(&levee, &[("tag=eq.blue", &[2]), ("id=eq.4", &[4])]);
    }

    fn a_column_is_looked_up_for_as_long_as_an_index_keeps_it_unique(db: &Database) {
        db.execute("create index products_by_name on products (name)");
        let levee = Config::shop(db).short_staleness().serve();
        let is_looked_up = || levee.get("/v1/products?name=eq.absent").is_from("bloom");

        db.execute("create unique index one_of_each on products (name)");
        db.levee(&["watch", "install"]).run().succeeded();
        wait_until("the name is looked up", is_looked_up);

        db.execute("drop index one_of_each; update products set name = 'twin' where id < 3");
        db.levee(&["watch", "install"]).run().succeeded();
        levee.read_until("/v1/products?name=eq.twin", |it| it.is_hit() && it.ids() == [1, 2]);
        assert!(!is_looked_up());
    }

    fn a_warm_up_loads_the_rows_that_pass_its_filter(db: &Database) {
        let warm = inline("{ filter = 'shelf=eq.2&live=is.true' }");
        let levee = articles(db).set("resources.articles.warm", warm).serve();
        levee.get("/v1/articles/4").was_a_hit();
        levee.get("/v1/articles/3").was_a_miss();

        let cheapest =
            json!({"resource": "articles", "filter": "price=gt.0", "order": "price", "limit": 2});
        assert_eq!(levee.warm(cheapest), (2, 0));
        levee.list("id=in.(2,5)").was_a_hit();
        let hidden = json!({"resource": "articles", "filter": "secret=eq.hush"});
        levee.post("/admin/warm", hidden).is_error(400).mentions("secret");
    }

    fn a_warm_up_with_a_filter_goes_on_from_page_to_page(db: &Database) {
        db.add_products_up_to(5100);
        let levee = Config::shop(db).serve();
        let request = json!({"resource": "products", "filter": "name=like.product*&id=neq.5090"});
        assert_eq!(levee.warm(request), (5096, 0));
    }
);
