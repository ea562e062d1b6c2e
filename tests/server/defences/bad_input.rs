//! Settings and admin requests that make no sense are refused, with the place of the mistake.

use serde_json::json;

use super::{ANVIL, NOTHING};
use crate::support::{Config, Database, inline};

on_sqlite!(
    fn a_bad_setting_is_named_at_start_up(db: &Database) {
        for (setting, value) in [
            ("cache.expiry", "'lazy'"),
            ("cache.on_change", "true"),
            ("cache.consistency", "'eventual'"),
            ("cache.null_ttl", "'-1s'"),
            ("cache.null_ttl", "'900years'"),
            ("cache.stale_if_error", "5"),
            ("cache.bloom_false_positives", "0"),
            ("cache.bloom_false_positives", "nan"),
            ("database.max_queries_per_second", "0"),
            ("http.rate_limit", "100"),
            ("http.rate_limit", "{ burst = 1 }"),
            ("http.rate_limit.per_second", "inf"),
            ("resources.products.rate_limit", "{ per_second = 1, burst = 0 }"),
            ("resources.products.refresh", "'0s'"),
            ("resources.products.refresh", "'61 * * * *'"),
            ("resources.products.refresh", "'0 0 30 2 *'"),
            ("resources.products.warm", "'some'"),
            ("resources.products.warm", "{ order = 'stock.desc' }"),
            ("resources.products.warm", "{ limit = -1 }"),
            ("resources.products.validate.id.pattern", "'('"),
            ("resources.products.validate.id.min", "'one'"),
            ("resources.products.validate.id", "{ min = 2, max = 1 }"),
        ] {
            Config::shop(db).set(setting, inline(value)).write();

            db.levee(&["serve"]).run().failed().says(setting);
        }
    }

    fn a_setting_that_does_not_fit_the_table_is_named_at_start_up(db: &Database) {
        for (key, setting, value, named) in [
            ("id", "validate", "{ stock = { min = 1 } }", "stock"),
            ("id", "validate", "{ sku = { min = 1 } }", "sku"),
            ("name", "validate", "{ name = { min = 1 } }", "not a number"),
            ("id", "warm", "{ order = 'sold.desc', limit = 1 }", "sold"),
        ] {
            Config::shop(db)
                .set("resources.products.key", vec![key])
                .set(&format!("resources.products.{setting}"), inline(value))
                .write();

            db.levee(&["serve"]).run().failed().says("products").says(setting).says(named);
        }
    }

    fn the_most_extreme_settings_that_are_accepted_work(db: &Database) {
        let levee = Config::shop(db)
            .set("http.rate_limit", inline("{ per_second = 0.001, burst = 1000000000 }"))
            .set("resources.categories.rate_limit", inline("{ per_second = 1000000000 }"))
            .set("database.max_queries_per_second", 1_000_000_000)
            .set("cache.bloom_false_positives", 0.5)
            .set("cache.ttl", "10years")
            .set("cache.null_ttl", "10years")
            .set("cache.stale_if_error", "10years")
            .set("resources.products.bloom", false)
            .serve();

        levee.cache(ANVIL);
        levee.cache("/v1/categories/1");
        levee.get(NOTHING).is_error(404);
        levee.get(NOTHING).came_from("null");
    }

    fn a_bad_admin_body_is_400_and_does_nothing(db: &Database) {
        let levee = Config::shop(db).serve();
        levee.cache(ANVIL);
        let products = |rest: &str| format!(r#"{{"resource": "products", {rest}}}"#);
        let bodies = ["", "{", "{}", "null", r#"{"resource": 1}"#, r#"{"resource": "products"} x"#];
        let members = [
            r#""key": [1]"#,
            r#""keys": 1"#,
            r#""keys": [1, "anvil"]"#,
            r#""keys": [null]"#,
            r#""keys": [{"id": 1}]"#,
            r#""keys": [[]]"#,
            r#""keys": [[1, 2]]"#,
            r#""keys": [1], "limit": 1"#,
            r#""limit": -1"#,
            r#""order": "sold.desc", "limit": 1"#,
            r#""order": "id; drop table products", "limit": 1"#,
            r#""pin": "yes""#,
        ];

        for body in bodies.map(String::from).into_iter().chain(members.map(products)) {
            for path in ["/admin/warm", "/admin/invalidate"] {
                let refusal = levee.post(path, &body);
                assert_eq!(refusal.status, 400, "{path} with {body}");
                refusal.is_error(400);
            }
        }

        levee.get("/admin/jobs").has_row(200, json!([]));
        levee.get(ANVIL).was_a_hit();
    }

    fn an_unknown_resource_or_job_is_404(db: &Database) {
        let levee = Config::shop(db).serve();

        for path in ["/admin/warm", "/admin/invalidate"] {
            levee.post(path, json!({"resource": "prodcuts"})).is_error(404).mentions("prodcuts");
            levee.get(path).is_error(405);
        }
        for job in ["/admin/jobs/1", "/admin/jobs/-1", "/admin/jobs/first"] {
            levee.get(job).is_error(404).has_code("unknown_job");
            levee.delete(job).is_error(404);
        }
    }

    fn a_resource_that_can_have_no_entries_cannot_be_warmed(db: &Database) {
        db.execute("create table events (text text)");
        let levee = Config::new(db, &["events", "products"]).set("cache.enabled", false).serve();

        levee.post("/admin/warm", json!({"resource": "events"})).is_error(400);
        levee.post("/admin/warm", json!({"resource": "products"})).is_error(409);
    }
);

on_both!(
    fn a_limit_beyond_any_table_warms_all_of_it(db: &Database) {
        let levee = Config::shop(db).serve();

        let request = json!({"resource": "products", "limit": u64::MAX});

        assert_eq!(levee.warm(request), (3, 0));
    }
);
