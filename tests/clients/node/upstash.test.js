// Upstash's REST client, through /engine.

import assert from "node:assert/strict";
import { beforeEach, describe, test } from "node:test";

import { Redis } from "@upstash/redis";

import { setting } from "./support.js";

const url = setting("UPSTASH_REDIS_REST_URL");
const token = setting("UPSTASH_REDIS_REST_TOKEN");

const VARIANTS = {
  "by default, with base64 and automatic pipelines": {},
  "with base64 and a request for each command": { enableAutoPipelining: false },
  "with plain responses": { responseEncoding: /** @type {const} */ (false) },
};

for (const [name, options] of Object.entries(VARIANTS)) {
  describe(name, () => {
    const redis = new Redis({ url, token, ...options });
    beforeEach(() => redis.flushall());

    test("a session comes back as the object that it was", async () => {
      const session = { user: "Zoë 🪁", cart: [1, 2] };
      assert.equal(await redis.set("session", session, { ex: 3600 }), "OK");

      assert.deepEqual(await redis.mget("session", "absent"), [session, null]);
      assert((await redis.ttl("session")) > 3500);
    });

    test("a value that reads like a status stays as it is", async () => {
      await redis.rpush("answers", "OK", "PONG", "");

      assert.deepEqual(await redis.lrange("answers", 0, -1), ["OK", "PONG", ""]);
      assert.equal(await redis.lpop("answers"), "OK");
      assert.deepEqual([await redis.type("answers"), await redis.ping()], ["list", "PONG"]);
    });

    test("a pipeline fills a leaderboard and reads it", async () => {
      const pipeline = redis
        .pipeline()
        .zadd("scores", { member: "ada", score: 10 }, { member: "bob", score: 20 })
        .zincrby("scores", 12.5, "ada")
        .zrange("scores", 0, -1, { rev: true, withScores: true });

      assert.deepEqual(await pipeline.exec(), [2, 22.5, ["ada", 22.5, "bob", 20]]);
    });

    test("a transaction counts, and sets the counter's deadline", async () => {
      const visit = redis.multi().hincrby("visits", "ada", 1).expire("visits", 60).hgetall("visits");

      assert.deepEqual(await visit.exec(), [1, 1, { ada: 1 }]);
    });

    test("a script runs by its text and by its digest", async () => {
      const source = "return {redis.call('INCRBY', KEYS[1], ARGV[1]), {'of', KEYS[1]}}";
      const script = redis.createScript(source);

      assert.deepEqual(await script.exec(["total"], ["2"]), [2, ["of", "total"]]);
      assert.deepEqual(await script.evalsha(["total"], ["3"]), [5, ["of", "total"]]);
      assert.deepEqual(await redis.eval(source, ["total"], [4]), [9, ["of", "total"]]);
    });

    test("a refused command throws Redis's error", async () => {
      await redis.set("name", "ada");

      await assert.rejects(redis.lpush("name", "x"), /WRONGTYPE/);
    });

    test("a wrong token changes nothing", async () => {
      const stranger = new Redis({ url, token: "wrong", ...options });

      await assert.rejects(stranger.set("name", "eve"), /WRONGPASS/);
      assert.equal(await redis.dbsize(), 0);
    });
  });
}
