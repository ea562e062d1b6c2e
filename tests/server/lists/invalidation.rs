//! A change drops the lists that it could matter to, and no others that can be told apart.

use serde_json::json;

use super::{articles, path, request};
use crate::support::{Config, Database, Levee, Request, wait_until};

const LISTS: [&str; 8] = [
    "shelf=eq.1",
    "shelf=eq.2",
    "shelf=in.(2,7)&order=price",
    "tag=eq.red",
    "tag=eq.red&shelf=eq.2",
    "id=eq.3&price=gt.0",
    "or=(shelf.eq.2,id.eq.0)",
    "price=eq.100",
];

/// Which of [`LISTS`] a change drops, each as its place there.
fn dropped_by(levee: &Levee, change: impl FnOnce()) -> Vec<usize> {
    LISTS.iter().for_each(|query| drop(levee.cache(&path(query))));
    change();
    (0..LISTS.len()).filter(|&at| !levee.list(LISTS[at]).has_status(200).is_hit()).collect()
}

on_both!(
    fn an_equality_outlives_changes_to_rows_that_never_had_its_value(db: &Database) {
        let levee = articles(db).serve();
        for (change, dropped) in [
            ("update articles set price = 1 where id = 2", &[0, 6, 7][..]),
            ("update articles set price = 1 where id = 1", &[0, 3, 6, 7]),
            ("update articles set shelf = 2 where id = 1", &[0, 1, 2, 3, 4, 6, 7]),
            ("insert into articles (id) values (7)", &[6, 7]),
            ("delete from articles where id = 3", &[1, 2, 3, 4, 5, 6, 7]),
            ("update products set stock = 1", &[]),
        ] {
            let outside = || {
                db.execute(change);
                levee.wait_for_the_log(db);
            };
            assert_eq!(dropped_by(&levee, outside), dropped, "{change}");
        }
    }

    fn a_write_through_levee_drops_its_lists_and_those_of_its_cascades(db: &Database) {
        let levee = articles(db).without_polling().serve();
        let patch = || _ = levee.patch("/v1/articles/2", json!({"tag": "red"})).has_status(200);
        assert_eq!(dropped_by(&levee, patch), [0, 3, 6, 7]);

        let cascade = || _ = levee.delete("/v1/categories/1").has_status(204);
        assert_eq!(dropped_by(&levee, cascade), [0, 3, 6, 7]);
        levee.list("tag=eq.red").has_ids(&[3]);
    }

    fn a_truncation_and_a_manual_flush_drop_every_list(db: &Database) {
        let levee = articles(db).serve();
        let forget = || levee.invalidate(json!({"resource": "articles", "keys": [2]}));
        assert_eq!(dropped_by(&levee, forget).len(), LISTS.len());

        db.execute(db.pick("truncate articles", "delete from articles"));
        levee.wait_for_the_log(db);
        LISTS.iter().for_each(|query| _ = levee.list(query).has_ids(&[]));
    }

    fn a_change_of_too_many_rows_to_log_shows(db: &Database) {
        db.add_products_up_to(12_000);
        db.execute("create index products_by_stock on products (stock)");
        let levee = Config::shop(db).serve();
        let path = "/v1/products?stock=eq.12000";
        levee.cache(path).has_ids(&[]);
        db.execute("update products set stock = id");
        levee.read_until(path, |it| it.body != "[]").has_ids(&[12_000]);
    }

    fn equal_requests_share_an_entry(db: &Database) {
        let levee = articles(db).serve();
        levee.list("shelf=eq.1&live=eq.true&order=price&limit=2").was_a_miss();
        levee.list("limit=2&order=price.asc&select=*&live=eq.True&shelf=eq.01").was_a_hit();
        levee
            .send(request("and=(live.eq.t,shelf.in.(1))&order=price").header("range", "0-1"))
            .was_a_hit();
    }

    fn an_index_that_is_added_later_narrows_once_the_log_is_installed_again(db: &Database) {
        let levee = articles(db).short_staleness().serve();
        db.execute("create index articles_by_price on articles (price)");
        let advice = db.levee(&["check"]).run();
        assert!(advice.stdout.contains("does not record \"price\""), "{advice}");

        db.levee(&["watch", "install"]).run().succeeded();
        wait_until("a list outlives a change to another price", || {
            levee.cache_vouched(&path("price=eq.100.0"));
            levee.patch("/v1/articles/2", json!({"name": "vise"})).has_status(200);
            levee.list("price=eq.100.0").is_hit()
        });
        levee.patch("/v1/articles/2", json!({"price": "100.00"})).has_status(200);
        levee.list("price=eq.100.0").has_ids(&[2, 3]);
    }

    fn a_row_with_a_null_key_or_a_huge_value_still_drops_its_lists(db: &Database) {
        let levee = articles(db).set("resources.articles.key", vec!["sku"]).serve();
        levee.cache(&path("id=gt.4&price=eq.9")).has_ids(&[5]);
        let huge = "x".repeat(20_000);
        let of_huge = format!("tag=eq.{huge}&select=id");
        levee.cache(&path(&of_huge)).has_ids(&[]);

        db.execute(&format!("update articles set price = 0, tag = '{huge}' where id = 5"));
        levee.wait_for_the_log(db);
        levee.list("id=gt.4&price=eq.9").has_ids(&[]);
        levee.list(&of_huge).has_ids(&[5]);
    }

    fn a_new_column_shows_in_a_strong_read_of_a_cached_list(db: &Database) {
        let levee = Config::shop(db).serve();
        levee.cache("/v1/products?stock=gt.25");
        levee.get("/v1/products?stock=gt.25").was_a_hit();
        db.execute("alter table products add colour text default 'red'");
        levee.send(Request::strong("/v1/products?stock=gt.25")).mentions("red");
        levee.get("/v1/products?stock=gt.25").mentions("red");
    }

    fn an_unwatched_list_ages_out_and_any_write_drops_it(db: &Database) {
        let levee = articles(db).short_staleness().serve_without_installing();
        levee.ages_out(&path("shelf=eq.1"));
        levee.cache(&path("shelf=eq.1"));
        levee.delete("/v1/categories/1").has_status(204);
        levee.list("shelf=eq.1").has_ids(&[]);
    }
);

