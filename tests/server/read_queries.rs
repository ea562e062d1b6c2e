//! Named queries that read: their arguments, and for how long their answers are kept.

use serde_json::{Value, json};

use crate::support::{Config, Database, Levee, Request, wait_until};

const STOCK: &str = "select c.name, sum(stock) as total from categories c join products on category_id = c.id \
    where c.id >= :first group by c.name order by total desc, c.name";
const PATH: &str = "/v1/rpc/report?first=1";

/// Exposes no table.
fn report<'a>(db: &'a Database, sql: &str, depends_on: &[&str]) -> Config<'a> {
    Config::new(db, &[])
        .set("queries.report.sql", sql)
        .set("queries.report.depends_on", depends_on.to_vec())
}

fn stock(db: &Database) -> Config<'_> {
    report(db, STOCK, &["categories", "products"])
}

#[track_caller]
fn comes_to(levee: &Levee, path: &str, rows: Value) {
    levee.read_until(path, |it| it.json() == rows).has_row(200, rows.clone());
}

on_both!(
    fn an_answer_is_kept_until_a_table_that_it_depends_on_changes(db: &Database) {
        db.execute("create table notes (id integer primary key)");
        let levee = stock(db).set("resources.notes.writable", true).serve();
        let rows = json!([{"name": "tools", "total": 30}, {"name": "toys", "total": 30}]);
        levee.cache(PATH).has_row(200, rows.clone());

        levee.post("/v1/notes", json!({"id": 1})).has_status(201);
        levee.post("/v1/rpc/report", json!({"first": "01"})).has_row(200, rows).was_a_hit();
        levee.get("/v1/rpc/report?first=2").was_a_miss();

        db.execute("update products set stock = 0 where id = 1");
        comes_to(
            &levee,
            PATH,
            json!([{"name": "toys", "total": 30}, {"name": "tools", "total": 20}]),
        );
        db.execute("delete from categories where id = 2");
        levee.send(Request::strong(PATH)).has_row(200, json!([{"name": "tools", "total": 20}]));
    }

    fn a_write_through_levee_shows_at_once(db: &Database) {
        let levee = stock(db).set("resources.products.writable", true).without_polling().serve();
        levee.cache("/v1/rpc/report?first=2");

        levee.patch("/v1/products/3", json!({"stock": 1})).has_status(200);

        levee.get("/v1/rpc/report?first=2").has_row(200, json!([{"name": "toys", "total": 1}]));
    }

    fn the_result_can_be_filtered_and_paged_as_a_list(db: &Database) {
        let sql = "select id, stock * 2 as twice from products where id >= :id order by id desc";
        let levee = report(db, sql, &["products"]).set("http.max_rows", 2).serve();
        let get = |query: &str| levee.get(&format!("/v1/rpc/report?id=1&{query}"));

        get("select=id")
            .has_row(200, json!([{"id": 3}, {"id": 2}]))
            .has_header("content-range", "0-1/*");
        get("twice=lt.50&order=twice&select=n:twice").has_row(200, json!([{"n": 20}, {"n": 40}]));
        get("id=eq.2").has_row(200, json!([{"id": 2, "twice": 40}]));
        let counted =
            Request::new("POST", "/v1/rpc/report?offset=2").header("prefer", "count=exact");
        levee
            .send(counted.json(json!({"id": 1})))
            .has_status(206)
            .has_header("content-range", "2-2/3");
    }

    fn a_computed_column_is_filtered_by_the_kind_of_its_values(db: &Database) {
        let sql = "select id, cast(stock * 5 as text) as code, stock * 5 as worth, stock > 15 as plenty \
            from products order by id";
        let levee = report(db, sql, &["products"]).serve();

        for (filter, ids) in [
            ("code=lt.150", vec![2]),
            ("code=gte.150", vec![1, 3]),
            ("worth=lt.150", vec![1, 2]),
            ("plenty=eq.True", vec![2, 3]),
            ("plenty=neq.true", vec![1]),
            ("plenty=is.false", vec![1]),
        ] {
            let rows = Value::from_iter(ids.iter().map(|id| json!({"id": id})));
            levee.get(&format!("/v1/rpc/report?select=id&{filter}")).has_row(200, rows);
        }
    }

    fn arguments_are_typed_validated_and_bound(db: &Database) {
        let sql = "select id, ':no' as text /* :nor */ from products \
            where (:name is null or name = :name) and stock * 2 > cast(:least as integer) order by id limit :most";
        let levee = report(db, sql, &["products"])
            .set("queries.report.optional", vec!["name"])
            .set("queries.report.defaults.most", 1)
            .set("queries.report.validate.most.max", 5)
            .serve();
        let get = |query: &str| levee.get(&format!("/v1/rpc/report?{query}"));

        get("least=25").has_row(200, json!([{"id": 2, "text": ":no"}]));
        get("least=0&name=kite&select=id").has_row(200, json!([{"id": 3}]));
        get("least=0&name=x'+or+'1'='1").has_row(200, json!([]));
        for (query, cause) in [
            ("", "least"),
            ("least=x", "integer"),
            ("least=0&most=6", "at most 5"),
            ("lest=0", "lest"),
        ] {
            get(query).is_error(400).mentions(cause);
        }
        levee.delete("/v1/rpc/report").is_error(405).has_header("allow", "GET, HEAD, POST");
    }

    fn what_the_log_cannot_vouch_for_is_reported_and_ages_out(db: &Database) {
        db.execute(
            "create view names as select c.name from products join categories c on c.id = category_id;
             create view outer_names as select * from names;
             create view dated as select id, current_date as day from products",
        );
        for (sql, depends_on, cause) in [
            (
                "select * from outer_names",
                &["products", "outer_names"][..],
                "reads categories, which `depends_on` omits",
            ),
            ("select count(*) as n from products", &[], "reads products"),
            ("select * from dated", &["products"], "reads the clock"),
            ("select id from products order by random()", &["products"], "random()"),
        ] {
            let levee = report(db, sql, depends_on).short_staleness().serve();

            db.levee(&["check"]).run().succeeded().says(cause).says("cached for 500ms only");
            levee.ages_out("/v1/rpc/report");
        }
    }

    fn a_view_that_comes_to_read_more_is_noticed(db: &Database) {
        db.execute("create view totals as select count(*) as n from products");
        let levee = report(db, "select n from totals", &["products"]).short_staleness().serve();
        db.levee(&["check"]).run().succeeded().never_says("warning");
        levee.cache_vouched("/v1/rpc/report");

        db.execute("begin; drop view totals; create view totals as select count(*) as n from categories; commit");

        comes_to(&levee, "/v1/rpc/report", json!([{"n": 2}]));
        levee.ages_out("/v1/rpc/report");
    }

    fn a_query_that_cannot_work_fails_the_check_and_the_start(db: &Database) {
        for (sql, cause) in [
            ("select colour from products", "colour"),
            ("delete from products returning id", "write = true"),
            ("select 1; select 2", "several statements"),
            ("commit", "SELECT"),
            ("select p.id, c.id from products p, categories c", "twice"),
            (db.pick("select $1", "select ?"), ":name"),
        ] {
            report(db, sql, &["products"]).write();
            db.levee(&["check"]).run().failed().says(cause);
        }
        report(db, STOCK, &["produce"]).write();
        db.levee(&["serve"]).run().failed().says("produce");
    }

    fn calls_are_warmed_at_the_start_and_on_request(db: &Database) {
        let calls: toml::Value =
            toml::Value::try_from(json!([{"first": 1}, {"first": 2}])).unwrap();
        let levee = stock(db)
            .set("queries.report.warm", calls)
            .set("resources.products.writable", false)
            .serve();
        levee.get(PATH).was_a_hit();

        levee.post("/admin/invalidate", json!({"resource": "products"})).has_status(204);
        levee.get(PATH).was_a_miss();
        let job = levee.post("/admin/warm", json!({"resource": "report"}));
        wait_until("the job is done", || {
            levee.get(job.header("location")).json()["state"] == "done"
        });

        levee.get("/v1/rpc/report?first=2").was_a_hit();
    }

    fn a_refresh_loads_an_answer_that_nobody_has_asked_for(db: &Database) {
        let levee = report(db, "select count(*) as n from products", &["products"])
            .set("queries.report.refresh", "50ms")
            .serve();

        wait_until("a refresh is done", || levee.get("/admin/jobs").body.contains("done"));

        levee.get("/v1/rpc/report").has_row(200, json!([{"n": 3}])).was_a_hit();
    }
);

