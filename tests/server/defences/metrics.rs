//! /metrics: each count moves with what it counts, and no request adds a series.

use std::collections::BTreeSet;

use serde_json::json;

use super::{ANVIL, BUCKET, KITE, NOTHING, read_products};
use crate::support::{Config, Database, Levee};

fn series(levee: &Levee) -> Vec<String> {
    let text = levee.get("/metrics").body;
    let samples = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    samples.map(|line| line.rsplit_once(' ').unwrap().0.to_owned()).collect()
}

on_both!(
    fn requests_are_counted_by_outcome_and_spared_queries_by_defence(db: &Database) {
        let levee = Config::shop(db).without_polling().serve();
        levee.wait_for_filter("products");

        levee.delete(KITE).has_status(204);
        read_products(&levee, [1, 1, 1, 1, 1, 3, 3, 3, 3]);
        for path in [NOTHING, NOTHING, "/v1/products/anvil"] {
            levee.get(path);
        }
        levee.patch(BUCKET, json!({"stock": -1})).is_error(400);

        for (outcome, defence, count) in [
            ("hit", Some("cache"), 4.0),
            ("null", Some("null_cache"), 3.0),
            ("bloom", Some("bloom"), 2.0),
            ("invalid", Some("validation"), 1.0),
            ("miss", None, 2.0),
            ("written", None, 1.0),
            ("refused", None, 1.0),
            ("failed", None, 0.0),
        ] {
            let spared = defence.map(|defence| {
                format!(r#"levee_queries_spared_total{{resource="products",defence="{defence}"}}"#)
            });
            let counts = [
                format!(r#"levee_requests_total{{resource="products",outcome="{outcome}"}}"#),
                format!(r#"levee_request_duration_seconds_count{{outcome="{outcome}"}}"#),
            ];
            for series in counts.into_iter().chain(spared) {
                assert_eq!(levee.metric(&series), count, "{series}");
            }
        }
        assert_eq!(levee.metric(r#"levee_database_queries_total{kind="write"}"#), 2.0);
        assert_eq!(
            levee.metric(r#"levee_database_query_duration_seconds_count{kind="load"}"#),
            2.0
        );
    }
);

on_sqlite!(
    fn the_gauges_follow_the_caches_contents_and_its_jobs(db: &Database) {
        let levee = Config::shop(db).set("cache.memory", "1mb").serve();
        levee.wait_for_filter("products");
        let row_bytes = r#"levee_cache_memory_bytes{kind="rows"}"#;
        let before = levee.metric(row_bytes);

        levee.warm(json!({"resource": "products", "keys": [1, 2, 3, 99]}));

        for (series, value) in [
            (r#"levee_cache_entries{kind="rows"}"#, 3.0),
            (r#"levee_cache_entries{kind="nulls"}"#, 1.0),
            ("levee_cache_memory_limit_bytes", 1_048_576.0),
            (r#"levee_jobs_total{state="done"}"#, 1.0),
            (r#"levee_job_rows_total{result="loaded"}"#, 3.0),
            (r#"levee_job_rows_total{result="skipped"}"#, 1.0),
            ("levee_jobs_running", 0.0),
            ("levee_pool_busy_connections", 0.0),
            (r#"levee_change_log_trusted{resource="products"}"#, 1.0),
        ] {
            levee.wait_for_metric(series, value);
        }
        assert!(levee.metric(row_bytes) > before);
        assert!(levee.metric(r#"levee_cache_memory_bytes{kind="filters"}"#) > 0.0);
        assert!(levee.metric_of("products", "levee_bloom_fill_ratio") > 0.0);
    }

    fn no_request_adds_a_series(db: &Database) {
        let levee = Config::shop(db).set("cache.bloom", false).serve();
        let before = BTreeSet::from_iter(series(&levee));

        for path in [ANVIL, NOTHING, "/v1/secret/1", "/v1/products/secret", "/secret"] {
            levee.get(path);
            levee.delete(path);
        }

        let after = series(&levee);
        assert_eq!(after.len(), before.len());
        assert_eq!(BTreeSet::from_iter(after), before);
    }

    fn every_metric_has_help_and_only_counters_end_in_total(db: &Database) {
        let response = Config::shop(db).serve().get("/metrics");

        assert!(response.header("content-type").starts_with("text/plain; version=0.0.4"));
        let types = response.body.lines().filter_map(|line| line.strip_prefix("# TYPE "));
        let types: Vec<_> = types.map(|line| line.split_once(' ').unwrap()).collect();
        assert!(types.len() > 20);
        for (name, kind) in types {
            response.mentions(&format!("# HELP {name} "));
            assert!(name.starts_with("levee_") && kind != "summary", "{name}");
            assert_eq!(name.ends_with("_total"), kind == "counter", "{name}");
        }
    }
);
