// BullMQ, whose every step is a Lua script over lists, hashes, sorted sets and streams.

import assert from "node:assert/strict";
import { after, afterEach, beforeEach, test } from "node:test";

import { FlowProducer, Queue, QueueEvents, Worker } from "bullmq";
import { Redis } from "ioredis";

import { setting, untilBlocked } from "./support.js";

const NAME = "mail";
const connection = new Redis(setting("REDIS_URL"), { maxRetriesPerRequest: null });

/** @type {Queue} */
let queue;
/** @type {QueueEvents} */
let events;
/** @type {Worker} */
let worker;

/** @param {import("bullmq").Processor} processor */
function work(processor) {
  worker = new Worker(NAME, processor, { connection });
}

beforeEach(async () => {
  await connection.flushall();
  queue = new Queue(NAME, { connection });
  events = new QueueEvents(NAME, { connection, lastEventId: "0" });
  await events.waitUntilReady();
});
afterEach(() => Promise.all([worker.close(), events.close(), queue.close()]));
after(() => connection.quit());

test("a blocked worker wakes for a job, and its progress is heard", async () => {
  const progress = new Promise((resolve) => events.on("progress", ({ data }) => resolve(data)));
  work(async (job) => {
    await job.updateProgress(50);
    return `sent to ${job.data.to}`;
  });
  // The other is the reader of events.
  await untilBlocked(connection, 2);

  const job = await queue.add("welcome", { to: "ada" });

  assert.equal(await job.waitUntilFinished(events), "sent to ada");
  assert.equal(await progress, 50);
});

test("jobs run in the order of their priorities", async () => {
  const jobs = await queue.addBulk(
    [3, 1, 2].map((priority) => ({ name: "digest", data: priority, opts: { priority } })),
  );
  /** @type {number[]} */
  const order = [];

  work(async (job) => order.push(job.data));

  await Promise.all(jobs.map((job) => job.waitUntilFinished(events)));
  assert.deepEqual(order, [1, 2, 3]);
});

test("a delayed job waits for its time", async () => {
  const job = await queue.add("reminder", {}, { delay: 300 });
  assert.equal(await job.getState(), "delayed");

  work(async () => Date.now());

  assert((await job.waitUntilFinished(events)) >= job.timestamp + 300);
});

test("a job is retried until it succeeds or has no attempts left", async () => {
  const lucky = await queue.add("receipt", {}, { attempts: 3, backoff: 20 });
  const unlucky = await queue.add("receipt", {}, { attempts: 2 });

  work(async (job) => {
    assert(job.attemptsMade === 2, "the mail server is down");
    return "sent";
  });

  assert.equal(await lucky.waitUntilFinished(events), "sent");
  await assert.rejects(unlucky.waitUntilFinished(events), /the mail server is down/);
  assert.deepEqual(await queue.getJobCounts("completed", "failed"), { completed: 1, failed: 1 });
});

test("a parent runs with the results of its children", async (context) => {
  const flows = new FlowProducer({ connection });
  context.after(() => flows.close());
  const children = [20, 22].map((data) => ({ name: "part", queueName: NAME, data }));
  const { job: parent } = await flows.add({ name: "total", queueName: NAME, children });

  work(async (job) =>
    job.name === "part" ? job.data : Object.values(await job.getChildrenValues()).sort(),
  );

  assert.deepEqual(await parent.waitUntilFinished(events), [20, 22]);
});
