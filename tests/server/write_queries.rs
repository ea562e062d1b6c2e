//! Named queries with `write = true`.

use serde_json::json;

use crate::mutations::write;
use crate::support::{Config, Database, Proxy, Request};

const TAKE: &str =
    "update products set stock = stock - :n where id = :id and stock >= :n returning stock";
const ORDER: &str =
    "insert into orders (product_id, quantity, note) values (:id, :n, :note) -- last";

fn shop(db: &Database) -> Config<'_> {
    db.execute("create table orders (product_id integer, quantity integer check (quantity < 9), note text)");
    Config::shop(db)
        .set("queries.buy.sql", vec![TAKE, ORDER])
        .set("queries.buy.write", true)
        .set("queries.buy.validate.n.min", 1)
        .set("queries.buy.defaults.n", 1)
        .set("queries.buy.optional", vec!["note"])
}

on_both!(
    fn statements_run_as_one_transaction_and_reads_show_it_at_once(db: &Database) {
        let levee = shop(db).without_polling().serve();
        levee.cache("/v1/products/1");
        let note = "'); drop table orders; -- :n";

        let bought = levee.post("/v1/rpc/buy", json!({"id": 1, "n": 3, "note": note}));

        bought.has_row(200, json!([{"stock": 7}]));
        levee.get("/v1/products/1").has("stock", 7);
        assert_eq!(db.execute("select note from orders where quantity = 3"), [note]);
    }

    fn no_rows_or_a_failure_in_any_statement_rolls_all_back(db: &Database) {
        let cancel = format!("{TAKE}; delete from orders where product_id = :id;");
        let levee =
            shop(db).set("queries.cancel.sql", cancel).set("queries.cancel.write", true).serve();

        levee.post("/v1/rpc/buy", json!({"id": 1, "n": 11})).is_error(409).has_code("no_rows");
        levee.post("/v1/rpc/buy", json!({"id": 1, "n": 9})).is_error(400).has_code("23514");
        levee
            .post("/v1/rpc/cancel", json!({"id": 1, "n": 1}))
            .is_error(409)
            .mentions("statement 2");

        assert_eq!(db.count("orders"), 0);
        assert_eq!(db.execute("select stock from products where id = 1"), ["10"]);
    }

    fn a_crowd_of_equal_calls_buys_just_the_stock(db: &Database) {
        let levee = shop(db).serve();

        let buy = |_| Request::new("POST", "/v1/rpc/buy").json(json!({"id": 1}));
        let statuses = levee.statuses_of((0..25).map(buy));

        assert_eq!(statuses, [vec![200; 10], vec![409; 15]].concat());
        assert_eq!(db.count("orders"), 10);
    }

    fn a_bad_call_is_refused_by_name_and_runs_nothing(db: &Database) {
        let levee = shop(db).serve();

        levee.get("/v1/rpc/buy?id=1").is_error(405).has_header("allow", "POST");
        levee.post("/v1/rpc/sell", "{}").is_error(404).mentions("sell");
        for (path, body, cause) in [
            ("", r#"{"id": 1, "n": -5}"#, "at least 1"),
            ("", r#"{"id": 1, "n": null}"#, "needs a value"),
            ("", r#"{"id": 1, "n": 1.5}"#, "integer"),
            ("", r#"{"id": "1 or 1=1"}"#, "integer"),
            ("", r#"{"id": 1, "note": {}}"#, "a string"),
            ("", r#"{"id": 1, "colour": 1}"#, "colour"),
            ("", r#"{"id": 1, "id": 2}"#, "twice"),
            ("", r#"[{"id": 1}]"#, "object"),
            ("", "", "needs a value"),
            ("?stock=gt.100", r#"{"id": 1}"#, "filter"),
            ("?limit=1", r#"{"id": 1}"#, "limit"),
        ] {
            levee.post(&format!("/v1/rpc/buy{path}"), body).is_error(400).mentions(cause);
        }

        assert_eq!(db.count("orders"), 0);
    }

    fn an_argument_has_the_type_of_the_column_that_it_goes_into(db: &Database) {
        let sql = vec![
            "insert into orders (note, quantity) select name, :a from products where id in (:b, :c)",
            "insert into orders (quantity) values (1), (:d)",
            "with one as (select 1) insert into orders (quantity) values (:e)",
            "update products set stock = coalesce(:f, products.stock)",
        ];
        let levee = shop(db).set("queries.fill.sql", sql).set("queries.fill.write", true).serve();
        let valid = json!({"a": 1, "b": 1, "c": 1, "d": 1, "e": 1, "f": 1});

        for name in ["a", "b", "c", "d", "e", "f"] {
            let mut arguments = valid.clone();
            arguments[name] = "many".into();
            levee.post("/v1/rpc/fill", arguments).is_error(400).mentions("an integer");
        }

        levee.post("/v1/rpc/fill", valid).has_status(204);
    }

    fn the_answer_takes_the_shape_that_is_asked_for(db: &Database) {
        let levee = shop(db)
            .set("queries.restock.sql", "update products set stock = :stock")
            .set("queries.restock.write", true)
            .serve();
        let single = |path| {
            let request =
                Request::new("POST", path).header("accept", "application/vnd.pgrst.object+json");
            levee.send(request.json(if path.contains("buy") {
                r#"{"id": 2}"#
            } else {
                r#"{"stock": 0}"#
            }))
        };

        single("/v1/rpc/restock").is_error(406);
        single("/v1/rpc/buy?select=left:stock").has("left", 19);
        write(&levee, "POST /v1/rpc/restock", "count=exact", json!({"stock": 5}))
            .has_status(204)
            .has_header("content-range", "0-2/3");
    }
);

on_postgres!(
    fn a_call_or_an_insert_whose_commit_is_not_answered_is_504_and_runs_once(db: &Database) {
        let proxy = Proxy::to(db);
        let levee = shop(db).through(&proxy).without_polling().serve();
        levee.cache("/v1/products/1");

        for (path, body) in
            [("rpc/buy", json!({"id": 1})), ("categories", json!([{"id": 3, "name": "a"}]))]
        {
            let request = Request::new("POST", &format!("/v1/{path}")).json(body);
            let mut client = proxy.hold_reply_to("commit", || levee.begin(&request));
            proxy.cut_pool();
            client.receive().is_error(504);
        }

        levee.get("/v1/products/1").has("stock", 9);
        levee.get("/v1/categories/3").has("name", "a");
        assert_eq!(db.count("orders"), 1);
    }

    fn one_statement_may_pass_rows_from_one_write_to_the_next(db: &Database) {
        let sql = format!(
            "with taken as ({TAKE}) insert into orders select :id, :n, stock::text from taken returning note"
        );
        let levee = shop(db)
            .set("queries.buy.sql", sql)
            .set("queries.buy.optional", Vec::<&str>::new())
            .serve();

        levee.post("/v1/rpc/buy", json!({"id": 3})).has_row(200, json!([{"note": "29"}]));
    }
);
