"""The postgrest package, reading and writing the shop of tests/server/clients.rs."""

import os
import unittest
from typing import Any

from postgrest import APIError, CountMethod, ReturnMethod, SyncPostgrestClient, SyncRequestBuilder


class Shop(unittest.TestCase):
    def setUp(self) -> None:
        self.client = self.enterContext(SyncPostgrestClient(os.environ["LEVEE_URL"] + "/v1"))
        self.addCleanup(lambda: self.products().delete().gt("id", 3).execute())

    def products(self) -> SyncRequestBuilder:
        return self.client.from_("products")

    def assert_ids(self, query: Any, ids: list[int]) -> None:  # noqa: ANN401
        self.assertEqual([row["id"] for row in query.execute().data], ids)

    def assert_refused(self, query: Any, code: str) -> None:  # noqa: ANN401
        with self.assertRaises(APIError) as raised:
            query.execute()
        self.assertEqual(raised.exception.code, code)

    def test_filters(self) -> None:
        def ids() -> Any:  # noqa: ANN401
            return self.products().select("id")

        self.assert_ids(ids().eq("id", 2), [2])
        self.assert_ids(ids().eq("id", 99), [])
        self.assert_ids(ids().gte("stock", 20).neq("name", "kite"), [2])
        self.assert_ids(ids().in_("name", ["kite", "a,b", "anvil"]), [1, 3])
        self.assert_ids(ids().ilike("name", "%K%").not_.like("name", "k*"), [2])
        self.assert_ids(ids().or_("id.eq.1,and(stock.gt.20,id.lt.9)"), [1, 3])
        self.assert_ids(ids().eq("active", True), [1, 2])
        self.assert_ids(ids().is_("note", None), [2, 3])
        self.assert_ids(ids().match({"category_id": 1, "active": True}), [1, 2])

    def test_order_pages_and_counts(self) -> None:
        by_note = self.products().select("id").order("note", nullsfirst=True).order("id", desc=True)
        self.assert_ids(by_note, [3, 2, 1])
        page = self.products().select("n:name", count=CountMethod.exact).range(1, 1).execute()
        self.assertEqual((page.data, page.count), ([{"n": "bucket"}], 3))
        head = self.products().select("*", count=CountMethod.exact, head=True).execute()
        self.assertEqual((head.data, head.count), ([], 3))

    def test_single_rows(self) -> None:
        single = self.products().select("name").eq("id", 1).single().execute()
        self.assertEqual(single.data, {"name": "anvil"})
        self.assertIsNone(self.products().select("*").eq("id", 99).maybe_single().execute())
        self.assert_refused(self.products().select("*").single(), "PGRST116")

    def test_inserts(self) -> None:
        self.assert_ids(self.products().insert({"id": 4, "name": "saw"}), [4])
        ragged: Any = [{"id": 5, "name": "top", "stock": 7}, {"id": 6, "name": "yo-yo"}]
        self.assert_refused(self.products().insert(ragged), "23502")
        made = self.products().insert(ragged, default_to_null=False).select("stock").execute()
        self.assertEqual(made.data, [{"stock": 7}, {"stock": 0}])
        quiet = self.products().insert(
            {"id": 7, "name": "rope"}, returning=ReturnMethod.minimal, count=CountMethod.exact
        )
        self.assertEqual(quiet.execute().count, 1)
        self.assert_refused(self.products().insert({"id": 1, "name": "axe"}), "23505")
        self.assert_refused(
            self.products().insert({"id": 8, "name": "x", "category_id": 9}), "23503"
        )

    def test_upserts_updates_and_deletes(self) -> None:
        self.products().insert({"id": 4, "name": "saw"}).execute()
        rows = [{"id": 4, "name": "axe"}, {"id": 5, "name": "top"}]
        self.assert_ids(self.products().upsert(rows, ignore_duplicates=True), [5])
        self.assert_ids(self.products().upsert(rows, on_conflict="id"), [4, 5])
        self.assert_ids(self.products().update({"active": False}).eq("name", "axe"), [4])
        self.assert_ids(self.products().select("id").eq("active", False), [3, 4])
        deleted = self.products().delete(count=CountMethod.exact).in_("id", [4, 5]).execute()
        self.assertEqual((len(deleted.data), deleted.count), (2, 2))
        self.assert_refused(self.products().delete(), "missing_filter")

    def test_named_queries(self) -> None:
        arguments: Any = {"category": 1}
        self.assert_ids(self.client.rpc("in_category", arguments), [2, 1])
        self.assert_ids(self.client.rpc("in_category", arguments, get=True).lt("stock", 20), [1])
        head = self.client.rpc("in_category", arguments, head=True, count=CountMethod.exact)
        self.assertEqual(head.execute().count, 2)

        self.products().insert({"id": 4, "name": "saw", "stock": 3}).execute()
        purchase: Any = {"id": 4, "n": 2}
        self.assertEqual(self.client.rpc("buy", purchase).single().execute().data, {"stock": 1})
        self.assert_refused(self.client.rpc("buy", purchase), "no_rows")

    def test_what_is_outside_the_subset_is_refused(self) -> None:
        self.assert_refused(self.products().select("*, categories(name)"), "unsupported")
        self.assert_refused(self.products().select("cost"), "42703")
