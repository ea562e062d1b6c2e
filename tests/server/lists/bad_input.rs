//! What is not in the dialect is refused by name, and costs no query.

use super::{articles, request};
use crate::support::Database;

on_both!(
    fn a_fault_is_named_and_costs_no_query(db: &Database) {
        let levee = articles(db).serve();
        let values = Vec::from_iter((0..=1000).map(|it| it.to_string())).join(",");
        let aliases = Vec::from_iter((0..8).map(|it| format!("n{it}:name"))).join(",");
        for (query, code, named) in [
            ("colour=eq.red", "42703", "colour"),
            ("select=id,colour", "42703", "colour"),
            ("order=colour.desc", "42703", "colour"),
            ("or=(id.eq.1,colour.eq.red)", "42703", "colour"),
            ("page=2", "PGRST100", "page"),
            ("id=7", "PGRST100", "id"),
            ("id=between.1", "PGRST100", "between"),
            ("id=eq", "PGRST100", "a dot and a value"),
            ("id=in.(1,2", "PGRST100", "parenthesis"),
            ("id=in.(1)x", "PGRST100", "x"),
            ("or=()", "PGRST100", "or"),
            ("tag=is.red", "PGRST100", "red"),
            ("order=id.down", "PGRST100", "down"),
            ("limit=ten", "PGRST100", "limit"),
            ("limit=1&limit=2", "PGRST100", "limit"),
            ("columns=id", "PGRST100", "columns"),
            ("select=n:id,n:sku", "PGRST100", "n:sku"),
            (r"name=like.a\", "PGRST100", "backslash"),
            ("name=eq.a\0", "PGRST100", "name"),
            ("id=eq.seven", "22P02", "seven"),
            ("shelf=gt.1.5", "22P02", "shelf"),
            ("price=in.(1,cheap)", "22P02", "cheap"),
            ("live=eq.maybe", "22P02", "live"),
            ("price=like.1*", "42883", "price"),
            ("name=is.true", "42883", "name"),
            (&format!("id=in.({values})"), "too_complex", "1000"),
            (&format!("or=({}id.eq.1{})", "or(".repeat(16), ")".repeat(16)), "too_complex", "16"),
            (&"id=gt.0&".repeat(201), "too_complex", "200"),
            (&format!("name=like.{}", "*".repeat(1001)), "too_complex", "pattern"),
            (&format!("select=*,{aliases}"), "too_complex", "8 names"),
            (&format!("select={}:id", "n".repeat(256)), "too_complex", "alias"),
        ] {
            let response = levee.list(query);
            response.is_error(400).has_code(code).mentions(named);
            response.has_header("cache-status", "levee; detail=refused");
        }
        assert_eq!((levee.list_loads(), levee.loads()), (0, 0));
    }

    fn a_request_at_every_limit_at_once_is_answered(db: &Database) {
        let levee = articles(db).serve();
        let values = Vec::from_iter((0..1000).map(|it| it.to_string())).join(",");
        let others: String = (1..199).map(|it| format!("price.gt.-{it},")).collect();
        let nested = format!("{}{others}id.eq.1{}", "not.or(".repeat(15), ")".repeat(15));
        levee.list(&format!("shelf=in.({values})&not.and=({nested})")).has_ids(&[1, 2, 3, 6]);
    }

    fn a_value_is_only_ever_a_value(db: &Database) {
        let levee = articles(db).serve();
        for value in ["' or 1=1 --", "'); drop table articles; --", "$1", "?1", "\" or \"1"] {
            levee.list(&format!("or=(id.lt.0)&name=gt.{value}&tag=ilike.{value}")).has_ids(&[]);
        }
        let alias = levee.list(r#"select="x\" from articles; --":id&limit=1"#);
        assert_eq!(alias.body, r#"[{"x\" from articles; --":1}]"#);
    }
);

on_sqlite!(
    fn what_postgrest_has_beyond_the_subset_is_refused_with_a_hint(db: &Database) {
        let levee = articles(db).serve();
        let queries = [
            "select=id,categories(name)",
            "select=c:categories!inner(*)",
            "select=...categories(name)",
            "categories.name=eq.tools",
            "categories.limit=1",
            "order=categories(name)",
            "select=count()",
            "select=price.sum()",
            "select=price::text",
            "select=name->>a",
            "name->a=eq.1",
            "name=fts(english).anvil",
            "name=not.match.^A",
            "name=like(any).{a,b}",
            "or=(tag.cs.{a})",
        ];
        let by_query = queries.map(|query| (request(query), 400, "unsupported"));
        let by_header = [
            ("accept", "text/csv", 406, "PGRST107"),
            ("accept-profile", "private", 406, "PGRST106"),
            ("prefer", "count=planned", 400, "PGRST122"),
            ("prefer", "timezone=Asia/Tokyo", 400, "PGRST122"),
        ];
        let by_header = by_header
            .map(|(name, value, status, code)| (request("").header(name, value), status, code));
        for (request, status, code) in by_query.into_iter().chain(by_header) {
            let response = levee.send(request);
            assert!(response.is_error(status).has_code(code).json()["hint"].is_string());
        }
    }

    fn a_range_that_holds_no_row_is_416(db: &Database) {
        let levee = articles(db).serve();
        for (query, range) in [("limit=-1", "0-"), ("", "3-2"), ("", "-3"), ("limit=2", "2-3")] {
            levee.send(request(query).header("range", range)).is_error(416).has_code("PGRST103");
        }
    }

    fn a_hidden_column_is_not_there_even_in_the_change_log(db: &Database) {
        let levee = articles(db).serve();
        for query in ["select=X", "X=eq.hush", "order=X", "or=(X.like.h*)", "select=a:X"] {
            let refusal = |name| levee.list(&query.replace('X', name)).is_error(400).body.clone();
            assert_eq!(refusal("secret").replace("secret", "absent"), refusal("absent"));
        }
        assert!(!levee.list("select=*").body.contains("hush"));

        db.execute("update articles set price = 1");
        assert_eq!(db.count("_levee_change_log where new like '%blue%'"), 1);
        assert_eq!(db.count("_levee_change_log where new like '%hush%'"), 0);
    }
);
