//! /engine, in Upstash's format.

use serde_json::{Value, json};

use crate::support::{Command, Config, Levee, Request, Response};

fn open() -> Levee {
    Config::new().set("http.engine", true).serve()
}

fn post(path: &str, body: impl ToString) -> Request {
    Request::new("POST", &format!("/engine{path}")).json(body)
}

#[track_caller]
fn answer(levee: &Levee, request: Request, status: u16) -> Value {
    levee.http(request).has_status(status).json()
}

#[track_caller]
fn assert_refused(response: Response, status: u16, cause: &str) {
    let error = response.has_status(status).json()["error"].clone();
    assert!(error.as_str().unwrap().contains(cause), "{error}");
}

#[test]
fn it_is_off_unless_it_is_opened() {
    let levee = Levee::start();

    levee.http(post("", json!(["SET", "key", 1]))).is_error(404).mentions("http.engine");

    levee.connect().run("DBSIZE").is(0);
}

#[test]
fn a_command_is_an_array_and_shares_its_data_with_resp() {
    let levee = open();
    let run = |command| answer(&levee, post("", command), 200);

    assert_eq!(run(json!(["RPUSH", "list", "é\"", 1.5, true])), json!({"result": 3}));
    assert_eq!(run(json!(["lrange", "list", 0, -1])), json!({"result": ["é\"", "1.5", "true"]}));
    assert_eq!(run(json!(["GET", "absent"])), json!({"result": null}));
    assert_eq!(
        run(json!(["EVAL", "return {{}, {{1}, 2}, {err='E x'}}", 0]))["result"],
        json!([[], [[1], 2], {"error": "E x"}])
    );
    answer(&levee, post("", "\u{feff}[\"SET\", \"big\",\r\n 12345678901234567890123]\r\n"), 200);
    levee.connect().run("GET big").is("'12345678901234567890123'");
    assert_refused(levee.http(post("", json!(["GET", "list"]))), 400, "WRONGTYPE");
}

#[test]
fn in_base64_any_bytes_come_back_and_only_a_plain_ok_is_left_as_it_is() {
    let levee = open();
    levee.connect().run(Command::from("SET binary").arg([0xff, 0]));
    let commands = json!([["SET", "key", "OK"], ["MGET", "key", "binary"], ["PING"]]);

    let answers =
        answer(&levee, post("/pipeline", commands).header("Upstash-Encoding", "base64"), 200);

    assert_eq!(
        answers,
        json!([{"result": "OK"}, {"result": ["T0s=", "/wA="]}, {"result": "UE9ORw=="}])
    );
}

#[test]
fn a_pipeline_answers_each_command_once_and_refuses_what_needs_a_connection() {
    let levee = open();
    let refused = [
        "SUBSCRIBE a b",
        "MULTI",
        "HELLO 3",
        "CLIENT REPLY OFF",
        "MONITOR",
        "SHUTDOWN",
        "BLPOP queue 0",
        "NOSUCH",
    ];
    let commands = refused.iter().chain(&["INCR key"]).map(|it| it.split(' ').collect::<Vec<_>>());

    let answers = answer(&levee, post("/pipeline", json!(commands.collect::<Vec<_>>())), 200);

    let (last, errors) = answers.as_array().unwrap().split_last().unwrap();
    assert!(
        errors.len() == refused.len() && errors.iter().all(|it| it["error"].is_string()),
        "{answers}"
    );
    assert_eq!(*last, json!({"result": 1}));
    levee.connect().pipeline(["RPUSH queue job", "LLEN queue"])[1].is(1);
}

#[test]
fn a_transaction_runs_past_a_failed_command_but_not_at_all_with_a_refused_one() {
    let levee = open();

    let answers = answer(
        &levee,
        post("/multi-exec", json!([["SET", "a", "x"], ["INCR", "a"], ["GET", "a"]])),
        200,
    );
    assert_eq!(
        answers,
        json!([{"result": "OK"}, {"error": "ERR value is not an integer or out of range"}, {"result": "x"}])
    );

    for (bad, cause) in
        [(json!(["GET"]), "wrong number of arguments"), (json!(["EXEC"]), "needs a connection")]
    {
        assert_refused(
            levee.http(post("/multi-exec", json!([["DEL", "a"], bad, ["DEL", "a"]]))),
            400,
            cause,
        );
    }
    levee.connect().run("EXISTS a").is(1);
}

#[test]
fn a_malformed_body_runs_nothing_and_is_not_quoted() {
    let levee = open();
    for (path, body, cause) in [
        ("", "", "must be JSON"),
        ("", r#""AUTH secret""#, "must be JSON"),
        ("", "[]", "command 1 must be"),
        ("/pipeline", r#"["SET", "secret", 1]"#, "must be JSON"),
        ("/pipeline", r#"[["SET", "a", 1], ["SET", "b", null]]"#, "command 2 must be"),
    ] {
        let response = levee.http(post(path, body));
        assert!(!response.body.contains("secret"));
        assert_refused(response, 400, cause);
    }
    levee.connect().run("DBSIZE").is(0);
}

#[test]
fn it_needs_the_password_that_is_in_force() {
    let levee = Config::new().set("http.engine", true).set("resp.password", "first").serve();
    let ping = |token: &str| {
        levee.http(post("", json!(["PING"])).header("Authorization", &format!("Bearer {token}")))
    };
    assert_refused(levee.http(post("/pipeline", json!([["PING"]]))), 401, "NOAUTH");
    ping("first").has_status(200);

    levee.connect().pipeline(["AUTH first", "CONFIG SET requirepass second"]);

    assert_refused(ping("first"), 401, "WRONGPASS");
    ping("second").has_status(200);
}

#[test]
fn no_web_page_is_served_not_even_one_on_this_machine() {
    let levee = open();
    for (name, value) in [
        ("Origin", "https://example.com"),
        ("Origin", "http://localhost:3000"),
        ("Sec-Fetch-Site", "same-origin"),
    ] {
        levee.http(post("", json!(["SET", "key", 1])).header(name, value)).has_status(403);
    }
    levee.connect().run("DBSIZE").is(0);
}

#[test]
fn words_that_would_close_a_connection_are_only_unknown_commands() {
    let commands = json!([["POST"], ["ECHO", "a"], ["Host:"]]);

    let answers = answer(&open(), post("/pipeline", commands), 200);

    assert!(answers[0]["error"].as_str().unwrap().contains("unknown command"));
    assert_eq!(answers[1], json!({"result": "a"}));
}

#[test]
fn a_large_string_arrives_whole_but_not_a_gigabyte_of_its_copies() {
    let levee = open();
    let value = "x".repeat(1 << 20);
    answer(&levee, post("", json!(["SET", "key", value])), 200);
    assert!(answer(&levee, post("", json!(["GET", "key"])), 200) == json!({"result": value}));

    let copies = json!([&["MGET"][..], &["key"; 1025]].concat());

    assert_refused(levee.http(post("", copies)), 400, "larger than 1 GB");
}
