// Reads of random keys at a steady rate. Some can be strong, and some for keys that do not exist.

import { KEYS, begin, commonOptions, randomKey, read, setting, steady } from "./levee.js";

const ROLE = __ENV.ROLE || "reader";
const ABSENT_SHARE = setting("ABSENT_SHARE", 0);
const STRONG_SHARE = setting("STRONG_SHARE", 0);

export const options = {
  ...commonOptions,
  scenarios: { readers: steady("reader", setting("RATE", 500), 0.25) },
};

export function setup() {
  begin();
}

export function reader() {
  const absent = Math.random() < ABSENT_SHARE;
  const strong = Math.random() < STRONG_SHARE;
  read(strong ? "strong" : ROLE, randomKey() + (absent ? KEYS : 0), { absent, strong });
}
