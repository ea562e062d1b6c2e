//! Keys that wait for their turn at the database share a query.
//!
//! A low `max_queries_per_second` makes them wait, and the slower the machine the more of them.

use serde_json::json;

use super::{
    SHORT_TTL, SPARED_BY_BATCHING, outlive_short_ttl, product, read_products, send_at_once,
};
use crate::support::{Config, Database, Request, wait_until};

fn paced(db: &Database) -> Config<'_> {
    db.add_products_up_to(100);
    Config::shop(db).set("cache.bloom", false).set("database.max_queries_per_second", 5)
}

on_both!(
    fn waiting_misses_share_queries_and_each_gets_its_own_answer(db: &Database) {
        let levee = paced(db).serve();
        let ids = (61..=120).rev();

        let reads = send_at_once(&levee, ids.clone().map(product));

        for (id, read) in ids.zip(reads) {
            if id <= 100 { read.has("id", id) } else { read.is_error(404) }.was_a_miss();
        }
        let loads = levee.loads();
        assert!(loads <= 15, "{loads} queries");
        assert_eq!(levee.metric(SPARED_BY_BATCHING) as usize, 60 - loads);
        levee.get("/v1/products/100").was_a_hit();
        levee.get("/v1/products/101").came_from("null");
    }

    fn rows_that_expire_together_are_refreshed_in_few_queries(db: &Database) {
        let levee = paced(db).set("cache.ttl", SHORT_TTL).serve();
        levee.warm(json!({"resource": "products"}));
        let before = levee.loads();
        outlive_short_ttl();

        for read in read_products(&levee, 1..=100) {
            read.came_from("refreshing");
        }

        wait_until("every row has been loaded twice", || {
            levee.loads() + levee.metric(SPARED_BY_BATCHING) as usize == 200
        });
        let refreshes = levee.loads() - before;
        assert!(refreshes <= 25, "{refreshes} queries");
    }

    fn one_bad_key_fails_no_other_in_its_batch(db: &Database) {
        let config = paced(db).set("resources.products.key", vec!["stock"]);
        db.execute("update products set stock = id; update products set stock = 2 where id = 100");
        let levee = config.serve();
        levee.get("/v1/categories/1").has_status(200);

        let reads = send_at_once(&levee, (1..=4).map(product));

        assert_eq!(Vec::from_iter(reads.iter().map(|read| read.status)), [200, 409, 200, 200]);
    }
);

on_postgres!(
    fn a_key_that_only_postgres_can_refuse_is_skipped_by_a_warm_up(db: &Database) {
        db.execute(
            "create table spans (span interval primary key);
             insert into spans values ('1 day'), ('2 days'), ('3 days')",
        );
        let levee = Config::new(db, &["spans"]).serve();
        let keys = ["1 day", "soon", "2 days", "3 days"];

        assert_eq!(levee.warm(json!({"resource": "spans", "keys": keys})), (3, 1));

        levee.get("/v1/spans/2%20days").was_a_hit();
        assert_eq!(levee.statuses_of(vec![Request::get("/v1/spans/soon"); 2]), [400, 400]);
    }
);
