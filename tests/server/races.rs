//! Schedules that lose in a naive cache, forced with locks and held replies.

use std::thread;

use serde_json::json;

use crate::support::{Config, Database, LOAD, Levee, Proxy, Request, wait_until};

const ANVIL: &str = "/v1/products/1";

fn take_one_anvil() -> Request {
    Request::new("PATCH", ANVIL).json(json!({"stock": 9}))
}

/// Holds back a load that has read stock 10, while `write` makes it 9.
fn overtake_a_load(levee: &Levee, proxy: &Proxy, write: impl FnOnce()) {
    let mut early = proxy.hold_reply_to(LOAD, || levee.begin(&Request::get(ANVIL)));

    write();

    // A later reader must not join the outdated load, nor must that load be stored.
    levee.get(ANVIL).has("stock", 9);
    proxy.release();
    early.receive().has_status(200);
    levee.cache(ANVIL).has("stock", 9);
}

on_postgres!(
    fn a_slow_load_is_overtaken_by_a_write_through_levee(db: &Database) {
        let proxy = Proxy::to(db);
        let levee = Config::shop(db).through(&proxy).without_polling().serve();

        overtake_a_load(&levee, &proxy, || {
            levee.send(take_one_anvil()).has_status(200);
        });
    }

    fn a_slow_load_is_overtaken_by_an_outside_write(db: &Database) {
        let proxy = Proxy::to(db);
        let levee = Config::shop(db).through(&proxy).serve();

        overtake_a_load(&levee, &proxy, || {
            db.execute("update products set stock = 9 where id = 1");
            levee.wait_for_the_log(db);
        });
    }

    fn a_slow_load_is_overtaken_by_a_truncation(db: &Database) {
        let proxy = Proxy::to(db);
        let levee = Config::shop(db).through(&proxy).serve();

        overtake_a_load(&levee, &proxy, || {
            db.execute("truncate products; insert into products values (1, 'anvil', 9)");
            levee.wait_for_the_log(db);
        });
    }

    fn a_slow_load_of_an_unwatched_row_is_as_old_as_its_query(db: &Database) {
        let proxy = Proxy::to(db);
        let levee = Config::shop(db).through(&proxy).short_staleness().serve_without_installing();

        overtake_a_load(&levee, &proxy, || {
            db.execute("update products set stock = 9 where id = 1");
            levee.ages_out("/v1/categories/1");
        });
    }

    fn commits_out_of_order_all_show(db: &Database) {
        let levee = Config::shop(db).serve();
        levee.cache(ANVIL);
        levee.cache("/v1/products/2");
        let mut first = db.begin("update products set stock = 11 where id = 1");
        let mut second = db.begin("update products set stock = 21 where id = 2");

        // The log's reader passes both open transactions before either ends.
        levee.wait_for_the_log(db);
        second.execute("commit");
        levee.shows("/v1/products/2", "stock", 21);
        levee.get(ANVIL).has("stock", 10).was_a_hit();
        first.execute("commit");

        levee.shows(ANVIL, "stock", 11);
    }

    fn many_readers_of_a_cold_key_cost_one_query(db: &Database) {
        let proxy = Proxy::to(db);
        let levee = Config::shop(db).through(&proxy).serve();
        levee.wait_for_filter("products");
        let at_start = proxy.statements_with("products");
        let read = || levee.begin(&Request::get(ANVIL));

        let mut leader = proxy.hold_reply_to(LOAD, read);
        let followers = [(); 50].map(|()| read());
        levee.wait_for_the_log(db);
        proxy.release();

        leader.receive().has("name", "anvil").was_a_miss();
        let responses = followers.map(|mut follower| follower.receive());
        let mut late =
            responses.iter().filter(|response| !response.has("id", 1).is_hit()).peekable();
        assert!(late.peek().is_some(), "no reader joined the load");
        for response in late {
            response.has_header("cache-status", "levee; fwd=miss; collapsed");
        }
        assert_eq!(proxy.statements_with("products") - at_start, 1);
    }

    fn a_load_outlives_the_client_that_began_it(db: &Database) {
        let proxy = Proxy::to(db);
        let levee = Config::shop(db).through(&proxy).serve();
        levee.wait_for_filter("products");
        let at_start = proxy.statements_with("products");
        let leader = proxy.hold_reply_to(LOAD, || levee.begin(&Request::get(ANVIL)));
        let mut follower = levee.begin(&Request::get(ANVIL));

        drop(leader);
        levee.wait_for_the_log(db);
        proxy.release();

        follower.receive().has("name", "anvil");
        levee.get(ANVIL).was_a_hit();
        assert_eq!(proxy.statements_with("products") - at_start, 1);
    }

    fn a_write_whose_client_hangs_up_during_commit_still_invalidates(db: &Database) {
        let proxy = Proxy::to(db);
        let levee = Config::shop(db).through(&proxy).without_polling().serve();
        let client = proxy.hold_reply_to("update ", || levee.begin(&take_one_anvil()));
        // Loaded between the update and its commit, this entry is about to be outdated.
        levee.cache(ANVIL).has("stock", 10);
        proxy.hold_reply_to("commit", || ());

        drop(client);
        levee.cache("/v1/categories/1");
        proxy.release();

        levee.shows(ANVIL, "stock", 9);
    }

    fn a_write_whose_client_hangs_up_behind_a_lock_runs_to_its_end(db: &Database) {
        let levee = Config::shop(db).without_polling().serve();
        levee.cache(ANVIL);
        let mut holder = db.begin("select from products where id = 1 for update");
        let client = levee.begin(&take_one_anvil());
        db.wait_for_lock_waiters(1);

        drop(client);
        levee.cache("/v1/categories/1");
        holder.execute("rollback");

        levee.shows(ANVIL, "stock", 9);
    }

    fn a_commit_whose_reply_is_lost_is_504_and_is_not_retried(db: &Database) {
        let proxy = Proxy::to(db);
        let levee = Config::shop(db).through(&proxy).without_polling().serve();
        levee.cache(ANVIL);
        let mut client = proxy.hold_reply_to("commit", || levee.begin(&take_one_anvil()));

        proxy.cut_pool();

        client.receive().is_error(504);
        levee.get(ANVIL).has("stock", 9);
        assert_eq!(db.count("levee.change_log"), 1);
    }

    fn a_write_cut_off_before_commit_is_503_and_changes_nothing(db: &Database) {
        let proxy = Proxy::to(db);
        let levee = Config::shop(db).through(&proxy).serve();
        let mut client = proxy.hold_reply_to("products", || levee.begin(&take_one_anvil()));

        proxy.go_down();

        client.receive().is_error(503);
        assert_eq!(db.execute("select stock from products where id = 1"), ["10"]);
    }
);

