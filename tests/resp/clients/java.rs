//! Jedis and Lettuce are not run here. These tests replay what they send on connecting, as Jedis's
//! `Connection` and Lettuce's `RedisHandshake` have it, and check what they read from the replies.

use super::{PASSWORD, start};
use crate::support::{Client, Value};

/// Both clients send these in one write, and ignore the replies.
fn name_the_library(client: &mut Client, name: &str) {
    let commands =
        [["CLIENT", "SETINFO", "LIB-NAME", name], ["CLIENT", "SETINFO", "LIB-VER", "7.1.0"]];
    for reply in client.pipeline(commands) {
        reply.is_ok();
    }
}

/// Lettuce casts each of these to its type, and parses the version.
fn check_greeting(greeting: &Value) {
    assert!(greeting.field("id").integer() > 0);
    assert_eq!(greeting.field("server").text(), "redis");
    assert_eq!(greeting.field("mode").text(), "standalone");
    assert_eq!(greeting.field("role").text(), "master");
    let version: Result<Vec<u32>, _> =
        greeting.field("version").text().split('.').map(str::parse).collect();
    assert!(matches!(version.as_deref(), Ok([7, 2, _])), "{greeting}");
}

fn check_ready(client: &mut Client, library: &str) {
    client.run("PING").is("+PONG");
    let info = client.run("CLIENT INFO");
    for field in ["name=shop", "db=1", &format!("lib-name={library}")] {
        assert!(info.text().split_whitespace().any(|it| it == field), "no {field} in {info}");
    }
}

#[test]
fn jedis_handshakes_are_answered() {
    let levee = start();
    let openings: [&[&[&str]]; 4] = [
        &[&["AUTH", PASSWORD]],
        &[&["AUTH", "default", PASSWORD]],
        &[&["AUTH", PASSWORD], &["HELLO", "3"]],
        &[&["HELLO", "3", "AUTH", "default", PASSWORD]],
    ];
    for opening in openings {
        let mut client = levee.connect();
        for command in opening {
            let reply = client.run(command.join(" "));
            match command[0] {
                "HELLO" => check_greeting(&reply),
                _ => _ = reply.is_ok(),
            }
        }
        client.run("CLIENT SETNAME shop").is_ok();
        name_the_library(&mut client, "jedis");
        client.run("SELECT 1").is_ok();
        check_ready(&mut client, "jedis");
    }
}

#[test]
fn the_lettuce_handshake_is_answered() {
    let levee = start();
    let mut client = levee.connect();

    check_greeting(&client.run(["HELLO", "3", "AUTH", "default", PASSWORD, "SETNAME", "shop"]));
    client.run("SELECT 1").is_ok();
    name_the_library(&mut client, "Lettuce");
    // It goes on after any error here.
    client.run("CLIENT MAINT_NOTIFICATIONS on moving-endpoint-type internal-ip").is_error("ERR");

    check_ready(&mut client, "Lettuce");
}
