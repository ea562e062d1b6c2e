//! Requests as they arrive: typed, in pieces, broken, huge, or meant for a web server.

use std::io::{Read, Write};
use std::net::TcpStream;

use rustix::process::Signal;

use crate::support::{Command, Levee, PATIENCE, Value};

#[test]
fn typed_requests_may_have_quotes_escapes_blank_lines_and_either_line_end() {
    let levee = Levee::start();
    let mut client = levee.connect();

    client.write(
        "\r\n  set  'a b' \"x\\x41\\n\\\"\"\n\nGeT \"a b\"\r\necho 'it\\'s'\n*0\r\n*-1\r\nping\n",
    );

    let replies = Value::Array(client.receive_many(4));
    replies.is(r#"[+OK, 'xA\n\"', 'it\'s', +PONG]"#);
}

#[test]
fn a_pipeline_means_the_same_wherever_it_is_cut() {
    let levee = Levee::start();
    let (mut client, mut other) = (levee.connect(), levee.connect());
    let requests = [
        Command::from("SET key 0123456789ab").bytes(),
        b"GET key\r\n".into(),
        Command::from("DEL key").bytes(),
    ]
    .concat();

    for cut in 1..requests.len() {
        client.write(&requests[..cut]);
        other.run("PING");
        client.write(&requests[cut..]);
        Value::Array(client.receive_many(3)).is("[+OK, '0123456789ab', 1]");
    }
}

#[test]
fn a_protocol_error_is_named_after_the_earlier_replies_and_closes_only_that_connection() {
    let levee = Levee::start();
    let mut bystander = levee.connect();
    let long = "1".repeat(70_000);
    for (request, cause) in [
        ("*x\r\n", "invalid multibulk length"),
        ("*2147483648\r\n", "invalid multibulk length"),
        ("*1\r\n:4\r\n", "expected '$', got ':'"),
        ("*1\r\n$-1\r\n", "invalid bulk length"),
        ("*1\r\n$04\r\n", "invalid bulk length"),
        ("*1\r\n$536870913\r\n", "invalid bulk length"),
        ("*1\r\n$4\r\npingxx\r\n", "invalid CRLF in request"),
        ("echo \"open\n", "unbalanced quotes in request"),
        (&long, "too big inline request"),
        (&format!("*{long}"), "too big mbulk count string"),
        (&format!("*1\r\n${long}"), "too big bulk count string"),
    ] {
        let mut client = levee.connect();
        client.write(format!("PING\r\n{request}"));

        client.receive().is("+PONG");
        client.receive().is_error(&format!("ERR Protocol error: {cause}"));
        assert!(client.is_closed_by_server());
        bystander.run("PING").is("+PONG");
    }
}

#[test]
fn declared_lengths_take_no_memory_until_the_bytes_come() {
    let levee = Levee::start();
    let mut observer = levee.connect();
    let status = format!("/proc/{}/status", observer.info("process_id"));
    let mapped_kilobytes = || -> usize {
        let status = std::fs::read_to_string(&status).unwrap();
        status.split("VmSize:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap()
    };
    let before = mapped_kilobytes();

    let mut clients: Vec<_> = (0..100).map(|_| levee.connect()).collect();
    for client in &mut clients {
        client.write("PING\r\n*2000000000\r\n$536870912\r\nx").receive().is("+PONG");
    }

    assert!(mapped_kilobytes() < before + (4 << 20), "50 GB were declared, and some of it mapped");
}

#[test]
fn an_http_request_runs_no_command() {
    let levee = Levee::start();
    for request in [
        "POST / HTTP/1.1\r\nHost: localhost\r\n\r\nSET hacked 1\r\n",
        "GET / HTTP/1.0\r\n\r\nSET hacked 1\r\n",
        "SET hacked HTTP/1.1\r\n\r\n",
        "PING\r\nHost: localhost\r\nSET hacked 1\r\n",
    ] {
        let mut socket = TcpStream::connect(levee.address).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.write_all(request.as_bytes()).unwrap();
        socket.read_to_end(&mut Vec::new()).unwrap();
    }

    levee.connect().run("DBSIZE").is(0);
}

#[test]
fn a_client_may_send_a_huge_pipeline_before_it_reads_anything() {
    let levee = Levee::start();
    let mut client = levee.connect();
    let (inline, shared) = ("i".repeat(20_000), "s".repeat(100_000));
    client.run(["MSET", "inline", &inline, "shared", &shared]);

    let padding = "p".repeat(20_000);
    client.send_all((0..1000).map(|_| ["MGET", "inline", &padding, "shared"]));
    client.stop_sending();

    for _ in 0..1000 {
        assert!(
            client.receive().items()
                == [Value::bulk(&inline), Value::NullBulk, Value::bulk(&shared)]
        );
    }
    assert!(client.is_closed_by_server());
}

#[test]
fn a_large_value_that_is_being_sent_is_not_changed_under_its_reader() {
    let levee = Levee::start();
    let (mut reader, mut writer) = (levee.connect(), levee.connect());
    let value = vec![b'a'; 20 << 20];
    writer.run(Command::from("SET key").arg(&value));
    reader.send("GET key");
    writer.wait_for_info("keyspace_hits", 1);

    writer.run("SETRANGE key 20000000 changed").is(value.len());

    assert!(reader.receive().bytes() == value);
}

#[test]
fn a_stop_answers_what_was_read_and_closes_idle_and_blocked_connections() {
    let mut levee = Levee::start();
    let (mut idle, mut blocked) = (levee.connect(), levee.connect());
    blocked.send("BLPOP queue 0");
    idle.wait_for_info("blocked_clients", 1);

    levee.process.signal(Signal::TERM);

    assert!(idle.is_closed_by_server() && blocked.is_closed_by_server());
    levee.process.wait().succeeded().never_says("ran out of time");
}
