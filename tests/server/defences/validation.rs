//! Rules on keys: what they refuse is never looked up.

use serde_json::json;

use super::ANVIL;
use crate::support::{Config, Database, Levee, inline};

/// Serves the table `codes`, whose key has a rule.
fn serve_codes(db: &Database, rule: &str) -> Levee {
    db.execute("create table codes (code text primary key); insert into codes values ('ab')");
    Config::new(db, &["codes"]).set("resources.codes.validate.code", inline(rule)).serve()
}

on_both!(
    fn a_key_beyond_min_or_max_is_400_and_costs_no_query(db: &Database) {
        let rule = inline("{ min = 2, max = 3 }");
        let levee = Config::shop(db).set("resources.products.validate.id", rule).serve();

        levee.get(ANVIL).is_error(400).has_code("invalid_key").mentions("at least 2");
        levee.get("/v1/products/04").is_error(400).mentions("at most 3");
        levee.delete(ANVIL).is_error(400);

        assert_eq!((levee.loads(), db.count("products")), (0, 3));
        levee.get("/v1/products/2").has("name", "bucket");
        levee.get("/v1/products/003").has("name", "kite");
        levee.get("/v1/categories/1").has_status(200);
    }

    fn a_pattern_must_match_the_whole_key(db: &Database) {
        let levee = serve_codes(db, "{ pattern = 'ab|[c-z]+' }");

        for key in ["AB", "abc", "1ab", "ab%0A", ""] {
            levee.get(&format!("/v1/codes/{key}")).is_error(400).has_code("invalid_key");
        }

        assert_eq!(levee.loads(), 0);
        levee.get("/v1/codes/%61b").has("code", "ab");
        levee.get("/v1/codes/xyz").is_error(404);
    }

    fn max_length_counts_characters(db: &Database) {
        let levee = serve_codes(db, "{ max_length = 2 }");

        levee.get("/v1/codes/abc").is_error(400).mentions("2 characters");
        levee.get("/v1/codes/%C3%A9%C3%A9").is_error(404);
    }

    fn a_rule_applies_to_its_own_part_of_a_composite_key(db: &Database) {
        db.execute(
            "create table lines (cart bigint, line bigint, primary key (cart, line));
             insert into lines values (9007199254740993, 9007199254740992)",
        );
        let rule = inline("{ max = 9007199254740992 }");
        let levee = Config::new(db, &["lines"]).set("resources.lines.validate.line", rule).serve();

        levee.get("/v1/lines/9007199254740993/9007199254740992").has_status(200);
        levee.get("/v1/lines/1/9007199254740993").is_error(400).mentions("line");
    }

    fn no_write_makes_a_row_that_the_rule_would_hide(db: &Database) {
        let levee = serve_codes(db, "{ max_length = 2 }");

        levee.post("/v1/codes", json!({"code": "abc"})).is_error(400).has_code("invalid_key");
        levee.put("/v1/codes/abc", "{}").is_error(400);
        levee.patch("/v1/codes/ab", json!({"code": "abc"})).is_error(400);

        assert_eq!(db.execute("select code from codes"), ["ab"]);
    }

    fn an_outside_row_that_breaks_the_rule_disturbs_no_other(db: &Database) {
        let levee = serve_codes(db, "{ max_length = 2 }");
        levee.get("/v1/codes/cd").is_error(404);

        db.execute("insert into codes values ('abc'), ('cd')");

        levee.shows("/v1/codes/cd", "code", "cd");
        assert_eq!(levee.wholesale_drops("codes"), 0);
        assert_eq!(levee.warm(json!({"resource": "codes"})).0, 2);
        levee.get("/v1/codes/abc").is_error(400);
    }
);
