//! HTTP on the wire. Hits are answered below the HTTP library and all else by it, so these tests
//! mix the two on one connection, where no client may be able to tell them apart.

use std::time::Duration;

use serde_json::json;

use crate::support::{Config, Connection, Database, Levee, Request, Response};

const ANVIL: &str = "/v1/products/1";

fn serve_with_anvil_cached(db: &Database) -> Levee {
    let levee = Config::shop(db).without_polling().serve();
    levee.cache(ANVIL);
    levee
}

/// Sends hits, misses, writes and errors through `write` without waiting, and checks each answer.
fn pipeline(db: &Database, write: impl Fn(&mut Connection, &[u8])) {
    let levee = serve_with_anvil_cached(db);
    let patch = Request::new("PATCH", ANVIL);
    let requests = [
        Request::get(ANVIL),
        Request::get("/v1/products/2"),
        Request::get(ANVIL),
        patch.clone().json(json!({"stock": 9})),
        Request::get(ANVIL),
        Request::new("HEAD", ANVIL),
        Request::get("/v1/products/none"),
        patch.chunked(&["{\"stock\"", ": 8}"]),
        Request::get(ANVIL),
        Request::new("DELETE", ANVIL),
        Request::get(ANVIL),
        Request::get("/v1/products/2"),
    ];
    let mut connection = levee.connect();

    write(&mut connection, &requests.map(|request| request.bytes()).concat());

    connection.receive().has("stock", 10).was_a_hit();
    connection.receive().has("name", "bucket").was_a_miss();
    connection.receive().has("stock", 10).was_a_hit();
    connection.receive().has("stock", 9);
    connection.receive().has("stock", 9);
    connection.receive_head().has_status(200).was_a_hit();
    connection.receive().is_error(400);
    connection.receive().has("stock", 8);
    connection.receive().has("stock", 8);
    connection.receive().has_status(204);
    connection.receive().is_error(404);
    connection.receive().has("name", "bucket").was_a_hit();
}

#[track_caller]
fn assert_alike(mut miss: Response, mut hit: Response) {
    miss.was_a_miss();
    hit.was_a_hit();
    for response in [&mut miss, &mut hit] {
        httpdate::parse_http_date(response.header("date")).unwrap();
        response.headers.retain(|name, _| name != "date" && name != "cache-status");
    }
    assert_eq!((hit.status, hit.headers, hit.body), (miss.status, miss.headers, miss.body));
}

on_both!(
    fn pipelined_requests_in_one_packet_are_answered_in_order(db: &Database) {
        pipeline(db, |connection, bytes| {
            connection.write(bytes);
        });
    }

    fn pipelined_requests_sent_byte_by_byte_are_answered_in_order(db: &Database) {
        pipeline(db, |connection, bytes| {
            for byte in bytes {
                connection.write([*byte]);
                std::thread::sleep(Duration::from_micros(200));
            }
        });
    }
);

