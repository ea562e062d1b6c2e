//! The cached keys outlive a restart, and their rows are loaded afresh.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{
    ANVIL, BUCKET, KITE, PINNED_BYTES, SMALL_MEMORY, add_wide_products, hits_among, read_products,
    serve_again,
};
use crate::support::{Config, Database, LOAD, Levee, Proxy, wait_until};

const FILE: &str = "levee-data/hot-keys.jsonl";

/// Every later version must read this.
const FORMAT_1: &str = r#"{"levee_hot_keys":1}
["products",12,false,["1"]]
["lines",0,true,["a/é","2"]]
["products",3,false,["3"]]
"#;

fn serve_with_file(db: &Database, contents: impl AsRef<[u8]>) -> Levee {
    db.execute(
        "create table if not exists lines (cart text, line integer, primary key (cart, line));
         insert or ignore into lines values ('a/é', 2)",
    );
    fs::create_dir_all(db.path("levee-data")).unwrap();
    fs::write(db.path(FILE), contents).unwrap();
    Config::new(db, &["products", "lines"]).serve()
}

on_both!(
    fn a_restart_loads_the_cached_keys_as_their_rows_now_are(db: &Database) {
        let levee = Config::shop(db).serve();
        read_products(&levee, [1, 2]);
        levee.stop().succeeded();
        db.execute("update products set stock = 11; delete from products where id = 2");

        let levee = serve_again(db);

        assert_eq!(levee.loads(), 1);
        levee.get(ANVIL).has("stock", 11).was_a_hit();
        levee.get(BUCKET).is_error(404);
        levee.get(KITE).was_a_miss();
    }
);

on_sqlite!(
    fn the_keys_are_saved_unasked_and_so_survive_a_kill(db: &Database) {
        let levee = Config::shop(db).serve();
        levee.cache(ANVIL);

        wait_until("the keys are saved", || db.path(FILE).exists());
        drop(levee);

        serve_again(db).get(ANVIL).was_a_hit();
    }

    fn the_file_is_private_and_holds_no_row(db: &Database) {
        let levee = Config::shop(db).serve();
        levee.cache(ANVIL);

        levee.stop().succeeded();

        assert_eq!(fs::metadata(db.path(FILE)).unwrap().permissions().mode() & 0o777, 0o600);
        assert!(db.read(FILE).starts_with("{\"levee_hot_keys\":1}\n[\"products\","));
        assert!(!db.read(FILE).contains("anvil"));
    }

    fn a_file_in_format_1_is_read(db: &Database) {
        let levee = serve_with_file(db, FORMAT_1);

        assert_eq!((hits_among(&levee, [1, 3]), hits_among(&levee, [2])), (2, 0));
        levee.get("/v1/lines/a%2F%C3%A9/2").was_a_hit();
        assert!(levee.metric(PINNED_BYTES) > 0.0);
    }

    fn a_damaged_file_costs_only_what_cannot_be_read(db: &Database) {
        let cut_short = &FORMAT_1.as_bytes()[..FORMAT_1.len() - 6];
        let garbled = FORMAT_1.replace("lines\",0", "\0");
        let later = FORMAT_1.replace(":1}", ":999}");

        for (contents, hits) in [
            (cut_short, 1),
            (garbled.as_bytes(), 2),
            (later.as_bytes(), 0),
            (b"\xff\0", 0),
            (b"", 0),
        ] {
            let levee = serve_with_file(db, contents);

            assert_eq!(hits_among(&levee, [1, 3]), hits);
            levee.stop().succeeded().says("cannot read all of the saved keys");
        }
    }

    fn keys_that_no_longer_fit_the_configuration_are_passed_over(db: &Database) {
        let misfits = r#"["gone",1,true,["1"]]
["products",1,true,["anvil"]]
["products",1,true,["1","2"]]
["products",1,false,["2"]]
"#;

        let levee = serve_with_file(db, format!("{FORMAT_1}{misfits}"));

        assert_eq!(hits_among(&levee, 1..=3), 3);
    }

    fn a_restart_with_less_memory_keeps_the_hottest_keys(db: &Database) {
        add_wide_products(db);
        let levee = Config::shop(db).serve();
        read_products(&levee, (1..=400).chain((201..=220).flat_map(|id| [id; 8])));
        levee.stop().succeeded();

        let levee = Config::shop(db).set("cache.memory", SMALL_MEMORY).serve();

        assert_eq!(hits_among(&levee, 201..=220), 20);
    }

    fn a_directory_that_cannot_be_written_is_reported_and_stops_nothing(db: &Database) {
        let levee = Config::shop(db).set("engine.dir", "shop.db/data").serve();

        let job = levee.begin_warming(&json!({"resource": "products", "pin": true}));

        let error = &levee.job_ends(&job, "failed")["error"];
        assert!(error.as_str().unwrap().contains("could not be saved"), "{error}");
        levee.get(ANVIL).was_a_hit();
        levee.stop().succeeded().says("engine.dir");
    }

    fn a_configured_warm_up_displaces_saved_keys(db: &Database) {
        add_wide_products(db);
        let config = || Config::shop(db).set("cache.memory", SMALL_MEMORY);
        let levee = config().serve();
        read_products(&levee, 1..=400);
        levee.stop().succeeded();

        let levee = config()
            .set("resources.first.table", "products")
            .set("resources.first.warm.limit", 30)
            .serve();

        levee.get("/admin/jobs/1").has("loaded", 30);
    }
);

on_postgres!(
    fn a_node_that_is_stopped_before_it_has_reloaded_its_keys_keeps_them(db: &Database) {
        let proxy = Proxy::to(db);
        let levee = Config::shop(db).through(&proxy).serve();
        levee.cache(ANVIL);
        levee.stop().succeeded();

        let levee = proxy.hold_reply_to(LOAD, || Levee::start_unready(db.levee(&["serve"])));
        levee.get("/readyz").is_error(503);
        levee.stop().succeeded();

        proxy.release();
        serve_again(db).get(ANVIL).was_a_hit();
    }
);