on_both!(
    fn a_client_that_hangs_up_in_the_middle_of_its_body_changes_nothing(db: &Database) {
        let levee = Config::shop(db).serve();
        // What is sent would be a whole JSON object, were the rest not still to come.
        let patch = Request::new("PATCH", ANVIL).json("{\"stock\": 9}  ");
        let mut client = levee.connect();
        client.announce(&patch);

        client.write(patch.body().trim_ascii_end()).stop_sending();

        if !client.is_closed_by_server() {
            client.receive().is_error(400);
        }
        levee.patch(ANVIL, json!({"name": "axe"})).has("stock", 10);
    }

    fn under_concurrent_reads_no_writer_ever_reads_an_older_value(db: &Database) {
        let levee = &Config::shop(db).serve();

        thread::scope(|scope| {
            let writers = [1, 2, 3].map(|id| {
                scope.spawn(move || {
                    let path = format!("/v1/products/{id}");
                    for stock in 100..160 {
                        levee.patch(&path, json!({"stock": stock})).has_status(200);
                        levee.get(&path).has("stock", stock);
                    }
                })
            });
            wait_until("the writers finish", || {
                let reads = (0..12).map(|n| Request::get(&format!("/v1/products/{}", n % 3 + 1)));
                assert_eq!(levee.statuses_of(reads), [200; 12]);
                writers.iter().all(|writer| writer.is_finished())
            });
        });
    }

    /// A cursor on the log's serial ids would miss some of these commits.
    fn no_commit_of_eight_concurrent_writers_is_missed(db: &Database) {
        db.add_products_up_to(200);
        let levee = Config::shop(db).serve();
        let path = |id| format!("/v1/products/{id}");
        for id in 1..=200 {
            levee.cache(&path(id));
        }

        thread::scope(|scope| {
            for writer in 1..=8 {
                scope.spawn(move || {
                    let mut session = db.session();
                    let dawdle = db.pick("select pg_sleep(random() / 50);", "");
                    for id in (writer..=200).step_by(8) {
                        session.execute(&format!(
                            "begin; update products set stock = 99 where id = {id}; {dawdle} commit"
                        ));
                    }
                });
            }
        });

        for id in 1..=200 {
            levee.shows(&path(id), "stock", 99);
        }
    }
);
