// What the programs share: the server's address, and a way to wait for a client to block.

import assert from "node:assert/strict";
import { env } from "node:process";
import { setTimeout } from "node:timers/promises";

/** @param {string} name */
export function setting(name) {
  const value = env[name];
  assert(value, `${name} is not set: run this with tests/run`);
  return value;
}

/**
 * @param {import("ioredis").Redis} redis
 * @param {number} count
 */
export async function untilBlocked(redis, count) {
  while (!(await redis.info("clients")).includes(`blocked_clients:${count}\r`)) {
    await setTimeout(10);
  }
}
