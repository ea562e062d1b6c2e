"""What applications do with redis-py, in both protocols."""

import os
import unittest
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import redis
from redis.client import Pipeline, PubSub

PATIENCE_SECONDS = 20


def next_message(subscriber: PubSub) -> dict[str, Any]:
    message: dict[str, Any] | None = subscriber.get_message(timeout=PATIENCE_SECONDS)
    assert message is not None, "no message came"
    return message


class Resp2(unittest.TestCase):
    protocol = 2

    def connect(self, **options: object) -> redis.Redis:
        options = {"protocol": self.protocol, "decode_responses": True, **options}
        client = redis.Redis.from_url(os.environ["REDIS_URL"], **options)
        self.addCleanup(client.close)
        return client

    def setUp(self) -> None:
        self.redis = self.connect()
        self.redis.flushall()

    def test_a_session_is_a_hash_with_a_deadline(self) -> None:
        pipeline = self.redis.pipeline()
        pipeline.hset("session", items=["user", "ada", "theme", "dark"])
        pipeline.expire("session", 3600)

        self.assertEqual(pipeline.execute(), [2, True])
        self.assertEqual(self.redis.hgetall("session"), {"user": "ada", "theme": "dark"})
        self.assertIn(self.redis.ttl("session"), range(3500, 3601))

    def test_a_leaderboard_ranks_by_score(self) -> None:
        self.redis.zadd("scores", {"ada": 10, "bob": 20, "eve": 15})

        self.assertEqual(self.redis.zincrby("scores", 12.5, "ada"), 22.5)
        self.assertEqual(self.redis.zrange("scores", 0, 1, desc=True), ["ada", "bob"])
        self.assertEqual(self.redis.zrevrank("scores", "eve"), 2)

    def test_a_pipeline_goes_on_after_an_error(self) -> None:
        pipeline = self.redis.pipeline(transaction=False)
        pipeline.set("name", "ada")
        pipeline.incr("name")
        pipeline.get("name")

        stored, refused, name = pipeline.execute(raise_on_error=False)

        self.assertEqual((stored, name), (True, "ada"))
        self.assertIsInstance(refused, redis.ResponseError)

    def test_watch_turns_away_a_transaction_that_lost_a_race(self) -> None:
        self.redis.set("stock", 5)
        with self.redis.pipeline() as pipeline:
            pipeline.watch("stock")
            self.redis.decr("stock")
            pipeline.multi()
            pipeline.set("stock", 0)
            self.assertRaises(redis.WatchError, pipeline.execute)
        self.assertEqual(self.redis.get("stock"), "4")

    def test_racing_transactions_lose_no_update(self) -> None:
        def deposit(pipeline: Pipeline) -> None:
            balance = int(str(pipeline.get("balance") or 0))
            pipeline.multi()
            pipeline.set("balance", balance + 1)

        with ThreadPoolExecutor(4) as threads:
            list(threads.map(lambda _: self.redis.transaction(deposit, "balance"), range(40)))
        self.assertEqual(self.redis.get("balance"), "40")

    def test_a_lock_has_one_owner_at_a_time(self) -> None:
        first, second = (self.redis.lock("report", timeout=60) for _ in range(2))
        with first:
            self.assertFalse(second.acquire(blocking=False))
            first.extend(60)
            self.assertIn(self.redis.ttl("report"), range(61, 121))
        self.assertTrue(second.acquire(blocking=False))

        self.redis.set("report", "a later owner's token")
        self.assertRaises(redis.exceptions.LockNotOwnedError, second.release)

    def test_a_script_is_loaded_again_after_a_flush(self) -> None:
        is_allowed = self.redis.register_script("""
            local count = redis.call('INCR', KEYS[1])
            redis.call('EXPIRE', KEYS[1], 60, 'NX')
            return count <= tonumber(ARGV[1]) and 1 or 0
        """)
        self.assertEqual(is_allowed(keys=["visits"], args=[2]), 1)
        self.redis.script_flush()
        self.assertEqual([is_allowed(keys=["visits"], args=[2]) for _ in range(2)], [1, 0])

    def test_a_subscriber_hears_a_pattern(self) -> None:
        with self.redis.pubsub() as subscriber:
            subscriber.psubscribe("news.*")
            self.assertEqual(next_message(subscriber)["type"], "psubscribe")

            self.assertEqual(self.redis.publish("news.tides", "high"), 1)

            message = next_message(subscriber)
            self.assertEqual((message["channel"], message["data"]), ("news.tides", "high"))

    def test_a_consumer_takes_over_what_another_left(self) -> None:
        self.redis.xgroup_create("orders", "packers", mkstream=True)
        order = self.redis.xadd("orders", {"item": "kite"})
        self.assertTrue(self.redis.xreadgroup("packers", "ada", {"orders": ">"}))

        _, claimed, _ = self.redis.xautoclaim("orders", "packers", "bob", min_idle_time=0)

        self.assertEqual(claimed, [(order, {"item": "kite"})])
        self.assertEqual(self.redis.xack("orders", "packers", order), 1)
        self.assertEqual(self.redis.xpending("orders", "packers")["pending"], 0)

    def test_a_client_side_cache_is_told_of_a_change(self) -> None:
        self.redis.set("price", 10)
        with self.connect(protocol=2).pubsub() as listener:
            listener.subscribe("__redis__:invalidate")
            self.assertEqual(next_message(listener)["type"], "subscribe")
            (listed,) = self.redis.client_list(_type="pubsub")
            reader = self.connect(single_connection_client=True)
            reader.client_tracking_on(clientid=int(listed["id"]))
            cache = {"price": reader.get("price")}

            self.redis.set("price", 12)

            for key in next_message(listener)["data"]:
                del cache[key]
            self.assertEqual(cache, {})

    def test_a_wrong_password_is_an_authentication_error(self) -> None:
        self.assertRaises(redis.AuthenticationError, self.redis.auth, "wrong")


class Resp3(Resp2):
    protocol = 3
