//! Schedules that lose in a naive cache of lists, forced with held replies.

use super::{articles, path, request};
use crate::support::{Config, Database, Levee, Proxy, Request};

/// What only a list's query contains.
const LIST: &str = "select row_to_json(r.*)::text, ";

/// Holds back a load that has read articles 3 and 4, while `write` deletes the first.
fn overtake_a_load(levee: &Levee, proxy: &Proxy, query: &str, write: impl FnOnce()) {
    let mut early = proxy.hold_reply_to(LIST, || levee.begin(&request(query)));

    write();

    // A later reader must not join the outdated load, nor must that load replace its answer.
    levee.list(query).has_ids(&[4]);
    proxy.release();
    early.receive().has_ids(&[3, 4]);
    levee.list(query).has_ids(&[4]);
}

on_postgres!(
    fn a_slow_list_is_overtaken_by_a_write_through_levee(db: &Database) {
        let proxy = Proxy::to(db);
        let levee = articles(db).through(&proxy).without_polling().serve();

        overtake_a_load(&levee, &proxy, "shelf=eq.2", || {
            levee.delete("/v1/articles/3").has_status(204);
        });
    }

    fn a_slow_list_without_an_equality_is_overtaken_by_an_outside_write(db: &Database) {
        let proxy = Proxy::to(db);
        let levee = articles(db).through(&proxy).serve();

        overtake_a_load(&levee, &proxy, "shelf=gt.1", || {
            db.execute("delete from articles where id = 3");
            levee.wait_for_the_log(db);
        });
    }

    fn a_mark_that_another_list_sets_again_does_not_revive_an_outdated_load(db: &Database) {
        let proxy = Proxy::to(db);
        let levee = articles(db).through(&proxy).without_polling().serve();
        let mut early = proxy.hold_reply_to(LIST, || levee.begin(&request("shelf=eq.2")));

        levee.delete("/v1/articles/3").has_status(204);
        levee.cache(&path("shelf=eq.2&order=price"));
        proxy.release();

        early.receive().has_ids(&[3, 4]);
        levee.list("shelf=eq.2").was_a_miss().has_ids(&[4]);
    }

    fn a_load_that_is_overtaken_is_still_compressed_for_its_readers(db: &Database) {
        db.add_products_up_to(50);
        let proxy = Proxy::to(db);
        let levee = Config::shop(db).through(&proxy).serve();
        let head = Request::new("HEAD", "/v1/products").header("accept-encoding", "gzip");
        let mut early = proxy.hold_reply_to(LIST, || levee.begin(&head));

        levee.delete("/v1/products/3").has_status(204);
        proxy.release();

        early.receive_head().has_header("content-encoding", "gzip");
    }

    fn many_readers_cost_one_query_that_outlives_its_leader_and_other_shelves_writes(
        db: &Database,
    ) {
        let proxy = Proxy::to(db);
        let levee = articles(db).through(&proxy).serve();
        let leader = proxy.hold_reply_to(LIST, || levee.begin(&request("shelf=eq.2&limit=9")));
        drop(leader);

        levee.delete("/v1/articles/1").has_status(204);
        let followers = [(); 50].map(|()| levee.begin(&request("limit=9&shelf=eq.2")));
        levee.wait_for_the_log(db);
        proxy.release();

        let responses = followers.map(|mut follower| follower.receive());
        assert!(responses.iter().any(|it| it.header("cache-status").ends_with("collapsed")));
        responses.iter().for_each(|response| _ = response.has_ids(&[3, 4]));
        levee.list("shelf=eq.2&limit=9").was_a_hit();
        assert_eq!(levee.list_loads(), 1);
    }
);
