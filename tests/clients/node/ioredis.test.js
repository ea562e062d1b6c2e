// What applications do with ioredis, in both protocols.

import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { once } from "node:events";
import { after, beforeEach, describe, test } from "node:test";

import { Redis } from "ioredis";

import { setting, untilBlocked } from "./support.js";

const RELEASE = `
  if redis.call("GET", KEYS[1]) == ARGV[1] then return redis.call("DEL", KEYS[1]) end
  return 0`;

for (const protocol of /** @type {const} */ ([2, 3])) {
  describe(`RESP${protocol}`, () => {
    const connect = () => new Redis(setting("REDIS_URL"), { protocol });
    const redis = connect();
    beforeEach(() => redis.flushall());
    after(() => redis.quit());

    test("a session keeps its bytes and its deadline", async () => {
      const session = Buffer.from([0, 13, 10, 255]);
      await redis.set("session", session, "EX", 3600);

      assert.deepEqual(await redis.getBuffer("session"), session);
      assert((await redis.ttl("session")) > 3500);
    });

    test("a transaction counts a visit and ranks the page", async () => {
      const visit = redis.multi().hincrby("visits", "/shop", 1).zincrby("pages", 1.5, "/shop");

      assert.deepEqual(await visit.exec(), [
        [null, 1],
        [null, "1.5"],
      ]);
      assert.deepEqual(await redis.hgetall("visits"), { "/shop": "1" });
    });

    test("a scan finds every key that a pipeline wrote", async () => {
      const keys = Array.from({ length: 500 }, (_, number) => `user:${number}`);
      await redis.pipeline([...keys, "other"].map((key) => ["set", key, "x"])).exec();

      const pages = await redis.scanStream({ match: "user:*" }).toArray();

      assert.deepEqual(new Set(pages.flat()), new Set(keys));
    });

    test("a blocked worker is handed the next job", async (context) => {
      const worker = connect();
      context.after(() => worker.disconnect());
      const taken = worker.blmove("jobs", "working", "LEFT", "RIGHT", 0);
      await untilBlocked(redis, 1);

      await redis.rpush("jobs", "resize");

      assert.equal(await taken, "resize");
      assert.deepEqual(await redis.lrange("working", 0, -1), ["resize"]);
    });

    test("a lock is released only with its token", async () => {
      assert.equal(await redis.set("lock", "mine", "PX", 60_000, "NX"), "OK");
      assert.equal(await redis.set("lock", "yours", "PX", 60_000, "NX"), null);

      assert.equal(await redis.eval(RELEASE, 1, "lock", "yours"), 0);
      assert.equal(await redis.eval(RELEASE, 1, "lock", "mine"), 1);
    });

    test("a subscriber that is cut off comes back and hears again", async (context) => {
      const subscriber = connect();
      context.after(() => subscriber.disconnect());
      await subscriber.subscribe("news");
      const back = once(subscriber, "ready");
      assert.equal(await redis.call("CLIENT", "KILL", "TYPE", "pubsub"), 1);
      await back;
      await subscriber.ping();

      const heard = once(subscriber, "message");
      assert.equal(await redis.publish("news", "high tide"), 1);

      assert.deepEqual(await heard, ["news", "high tide"]);
    });
  });
}
