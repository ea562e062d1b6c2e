use crate::support::{Config, Levee, wait_until};

const PASSWORD: &str = "correct horse";

fn guarded() -> Levee {
    Config::new().set("resp.password", PASSWORD).serve()
}

#[test]
fn nothing_is_served_before_the_password_nor_after_a_reset() {
    let mut levee = guarded();
    let mut client = levee.connect();
    for request in ["GET key", "SELECT 16", "PING", "NOSUCH", "GET", "MULTI", "HELLO 3"] {
        client.run(request).is_error("NOAUTH");
    }
    client.run("AUTH wrong").is_error("WRONGPASS");
    client.run(["AUTH", "someone", PASSWORD]).is_error("WRONGPASS");

    client.run(["AUTH", PASSWORD]).is_ok();
    client.run("GET key").is("nil");

    client.run("RESET").is("+RESET");
    client.run("GET key").is_error("NOAUTH");
    client.run(["HELLO", "3", "AUTH", "default", PASSWORD]).field("proto").is(3);
    client.run("GET key").is("null");
    levee.process.output().never_says(PASSWORD);
}

#[test]
fn large_requests_are_refused_before_the_password_and_served_right_behind_it() {
    let levee = guarded();
    for (request, cause) in [("*11\r\n", "multibulk"), ("*2\r\n$3\r\nGET\r\n$20000\r\n", "bulk")] {
        let refusal = levee.connect().write(request).receive();
        refusal.is_error(&format!("ERR Protocol error: unauthenticated {cause} length"));
    }

    let replies = levee
        .connect()
        .pipeline([format!("AUTH '{PASSWORD}'"), format!("SET key {}", "x".repeat(20_000))]);

    replies[1].is_ok();
}

#[test]
fn a_new_password_spares_those_who_are_connected() {
    let levee = Levee::start();
    let mut early = levee.connect();

    early.run("CONFIG SET requirepass secret").is_ok();

    early.run("GET key").is("nil");
    levee.connect().run("GET key").is_error("NOAUTH");
}

#[test]
fn a_port_without_a_password_must_be_on_loopback() {
    let (mut process, _directory) = Config::new().set("resp.listen", "0.0.0.0:0").spawn();

    process.wait().failed().says("resp.password").says("loopback");
}

#[test]
fn refusals_do_not_pile_up_for_a_client_without_the_password() {
    const ROUNDS: usize = 100;
    const REQUESTS: usize = 10_000;
    let levee = guarded();
    let (mut stranger, mut observer) = (levee.connect(), levee.connect());
    observer.run(["AUTH", PASSWORD]).is_ok();

    // Round by round, or the limit on input would close it first.
    let is_dropped = (1..=ROUNDS).any(|round| {
        stranger.try_write("x\n".repeat(REQUESTS));
        let mut is_dropped = false;
        wait_until("the round is answered", || {
            is_dropped = observer.info("client_output_buffer_limit_disconnections") == "1";
            is_dropped || observer.info("total_error_replies") == (round * REQUESTS).to_string()
        });
        is_dropped
    });

    assert!(is_dropped);
}
