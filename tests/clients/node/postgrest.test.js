// @supabase/postgrest-js, reading and writing the shop of tests/server/clients.rs, at the path and
// with the schema that supabase-js gives it.

import assert from "node:assert/strict";
import { afterEach, test } from "node:test";

import { PostgrestClient } from "@supabase/postgrest-js";

import { setting } from "./support.js";

const client = new PostgrestClient(`${setting("LEVEE_URL")}/rest/v1`, { schema: "public" });
const products = () => client.from("products");
const ids = () => products().select("id");

/**
 * @param {PromiseLike<{ data: unknown, error: unknown }>} query
 * @param {unknown} expected
 */
async function gives(query, expected) {
  const { data, error } = await query;
  assert.deepEqual({ data, error }, { data: expected, error: null });
}

/**
 * @param {PromiseLike<{ data: unknown, error: unknown }>} query
 * @param {number[]} expected
 */
const finds = (query, expected) => gives(query, expected.map((id) => ({ id })));

/**
 * @param {PromiseLike<{ status: number, error: { code: string } | null }>} query
 * @param {number} status
 * @param {string} code
 */
async function isRefused(query, status, code) {
  const response = await query;
  assert.deepEqual([response.status, response.error?.code], [status, code]);
}

afterEach(() => gives(products().delete().gt("id", 3), null));

test("filters", async () => {
  await finds(ids().eq("id", 2), [2]);
  await finds(ids().in("id", [3, 99, 1]), [1, 3]);
  await finds(ids().in("name", ["kite", "a,b"]), [3]);
  await finds(ids().gt("stock", 10).lte("stock", 20), [2]);
  await finds(ids().ilike("name", "%K%").not("name", "like", "k%"), [2]);
  await finds(ids().or("id.eq.1,and(stock.gt.20,note.is.null)"), [1, 3]);
  await finds(ids().is("active", false), [3]);
});

test("order, pages and counts", async () => {
  await finds(ids().order("note", { ascending: false, nullsFirst: false }).limit(1), [1]);
  const page = await products().select("n:name", { count: "exact" }).range(1, 1);
  assert.deepEqual([page.status, page.data, page.count], [206, [{ n: "bucket" }], 3]);
  assert.equal((await products().select("*", { count: "exact", head: true })).count, 3);
  await isRefused(products().select("*", { count: "exact" }).range(9, 10), 416, "PGRST103");
});

test("single rows", async () => {
  await gives(products().select("name").eq("id", 1).single(), { name: "anvil" });
  await gives(ids().eq("id", 99).maybeSingle(), null);
  await isRefused(ids().eq("id", 99).single(), 406, "PGRST116");
});

test("inserts and upserts", async () => {
  await gives(products().insert({ id: 4, name: "saw" }), null);
  await gives(products().insert({ id: 5, name: "top" }).select("stock").single(), { stock: 0 });
  const rows = [{ id: 5, name: "axe", stock: 2 }, { id: 6, name: "yo-yo" }];
  await isRefused(products().insert(rows, { defaultToNull: false }), 409, "23505");
  const ignoring = { ignoreDuplicates: true, defaultToNull: false };
  await finds(products().upsert(rows, ignoring).select("id"), [6]);
  const merged = products().upsert(rows, { onConflict: "id", defaultToNull: false });
  await gives(merged.select("stock"), [{ stock: 2 }, { stock: 0 }]);
});

test("updates and deletes", async () => {
  await products().insert([{ id: 4, name: "saw" }, { id: 5, name: "top" }]).throwOnError();
  const change = () => products().update({ stock: 9 }, { count: "exact" }).gt("id", 3);
  await isRefused(change().select().single(), 406, "PGRST116");
  await finds(ids().eq("stock", 9), []);
  const changed = await change();
  assert.deepEqual([changed.status, changed.count], [204, 2]);
  await finds(ids().eq("stock", 9), [4, 5]);
  await finds(products().delete().eq("id", 4).select("id"), [4]);
  await isRefused(products().update({ stock: 0 }), 400, "missing_filter");
});

test("named queries", async () => {
  const category = { category: 1 };
  await finds(client.rpc("in_category", category).select("id"), [2, 1]);
  await finds(client.rpc("in_category", category, { get: true }).select("id").limit(1), [2]);
  assert.equal((await client.rpc("in_category", category, { head: true, count: "exact" })).count, 2);

  await gives(products().insert({ id: 4, name: "saw", stock: 3 }), null);
  await gives(client.rpc("buy", { id: 4, n: 2 }), [{ stock: 1 }]);
  await isRefused(client.rpc("buy", { id: 4, n: 2 }), 409, "no_rows");
});

test("what is outside the subset is refused", async () => {
  await isRefused(products().select("*, categories(name)"), 400, "unsupported");
  await isRefused(products().select("cost"), 400, "42703");
  await isRefused(products().delete().eq("id", 1).rollback(), 400, "PGRST122");
});