on_postgres!(
    fn a_function_counts_by_its_volatility_as_it_is_now(db: &Database) {
        db.execute("create function rate() returns integer immutable language sql as 'select 2'");
        let sql = "select rate() as n, to_char(date_trunc('day', '2024-01-31'::timestamptz), 'DD') as day from categories limit 1";
        let levee = report(db, sql, &["categories"]).short_staleness().serve();
        levee.cache_vouched("/v1/rpc/report");

        db.execute(
            "create or replace function rate() returns integer stable language sql as 'select 3'",
        );

        comes_to(&levee, "/v1/rpc/report", json!([{"n": 3, "day": "31"}]));
        levee.ages_out("/v1/rpc/report");
        db.levee(&["check"]).run().says("calls rate(), which is not immutable");
    }

    fn a_type_that_the_driver_cannot_describe_is_the_querys_fault(db: &Database) {
        // Multiranges came with Postgres 14.
        if db.count("pg_type where typtype = 'm'") == 0 {
            return eprintln!("skipped: this Postgres has no such type");
        }
        report(db, "select int4multirange() as ranges", &[]).write();

        db.levee(&["check"]).run().failed().says("rpc/report: it takes or returns a multirange");
    }

    fn a_union_in_parentheses_may_follow_a_with_clause(db: &Database) {
        let sql = "with p(n) as (select id from products) (select min(n) as n from p) union all (select max(n) from p)";
        let levee = report(db, sql, &["products"]).serve();

        levee.cache("/v1/rpc/report?order=n").has_row(200, json!([{"n": 1}, {"n": 3}]));
    }

    fn a_read_query_cannot_write(db: &Database) {
        db.execute("create function wipe() returns integer language sql as 'delete from products returning id'");
        let levee = report(db, "select wipe()", &[]).serve();

        levee.post("/v1/rpc/report", "{}").is_error(403).has_code("25006");

        assert_eq!(db.count("products"), 3);
    }

    fn a_partitioned_table_covers_its_partitions_and_arguments_may_be_arrays(db: &Database) {
        db.execute(
            "create table events (id integer primary key, at date) partition by range (id);
             create table early partition of events for values from (0) to (10)",
        );
        let sql = "select count(*) as n from early where id = any (:ids) and at > :since";
        let levee = report(db, sql, &["events"]).serve();
        let path = "/v1/rpc/report?ids=%7B1,2%7D&since=2020-01-01";
        levee.cache(path);

        db.execute("insert into early values (1, '2024-01-01'), (3, '2024-01-01')");

        comes_to(&levee, path, json!([{"n": 1}]));
        let call =
            |since| levee.post("/v1/rpc/report", json!({"ids": [1, 3, null], "since": since}));
        call("2020-01-01").has_row(200, json!([{"n": 2}]));
        for moving in ["yesterday", "today 9:00 pm", "Tomorrow Europe/Paris"] {
            call(moving).is_error(400).mentions("fixed time");
        }
        db.levee(&["check"]).run().succeeded().never_says("warning");
    }

    fn a_locked_table_holds_up_only_the_queries_on_it(db: &Database) {
        let config = report(db, "select count(*) as n from products", &["products"]);
        let config = config.set("resources.categories.writable", false).short_staleness().install();
        let lock = db.begin("lock table products");

        let levee = config.serve_without_installing();

        levee.cache_vouched("/v1/categories/1");
        levee.get("/v1/rpc/report").is_error(503);
        drop(lock);
        wait_until("the query is served", || levee.get("/v1/rpc/report").status == 200);
    }
);

on_sqlite!(
    fn a_parameter_takes_its_type_from_what_stands_beside_it(db: &Database) {
        let sql = "select category_id from products \
            where strftime('%Y', '2024-01-31') = :year and id between :first and :last \
            group by 1 having sum(stock) > :least and 'x' || :suffix = 'x7'";
        let levee = report(db, sql, &["products"]).serve();

        let types = "(year text, first integer, last integer, least numeric, suffix text)";
        db.levee(&["check"]).run().says(types);
        let rows = json!([{"category_id": 1}]);
        levee
            .get("/v1/rpc/report?year=2024&first=1&last=2&least=9.50&suffix=7")
            .has_row(200, rows.clone());
        let arguments = json!({"year": 2024, "first": 1, "last": 2, "least": "9.50", "suffix": 7});
        levee.post("/v1/rpc/report", arguments).has_row(200, rows).was_a_hit();
    }
);
