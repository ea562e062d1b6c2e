//! Pages, counts, single objects, tags and compression, from the lane and from the router alike.

use std::io::Read as _;

use super::{OBJECT, articles, path, request};
use crate::support::{Config, Database, Levee, Program, Request, Response};

/// Sends a request as a miss, as a hit, and past the lane. All three must be answered alike.
#[track_caller]
fn every_way(levee: &Levee, request: Request) -> Response {
    let past_the_lane = request.clone().header("origin", "http://localhost");
    let [first, hit, routed] = [request.clone(), request, past_the_lane].map(|request| {
        let mut response = levee.send(request);
        response.headers.retain(|name, _| !matches!(&**name, "date" | "cache-status"));
        response
    });
    assert_eq!(first.to_string(), hit.to_string());
    assert_eq!(first.to_string(), routed.to_string());
    first
}

on_both!(
    fn a_page_says_where_it_lies_and_a_count_makes_it_partial(db: &Database) {
        let levee = articles(db).set("http.max_rows", 5).serve();
        for (query, range, counted, status, content_range, ids) in [
            ("", "", false, 200, "0-4/*", &[1, 2, 3, 4, 5][..]),
            ("limit=100", "", true, 206, "0-4/6", &[1, 2, 3, 4, 5]),
            ("shelf=eq.1", "", true, 200, "0-2/3", &[1, 2, 6]),
            ("limit=2&offset=1", "", true, 206, "1-2/6", &[2, 3]),
            ("", "4-", false, 200, "4-5/*", &[5, 6]),
            ("offset=1&limit=3", "items=2-9", true, 206, "2-3/6", &[3, 4]),
            ("limit=1", "bytes=3-4", false, 200, "0-0/*", &[1]),
            ("limit=0", "", true, 206, "*/6", &[]),
            ("offset=6", "", true, 206, "*/6", &[]),
            ("offset=9223372036854775807", "", false, 200, "*/*", &[]),
            ("shelf=eq.7", "", true, 200, "*/0", &[]),
            ("id=in.(1,2,3,9)&offset=1&limit=1", "", true, 206, "1-1/3", &[2]),
            ("id=eq.1", "", false, 200, "0-0/*", &[1]),
            ("id=eq.9", "", false, 200, "*/*", &[]),
        ] {
            let headers = [("range", range), ("prefer", if counted { "count=exact" } else { "" })];
            let given = headers.into_iter().filter(|(_, value)| !value.is_empty());
            let asked = given.fold(request(query), |it, (name, value)| it.header(name, value));
            every_way(&levee, asked)
                .has_status(status)
                .has_header("content-range", content_range)
                .has_ids(ids);
        }

        let past_the_end = every_way(&levee, request("offset=7").header("prefer", "count=exact"));
        past_the_end.is_error(416).has_code("PGRST103").has_header("content-range", "*/6");
    }

    fn a_single_object_is_exactly_one_row(db: &Database) {
        let levee = articles(db).serve();
        let single = |query| every_way(&levee, request(query).header("accept", OBJECT));
        for query in ["id=eq.3", "sku=eq.A-3", "price=gt.50", "order=price.desc.nullslast&limit=1"]
        {
            single(query).has_status(200).has_header("content-type", OBJECT).has("id", 3);
        }
        for (query, rows) in
            [("id=eq.9", "0 rows"), ("price=gt.500", "0 rows"), ("shelf=eq.1", "3 rows")]
        {
            single(query).is_error(406).has_code("PGRST116").mentions(rows);
        }
    }
);

on_sqlite!(
    fn a_list_has_a_tag_for_each_form_and_for_its_total(db: &Database) {
        let levee = articles(db).serve();
        for query in ["id=eq.1", "id=eq.9", "shelf=eq.1&limit=1"] {
            let tag = levee.list(query).header("etag").to_owned();
            let unchanged = every_way(&levee, request(query).header("if-none-match", &tag));
            unchanged.has_status(304).has_header("etag", &tag);
            let object = request(query).header("accept", OBJECT).header("if-none-match", &tag);
            assert_ne!(levee.send(object).status, 304);
        }

        let counted = request("shelf=eq.1&limit=1").header("prefer", "count=exact");
        let tag = levee.send(counted.clone()).header("etag").to_owned();
        levee.delete("/v1/articles/6").has_status(204);
        levee.send(counted.header("if-none-match", &tag)).has_header("content-range", "0-0/2");
    }

    fn head_counts_without_a_body_and_supabases_prefix_is_the_same_place(db: &Database) {
        let levee = articles(db).serve();
        let mut connection = levee.connect();
        let head = Request::new("HEAD", &path("shelf=eq.1")).header("prefer", "count=exact");
        for status in ["levee; fwd=miss", "levee; hit"] {
            let response = connection.write(head.bytes()).receive_head();
            response.has_header("content-range", "0-2/3").has_header("cache-status", status);
        }
        let aliased = Request::get("/rest/v1/articles?select=%2A&shelf=eq.1")
            .header("prefer", "count=exact")
            .header("accept-profile", "public");
        connection.send(&aliased).was_a_hit().has_ids(&[1, 2, 6]);
        levee.get("/rest/v1/articles/1").has("sku", "A-1");
    }

    fn a_large_answer_is_compressed_for_those_who_accept_it(db: &Database) {
        db.add_products_up_to(1000);
        let levee = Config::shop(db).serve();
        let ids = Vec::from_iter((1..=900).map(|id| id.to_string())).join(",");
        for query in ["limit=50", "limit=1000", &format!("id=in.({ids})")] {
            let path = format!("/v1/products?{query}");
            for _miss_and_hit in 0..2 {
                let url = format!("http://{}{path}", levee.address);
                let curl = [
                    "-sf",
                    "--noproxy",
                    "*",
                    "-H",
                    "accept-encoding: br, gzip;q=0.5",
                    "-o",
                    "body",
                    &url,
                ];
                Program::new("curl", db.directory(), &curl).run().succeeded();
                let (gzip, mut json) = (std::fs::read(db.path("body")).unwrap(), String::new());
                flate2::read::GzDecoder::new(&gzip[..]).read_to_string(&mut json).unwrap();

                let plain =
                    levee.send(Request::get(&path).header("accept-encoding", "*, gzip;q=0"));
                assert_eq!(plain.was_a_hit().body, json);
                assert!(
                    gzip.len() * 3 < json.len() && plain.header("vary").contains("Accept-Encoding")
                );
            }
        }
        let small = Request::get("/v1/products?limit=2").header("accept-encoding", "gzip");
        levee.send(small).has_ids(&[1, 2]);
    }
);
