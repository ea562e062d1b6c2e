// What the scripts share: their settings, and requests whose answers are checked and counted.
// ../README.md lists the variables.

import { check } from "k6";
import http from "k6/http";

/**
 * @param {string} name An environment variable.
 * @param {number} fallback Its default.
 */
export function setting(name, fallback) {
  const value = Number(__ENV[name] || fallback);
  if (!(value >= 0)) {
    throw new Error(`${name} must be a number from 0 up, not "${__ENV[name]}"`);
  }
  return value;
}

export const BASE_URL = (__ENV.BASE_URL || "http://127.0.0.1:8080").replace(/\/$/, "");
export const FIRST_KEY = setting("FIRST_KEY", 1);
export const KEYS = setting("KEYS", 10000);
export const DURATION = setting("DURATION", 10);
const RESOURCE = __ENV.RESOURCE || "items";
const KEY_COLUMN = __ENV.KEY_COLUMN || "id";
const TIMEOUT = "15s";
const ERRORS = ["limited", "refused", "failed", "wrong"];

/** @type {import("k6/options").Options} */
export const commonOptions = {
  // Without the URL, which would make a time series of every key.
  systemTags: ["status", "scenario", "check"],
  summaryTrendStats: ["med", "p(99)", "max"],
};

/**
 * A scenario that calls the exported function `exec` at a fixed rate, however slow the answers are.
 * @param {string} exec
 * @param {number} rate Calls a second.
 * @param {number} patience How many seconds answers can take before the clients run out.
 * @returns {import("k6/options").Scenario}
 */
export function steady(exec, rate, patience) {
  return {
    executor: "constant-arrival-rate",
    exec,
    rate,
    startTime: `${setting("DELAY", 0)}s`,
    duration: `${DURATION}s`,
    preAllocatedVUs: Math.ceil(rate * patience),
  };
}

/** @param {string} line For load/run, which judges and draws the run. */
function log(line) {
  if (__ENV.LOG_ANSWERS) {
    console.log(line);
  }
}

/**
 * Says when the load begins, and returns that time.
 * @param {number} milliseconds From now.
 */
export function begin(milliseconds = 0) {
  const start = Date.now() + milliseconds;
  log(`${start}`);
  return start;
}

export function randomKey() {
  return FIRST_KEY + Math.floor(Math.random() * KEYS);
}

/**
 * @param {string} role The kind of client.
 * @param {number} key
 * @param {{absent?: boolean, strong?: boolean}} how Whether the row should not exist, and whether
 *   to ask for a strong read.
 */
export function read(role, key, { absent = false, strong = false } = {}) {
  /** @type {Record<string, string>} */
  const headers = strong ? { "Cache-Control": "no-cache" } : {};
  const sent = Date.now();
  const response = http.get(`${BASE_URL}/v1/${RESOURCE}/${key}`, { headers, timeout: TIMEOUT });
  const row = response.status === 200 ? JSON.parse(String(response.body)) : undefined;
  const isRight = absent ? response.status === 404 : Number(row?.[KEY_COLUMN]) === key;
  record(role, sent, response, isRight, row?.stock);
}

/**
 * @param {string} role The kind of client.
 * @param {string} resource
 * @param {string} json The new row.
 */
export function insert(role, resource, json) {
  const headers = { "Content-Type": "application/json" };
  const sent = Date.now();
  const response = http.post(`${BASE_URL}/v1/${resource}`, json, { headers, timeout: TIMEOUT });
  record(role, sent, response, response.status === 201);
}

/**
 * @param {string} role
 * @param {number} sent
 * @param {import("k6/http").Response} response
 * @param {boolean} isRight
 * @param {number} stock
 */
function record(role, sent, response, isRight, stock = NaN) {
  const received = Date.now();
  const outcome = outcomeOf(response, isRight);
  // The summary then counts each role's answers by outcome.
  check(outcome, { [`${role}: ${outcome}`]: () => !ERRORS.includes(outcome) });
  log(`${role} ${sent} ${received} ${response.timings.duration} ${outcome} ${stock}`);
}

/**
 * @param {import("k6/http").Response} response
 * @param {boolean} isRight
 */
function outcomeOf({ status, headers }, isRight) {
  if (!isRight) {
    return { 200: "wrong", 404: "wrong", 429: "limited", 503: "refused" }[status] ?? "failed";
  }
  const cacheStatus = headers["Cache-Status"] ?? "";
  const word = ["refreshing", "stale", "hit"].find((word) => cacheStatus.includes(word));
  return word ?? "forwarded";
}