on_sqlite!(
    fn a_row_that_replace_deletes_leaves_its_lists(db: &Database) {
        let levee = articles(db).serve();
        for (replacement, query, left) in [
            ("(id, shelf) values (1, 2)", "tag=eq.red", &[3][..]),
            ("(id, sku) values (9, 'A-2')", "shelf=eq.1", &[6]),
        ] {
            levee.cache(&path(query));
            db.execute(&format!("replace into articles {replacement}"));
            levee.wait_for_the_log(db);
            levee.list(query).has_ids(left);
        }
    }
);

on_postgres!(
    fn dropping_a_logged_column_does_not_make_each_write_a_change_of_the_whole_table(
        db: &Database,
    ) {
        let levee = articles(db).serve();
        db.execute("alter table articles add twin integer; create index on articles (twin)");
        let config = db.read("levee.toml").replace(r#""seen"]"#, r#""seen", "twin"]"#);
        std::fs::write(db.path("other.toml"), config).unwrap();
        db.levee(&["watch", "install", "--config", "other.toml"]).run().succeeded();
        db.execute("alter table articles drop twin");
        levee.cache("/v1/articles/1");
        levee.send(Request::strong("/v1/articles/1")).has_status(200);

        let outside = || {
            db.execute("update articles set price = 1 where id = 2");
            levee.wait_for_the_log(db);
        };
        assert_eq!(dropped_by(&levee, outside), [0, 6, 7]);
    }

    fn a_value_is_the_same_however_its_writer_spells_it(db: &Database) {
        db.execute(
            r#"create collation caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
               create table events (id integer primary key, at timestamptz, code char(4), ratio float8,
                   who text collate caseless);
               create index on events (at, code, ratio, who)"#,
        );
        let levee = Config::new(db, &["categories", "events"]).serve();
        let lists = [
            "at=eq.2024-01-31T09:30:00Z",
            "code=eq.ab",
            "ratio=eq.0.30000000000000004",
            "who=eq.ANN",
        ]
        .map(|query| format!("/v1/events?{query}"));
        lists.iter().for_each(|path| _ = levee.cache(path).has_ids(&[]));

        db.execute(
            "set timezone = 'Asia/Kolkata'; set datestyle = 'German'; set extra_float_digits = -3;
             insert into events values (1, '2024-01-31 15:00', 'ab ', 0.1::float8 + 0.2, 'ann')",
        );
        lists
            .iter()
            .for_each(|path| _ = levee.read_until(path, |it| it.body != "[]").has_ids(&[1]));
    }
);
