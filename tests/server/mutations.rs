//! Writes in PostgREST's dialect: POST of one row or many, and PATCH and DELETE by filter.

use serde_json::{Value, json};

use crate::support::{Config, Database, Levee, Request, Response};

const ROWS: &str = "return=representation";
const MERGE: &str = "resolution=merge-duplicates";
const OBJECT: &str = "application/vnd.pgrst.object+json";

pub fn write(levee: &Levee, request: &str, prefer: &str, body: impl ToString) -> Response {
    let (method, path) = request.split_once(' ').unwrap();
    levee.send(Request::new(method, path).header("prefer", prefer).json(body))
}

#[track_caller]
fn shows(response: Response, status: u16, rows: Value) -> Response {
    assert_eq!(response.has_status(status).json(), rows);
    response
}

fn stocks(db: &Database) -> Vec<String> {
    db.execute("select stock from products order by id")
}

on_both!(
    fn an_insert_shows_its_rows_only_when_asked(db: &Database) {
        let levee = Config::shop(db).serve();

        let one = levee.post("/v1/categories", json!({"id": 3, "name": "gifts"}));
        let rows = json!([{"id": 5, "name": "b"}, {"name": "a", "id": 4}]);
        let many = write(
            &levee,
            "POST /v1/categories?select=n:name",
            "return=representation,count=exact",
            rows,
        );

        assert_eq!(one.has_status(201).has_header("content-range", "*/*").body, "");
        shows(many, 201, json!([{"n": "b"}, {"n": "a"}]))
            .has_header("content-range", "*/2")
            .has_header("preference-applied", "return=representation, count=exact");
        shows(write(&levee, "POST /v1/categories", ROWS, "[]"), 201, json!([]));
    }

    fn a_filter_chooses_the_rows_to_change_and_reads_show_it_at_once(db: &Database) {
        let levee = Config::shop(db).without_polling().serve();
        levee.cache("/v1/products/1");
        levee.cache("/v1/products/3");

        let patched =
            write(&levee, "PATCH /v1/products?stock=lt.25", "count=exact", json!({"stock": 1}));
        let deleted = write(&levee, "DELETE /v1/categories?name=like.to*s&id=neq.1", ROWS, "{}");

        patched.has_status(204).has_header("content-range", "0-1/2");
        shows(deleted, 200, json!([{"id": 2, "name": "toys"}]));
        levee.get("/v1/products/1").has("stock", 1);
        levee.get("/v1/products/3").is_error(404);
    }

    fn a_write_that_finds_no_row_leaves_the_cache_alone(db: &Database) {
        let levee = Config::shop(db).serve();
        levee.cache("/v1/products/1");

        shows(
            write(&levee, "PATCH /v1/products?id=eq.9", ROWS, json!({"stock": 1})),
            200,
            json!([]),
        );
        levee.patch("/v1/products?id=eq.1", "{}").has_status(204);
        levee.delete("/v1/products?id=in.()").has_status(204);

        levee.get("/v1/products/1").was_a_hit();
    }

    fn duplicates_are_refused_merged_or_ignored(db: &Database) {
        let levee = Config::shop(db).serve();
        let rows = json!([{"id": 1, "name": "axe"}, {"id": 4, "name": "saw"}]);
        let post = |path: &str, prefer: &str, rows: &Value| {
            write(&levee, &format!("POST /v1/{path}"), &format!("{ROWS},{prefer}"), rows)
        };

        post("products", "", &rows).is_error(409).has_code("23505");
        shows(
            post("products?select=id", "resolution=ignore-duplicates", &rows),
            201,
            json!([{"id": 4}]),
        );
        let merged = json!([{"name": "axe", "stock": 10}, {"name": "saw", "stock": 0}]);
        shows(post("products?select=name,stock", MERGE, &rows), 201, merged);
        let toys = json!([{"id": 2, "name": "toys"}]);
        shows(post("categories?on_conflict=name", MERGE, &toys), 201, toys.clone());

        post("products?on_conflict=name", MERGE, &rows).is_error(400).has_code("42P10");
        post("products", MERGE, &json!([rows[0], rows[0]])).is_error(400).has_code("21000");
    }

    fn what_a_row_leaves_out_is_refused_or_null_or_the_default(db: &Database) {
        let id = db.pick("integer generated always as identity", "integer");
        db.execute(&format!(
            "create table notes (id {id} primary key, text varchar(3), color text default 'red',
                 shout text generated always as (upper(text)) stored)"
        ));
        let levee = Config::new(db, &["notes"]).serve();
        let rows = json!([{"text": "a", "shout": "x"}, {"color": "tan"}, {}]);
        let post = |query: &str, prefer: &str| {
            let request = format!("POST /v1/notes?select=shout,color{query}");
            write(&levee, &request, &format!("{ROWS},{prefer}"), &rows)
        };
        let with = |color: Value| json!([{"shout": "A", "color": color}, {"shout": null, "color": "tan"}, {"shout": null, "color": color}]);

        post("", "").is_error(400).has_code("PGRST102").mentions("index 1");
        shows(post("&columns=%22text%22,color", ""), 201, with(Value::Null));
        shows(post("&columns=text,color", "missing=default"), 201, with("red".into()));
        shows(post("", "missing=default"), 201, with("red".into()));
        shows(
            write(&levee, "POST /v1/notes?select=id", ROWS, "[{},{}]"),
            201,
            json!([{"id": 10}, {"id": 11}]),
        );
    }

    fn a_write_that_is_not_as_expected_is_rolled_back(db: &Database) {
        let levee = Config::shop(db).serve();
        let single = |method, path| {
            let request =
                Request::new(method, path).header("accept", OBJECT).header("prefer", ROWS);
            levee.send(request.json(json!({"stock": 0})))
        };

        single("PATCH", "/v1/products?id=gt.1")
            .is_error(406)
            .has_code("PGRST116")
            .mentions("2 rows");
        single("DELETE", "/v1/products?id=gt.9").is_error(406).mentions("0 rows");
        write(&levee, "DELETE /v1/products?id=gt.1", "handling=strict,max-affected=1", "")
            .is_error(400)
            .has_code("PGRST124");
        let orphan = json!([{"id": 4, "name": "a", "category_id": 1}, {"id": 5, "name": "b", "category_id": 9}]);
        levee.post("/v1/products", orphan).is_error(409).has_code("23503");
        levee.patch("/v1/products?id=gt.0", json!({"stock": -1})).is_error(400).has_code("23514");
        levee.patch("/v1/products?id=gt.0", json!({"name": null})).is_error(400).has_code("23502");

        assert_eq!(stocks(db), ["10", "20", "30"]);
        single("PATCH", "/v1/products?id=eq.1").has("stock", 0).has_header("content-type", OBJECT);
    }

    fn what_is_outside_the_dialect_is_refused_by_name(db: &Database) {
        let levee = Config::shop(db).set("resources.products.columns", vec!["id", "name"]).serve();
        let row = r#"{"name": "x"}"#;

        for (request, body, cause) in [
            ("PATCH /v1/products", row, "needs a filter"),
            ("DELETE /v1/products?select=id", "", "needs a filter"),
            ("DELETE /v1/products?id=gt.0&limit=1", "", "limit"),
            ("PATCH /v1/products?id=gt.0&order=id", row, "order"),
            ("PATCH /v1/products?stock=gt.0", row, "stock"),
            ("PATCH /v1/products?id=gt.0", r#"{"stock": 1}"#, "stock"),
            ("PATCH /v1/products?id=gt.0&select=stock", row, "stock"),
            ("PATCH /v1/products?id=gt.0", "[{}, {}]", "2 rows"),
            ("POST /v1/products?columns=stock", row, "stock"),
            ("POST /v1/products?on_conflict=id", row, "resolution"),
            ("POST /v1/products?id=eq.1", row, "PATCH"),
            ("POST /v1/products?select=categories(name)", row, "embedding"),
            ("POST /v1/products", r#"[{"id": 7}, {"id": "x"}]"#, "index 1"),
            ("POST /v1/products", r#"[{"id": 7}, 7]"#, "object"),
            ("POST /v1/products", r#"[{"id": 7, "id": 8}]"#, "twice"),
        ] {
            write(&levee, request, "", body).is_error(400).mentions(cause);
        }
        write(&levee, "DELETE /v1/products?id=gt.0", "tx=rollback", "").is_error(400);
        levee
            .send(Request::new("DELETE", "/v1/products?id=gt.0").header("if-match", "*"))
            .is_error(400);
        levee
            .send(Request::new("DELETE", "/v1/products?id=gt.0").header("range", "0-0"))
            .is_error(400)
            .mentions("Range");

        assert_eq!(
            db.execute("select name from products order by id"),
            ["anvil", "bucket", "kite"]
        );
    }

    fn a_bulk_insert_keeps_its_order_and_is_all_or_nothing(db: &Database) {
        db.execute(
            "create table parts (id integer primary key, next integer references parts,
                 a text default 'a', b text default 'b');
             create index by_next on parts (next)",
        );
        let levee = Config::new(db, &["parts"]).serve();
        // More values than either database can bind, and each row refers to the one after it.
        let chain = |last| {
            Vec::from_iter(
                (1..=17_000)
                    .map(|id| json!({"id": id, "next": (id + 1).min(last), "a": "x", "b": "y"})),
            )
        };

        levee.post("/v1/parts", json!(chain(17_001))).is_error(409).has_code("23503");
        assert_eq!(db.count("parts"), 0);
        shows(
            write(&levee, "POST /v1/parts", ROWS, json!(chain(17_000))),
            201,
            json!(chain(17_000)),
        );

        let ragged =
            Vec::from_iter((1..=2000).map(|id| json!({"id": id, (["a", "b"][id % 2]): "z"})));
        write(&levee, "POST /v1/parts", &format!("{MERGE},missing=default"), json!(ragged))
            .has_status(201);
        assert_eq!(db.count("parts where a || b in ('az', 'zb')"), 2000);
        levee.get("/v1/parts/2000").has("a", "z");
    }

    fn rows_outside_a_where_are_neither_changed_nor_merged_into_nor_made(db: &Database) {
        let levee = Config::shop(db).set("resources.products.where", "category_id = 1").serve();
        let rows = json!([{"id": 1, "name": "a", "category_id": 1}, {"id": 3, "name": "b", "category_id": 1}]);
        let ignore = "return=representation,resolution=ignore-duplicates";

        write(&levee, "POST /v1/products", MERGE, &rows).is_error(409).has_code("23505");
        shows(write(&levee, "POST /v1/products", ignore, &rows), 201, json!([]));
        levee.patch("/v1/products?id=gt.0", json!({"category_id": 2})).is_error(403);
        write(&levee, "POST /v1/products", MERGE, json!({"id": 1, "name": "a", "category_id": 2}))
            .is_error(403);
        assert_eq!(
            db.execute("select name from products order by id"),
            ["anvil", "bucket", "kite"]
        );

        write(&levee, "POST /v1/products", MERGE, &rows[0]).has_status(201);
        levee.patch("/v1/products?or=(id.eq.2,id.eq.3)", json!({"stock": 0})).has_status(204);
        assert_eq!(stocks(db), ["10", "0", "30"]);
        levee.delete("/v1/products?id=gt.0").has_status(204);
        assert_eq!(stocks(db), ["30"]);
    }

    fn written_keys_obey_their_rules_and_stay_unique(db: &Database) {
        let levee = Config::shop(db)
            .set("resources.categories.validate.id.max", 9)
            .set("resources.categories.validate.name.max_length", 5)
            .set("resources.products.key", vec!["name"])
            .serve();

        for rows in [
            json!([{"id": 3, "name": "a"}, {"id": 10, "name": "b"}]),
            json!({"id": 3, "name": "gadgets"}),
        ] {
            levee.post("/v1/categories", rows).is_error(400).has_code("invalid_key");
        }
        levee.patch("/v1/categories?id=eq.1", json!({"name": "hardware"})).is_error(400);
        levee
            .patch("/v1/products?id=lt.3", json!({"name": "same"}))
            .is_error(409)
            .has_code("ambiguous_key");

        assert_eq!((db.count("categories"), db.count("products where name = 'same'")), (2, 0));
    }

    fn a_write_whose_answer_would_be_too_large_is_rolled_back(db: &Database) {
        db.execute(
            "create table notes (id integer primary key, text text);
             with recursive ids(id) as (select 1 union all select id + 1 from ids where id < 70)
             insert into notes select id, '' from ids",
        );
        let levee = Config::new(db, &["notes"]).set("database.query_timeout", "1m").serve();
        let long = json!({"text": "a".repeat(1 << 20)});
        let aliases = Vec::from_iter((0..8).map(|it| format!("a{it}:text"))).join(",");

        for query in ["id=gt.0".to_owned(), format!("id=lt.10&select={aliases}")] {
            let response = write(&levee, &format!("PATCH /v1/notes?{query}"), ROWS, &long);
            assert_eq!(response.status, 400);
            response.has_code("54000");
        }

        assert_eq!(db.count("notes where text = ''"), 70);
        levee.patch("/v1/notes?id=eq.1", json!({"text": "b"})).has_status(204);
    }

    fn a_number_that_is_too_large_does_not_become_infinity(db: &Database) {
        db.execute("create table readings (value double precision)");
        let levee = Config::new(db, &["readings"]).serve();

        levee.post("/v1/readings", r#"[{"value": 1e400}]"#).is_error(400).mentions("value");

        assert_eq!(db.count("readings"), 0);
    }

    fn the_rows_that_are_shown_have_the_work_of_after_triggers(db: &Database) {
        let rename = "update products set name = 'sold out' where id = new.id;";
        let trigger = "create trigger mark after update of stock on products for each row";
        db.execute(&db.pick(
            format!(
                "create function mark() returns trigger language plpgsql as $$ begin {rename} return null; end $$;
                 {trigger} execute function mark()"
            ),
            format!("{trigger} begin {rename} end"),
        ));
        let levee = Config::shop(db).serve();

        let patched =
            write(&levee, "PATCH /v1/products?id=eq.1&select=name", ROWS, json!({"stock": 0}));

        shows(patched, 200, json!([{"name": "sold out"}]));
    }
);

on_postgres!(
    fn rows_with_defaults_take_every_type_and_cut_no_text(db: &Database) {
        db.execute(
            "create table things (id serial primary key, code varchar(2), tags text[], data jsonb,
                 made timestamptz, price numeric, bytes bytea, fine boolean)",
        );
        let levee = Config::new(db, &["things"]).serve();
        let row = json!({"id": 7, "code": "ab", "tags": ["a,b", null], "data": "text", "price": 1.5,
            "made": "2024-01-31T09:30:00+00:00", "bytes": "\\x01ff", "fine": true});
        let prefer = "return=representation,missing=default";

        assert_eq!(
            write(&levee, "POST /v1/things", prefer, json!([row, {}])).has_status(201).json()[0],
            row
        );
        let long = json!([{"code": "abc"}, {}]);
        write(&levee, "POST /v1/things", prefer, long)
            .is_error(400)
            .has_code("22001")
            .mentions("code");
    }
);
