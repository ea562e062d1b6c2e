//! The `redis` crate, in both protocols.

use std::collections::{BTreeSet, HashMap};

use redis::streams::{StreamReadOptions, StreamReadReply};
use redis::{Commands, Connection, RedisResult, Script};

use super::{start, url};
use crate::support::PATIENCE;

/// Gives `test` two connections to a new Levee, for each protocol.
fn in_both_protocols(test: impl Fn(&mut Connection, &mut Connection) -> RedisResult<()>) {
    for protocol in ["resp2", "resp3"] {
        let levee = start();
        let client = redis::Client::open(format!("{}/1?protocol={protocol}", url(&levee))).unwrap();
        let [mut first, mut second] = [(); 2].map(|()| client.get_connection().unwrap());
        first.set_read_timeout(Some(PATIENCE)).unwrap();
        second.set_read_timeout(Some(PATIENCE)).unwrap();
        test(&mut first, &mut second).expect(protocol);
    }
}

#[test]
fn the_redis_crate_keeps_a_session_and_a_leaderboard() {
    in_both_protocols(|redis, _| {
        let mut login = redis::pipe();
        login.atomic().hset("session", "user", "ada").expire("session", 3600);
        login.zadd_multiple("scores", &[(10.5, "ada"), (20.0, "bob")]).exec(redis)?;

        let session: HashMap<String, String> = redis.hgetall("session")?;
        let scores: Vec<(String, f64)> = redis.zrevrange_withscores("scores", 0, -1)?;
        let keys: BTreeSet<String> = redis.scan()?.collect::<RedisResult<_>>()?;

        assert_eq!(session, [("user".into(), "ada".into())].into());
        assert_eq!(scores, [("bob".into(), 20.0), ("ada".into(), 10.5)]);
        assert_eq!(keys, ["scores".into(), "session".into()].into());
        Ok(())
    });
}

#[test]
fn the_redis_crate_retries_a_transaction_that_lost_a_race() {
    in_both_protocols(|redis, rival| {
        let mut attempts = 0;

        let (stock,): (i64,) = redis::transaction(redis, &["stock"], |redis, transaction| {
            attempts += 1;
            let stock: Option<i64> = redis.get("stock")?;
            rival.set_nx::<_, _, ()>("stock", 5)?;
            transaction.set("stock", stock.unwrap_or(0) - 1).ignore().get("stock").query(redis)
        })?;

        assert_eq!((attempts, stock), (2, 4));
        Ok(())
    });
}

#[test]
fn the_redis_crate_loads_a_script_that_tells_a_subscriber() {
    in_both_protocols(|redis, listener| {
        let mut subscriber = listener.as_pubsub();
        subscriber.subscribe("visits")?;
        let script =
            Script::new("return redis.call('PUBLISH', ARGV[1], redis.call('INCR', KEYS[1]))");

        let listeners: i64 = script.key("count").arg("visits").invoke(redis)?;

        assert_eq!((listeners, subscriber.get_message()?.get_payload::<i64>()?), (1, 1));
        Ok(())
    });
}

#[test]
fn the_redis_crate_works_off_a_stream() {
    in_both_protocols(|shop, packer| {
        packer.xgroup_create_mkstream::<_, _, _, ()>("orders", "packers", "$")?;
        let id: String = shop.xadd("orders", "*", &[("item", "kite")])?;

        let options = StreamReadOptions::default().group("packers", "ada").block(0);
        let read: StreamReadReply = packer.xread_options(&["orders"], &[">"], &options)?;

        let order = &read.keys[0].ids[0];
        assert_eq!((&order.id, order.get("item")), (&id, Some("kite".to_owned())));
        assert_eq!(packer.xack::<_, _, _, i64>("orders", "packers", &[id])?, 1);
        Ok(())
    });
}
