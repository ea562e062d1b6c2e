// A crowd that reads one key at the same moment, in waves.

import { sleep } from "k6";
import http from "k6/http";
import { BASE_URL, FIRST_KEY, begin, commonOptions, read, setting } from "./levee.js";

const WAVES = setting("WAVES", 3);
const INTERVAL = setting("INTERVAL", 2);
const CONNECTING_SECONDS = 2;

export const options = {
  ...commonOptions,
  scenarios: { crowd: { executor: "per-vu-iterations", vus: setting("CLIENTS", 1000) } },
};

export function setup() {
  return begin(CONNECTING_SECONDS * 1000);
}

/** @param {number} start When the first wave is due. */
export default function (start) {
  // Connecting first keeps the first wave as tight as the others.
  http.get(`${BASE_URL}/healthz`);
  for (let wave = 0; wave < WAVES; wave++) {
    sleep(Math.max(0, (start - Date.now()) / 1000 + wave * INTERVAL));
    read(`wave-${wave}`, FIRST_KEY);
  }
}