on_sqlite!(
    fn a_hit_differs_from_a_miss_only_in_cache_status_and_date(db: &Database) {
        let levee = Config::shop(db).serve();

        for request in [
            Request::get(ANVIL),
            Request::new("HEAD", "/v1/products/2"),
            Request::get("/v1/products/3").header("If-None-Match", "*"),
            Request::get("/v1/categories/1").header("Connection", "close"),
            Request::get("/v1/categories/2").header("Connection", "keep-alive"),
        ] {
            assert_alike(levee.send(request.clone()), levee.send(request));
        }
    }

    fn a_hit_obeys_if_match(db: &Database) {
        let levee = serve_with_anvil_cached(db);

        levee.send(Request::get(ANVIL).header("If-Match", "\"other\"")).is_error(412);
        levee.send(Request::get(ANVIL).header("If-Match", "*")).has("name", "anvil");
    }

    fn a_write_may_wait_for_100_continue(db: &Database) {
        let levee = serve_with_anvil_cached(db);
        let patch = Request::new("PATCH", ANVIL).json(json!({"stock": 9}));
        let mut connection = levee.connect();
        connection.send(&Request::get(ANVIL)).was_a_hit();

        connection.announce(&patch);

        connection.write(patch.body()).receive().has("stock", 9);
        connection.send(&Request::get(ANVIL)).has("stock", 9);
    }

    fn http_1_0_closes_after_one_response_unless_asked_not_to(db: &Database) {
        let levee = serve_with_anvil_cached(db);
        let request = format!("GET {ANVIL} HTTP/1.0\r\n");
        let mut connection = levee.connect();

        connection.write(format!("{request}Connection: keep-alive\r\n\r\n"));
        connection.receive().has("id", 1).has_header("connection", "keep-alive");
        connection.write(format!("{request}\r\n")).receive().has("id", 1);

        assert!(connection.is_closed_by_server());
    }

    fn nothing_after_connection_close_is_answered(db: &Database) {
        let levee = serve_with_anvil_cached(db);

        for value in ["close", "Close", "TE, close"] {
            let last = Request::get(ANVIL).header("Connection", value);
            let mut connection = levee.connect();
            connection.write([last.bytes(), Request::get(ANVIL).bytes()].concat());

            connection.receive().has("id", 1).has_header("connection", "close");
            assert!(connection.is_closed_by_server());
        }
    }

    fn a_body_is_never_taken_for_a_request(db: &Database) {
        let levee = serve_with_anvil_cached(db);
        levee.cache("/v1/products/2");
        let inner = String::from_utf8(Request::get("/v1/products/2").bytes()).unwrap();

        for outer in [
            Request::get(ANVIL).json(&inner),
            Request::get(ANVIL).chunked(&[&inner]),
            Request::new("PUT", "/v1/nothing/1").json(&inner),
        ] {
            let mut connection = levee.connect();
            connection.write(outer.head()).write(outer.body());
            assert!(matches!(connection.receive().status, 200 | 404));

            // A server may close the connection sooner than read a body it has no use for.
            if connection.try_write(&Request::get("/v1/products/3").bytes())
                && !connection.is_closed_by_server()
            {
                connection.receive().has("id", 3);
            }
        }
    }

    fn a_malformed_request_for_a_cached_row_is_refused(db: &Database) {
        let levee = serve_with_anvil_cached(db);

        for rest in [
            "HTTP/1.1\r\nHost: localhost\r\nno colon",
            "HTTP/1.1\r\nHost: localhost\r\nContent-Length : 0",
            "HTTP/1.1\r\nHost: localhost\r\nContent-Length: none",
            "HTTP/1.1\r\nHost: localhost\r\nContent-Length: 0\r\nContent-Length: 1",
            "HTCPCP/1.0",
        ] {
            let mut connection = levee.connect();
            connection.write(format!("GET {ANVIL} {rest}\r\n\r\n"));

            connection.receive_head().has_status(400);
        }
    }

    fn a_request_with_large_or_many_headers_is_answered(db: &Database) {
        let levee = serve_with_anvil_cached(db);
        let large = Request::get(ANVIL).header("Cookie", &"x".repeat(20_000));
        let many =
            (0..80).fold(Request::get(ANVIL), |request, n| request.header(&format!("X-{n}"), "y"));
        let mut connection = levee.connect();

        for request in [large, many, Request::get(ANVIL)] {
            connection.send(&request).has("id", 1).was_a_hit();
        }
    }

    fn a_client_that_has_stopped_sending_still_gets_its_answers(db: &Database) {
        let levee = serve_with_anvil_cached(db);
        let mut connection = levee.begin(&Request::get(ANVIL));

        connection.stop_sending();

        connection.receive().has("id", 1);
        assert!(connection.is_closed_by_server());
    }

    fn a_client_slow_to_read_large_rows_gets_them_whole_and_delays_nobody(db: &Database) {
        let name = "0123456789".repeat(200_000);
        db.execute(&format!("update products set name = '{name}' where id = 1"));
        let levee = serve_with_anvil_cached(db);
        let pair = [Request::get(ANVIL).bytes(), Request::get("/v1/products/2").bytes()].concat();
        let mut slow = levee.connect();

        // Ten copies are more than the sockets' buffers hold.
        slow.write(pair.repeat(10));
        levee.patch(ANVIL, json!({"stock": 9})).has("stock", 9);
        levee.cache("/v1/products/3").has("name", "kite");

        for _ in 0..10 {
            assert!(slow.receive().has_status(200).json()["name"] == name);
            slow.receive().has("name", "bucket");
        }
    }

    fn a_long_pipeline_of_hits_is_answered_in_full(db: &Database) {
        let levee = serve_with_anvil_cached(db);
        let mut connection = levee.connect();

        connection.write(Request::get(ANVIL).bytes().repeat(1000));

        for _ in 0..1000 {
            connection.receive().has("id", 1).was_a_hit();
        }
    }
);
