// One product is bought at a steady rate while a crowd reads it. This script writes: each purchase
// inserts a row in ORDERS.

import { sleep } from "k6";
import { DURATION, FIRST_KEY, begin, commonOptions, insert, read, setting, steady } from "./levee.js";

const ORDERS = __ENV.ORDERS || "orders";
const ORDER = __ENV.ORDER || JSON.stringify({ item: FIRST_KEY });

export const options = {
  ...commonOptions,
  scenarios: {
    buyers: steady("buyer", setting("RATE", 500), 0.5),
    readers: {
      executor: "constant-vus",
      exec: "reader",
      vus: setting("CLIENTS", 1000),
      duration: `${setting("DELAY", 0) + DURATION}s`,
    },
  },
};

export function setup() {
  begin();
}

export function buyer() {
  insert("buyer", ORDERS, ORDER);
}

/** Looks once a second, each time at a moment of its own. */
export function reader() {
  const pause = Math.random();
  sleep(pause);
  read("reader", FIRST_KEY);
  sleep(1 - pause);
}
