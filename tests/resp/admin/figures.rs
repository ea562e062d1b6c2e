//! INFO and /metrics.

use super::busy_server;
use crate::support::{Client, Levee, Request, wait_until};

fn titles(client: &mut Client, request: &str) -> String {
    let info = client.run(request);
    Vec::from_iter(info.text().lines().filter_map(|line| line.strip_prefix("# "))).join(" ")
}

#[track_caller]
fn metric(levee: &Levee, name: &str) -> String {
    let page = levee.http(Request::get("/metrics")).body;
    let line = page.lines().find_map(|it| it.strip_prefix("levee_engine_")?.strip_prefix(name));
    line.unwrap_or_else(|| panic!("no {name} in {page}")).trim().into()
}

#[test]
fn info_gives_the_sections_that_are_asked_for() {
    let levee = Levee::start();
    let mut client = levee.connect();

    assert_eq!(titles(&mut client, "INFO keyspace SERVER nothing"), "Server Keyspace");
    assert!(!titles(&mut client, "INFO").contains("Commandstats"));
    assert!(titles(&mut client, "INFO default commandstats").contains("CPU Modules Commandstats"));
    client.run("INFO nothing").is("''");
}

#[test]
fn info_counts_what_has_happened_since_the_last_reset() {
    let levee = Levee::start();
    let (mut client, mut other) = (levee.connect(), levee.connect());
    other.pipeline(["SET a 1", "GET a", "GET b", "NONSENSE"]);

    client.run("CONFIG RESETSTAT").is_ok();
    other.pipeline(["SET b 1 EX 1000", "GET a", "GET a", "GET c", "GET", "LPOP a"]);

    assert_eq!(client.info("total_commands_processed"), "6");
    assert_eq!([client.info("keyspace_hits"), client.info("keyspace_misses")], ["2", "1"]);
    assert_eq!(client.info("errorstat_ERR"), "count=1");
    assert_eq!(client.info("errorstat_WRONGTYPE"), "count=1");
    assert!(client.info("cmdstat_get").starts_with("calls=3,"));
    assert!(client.info("cmdstat_get").ends_with(",rejected_calls=1,failed_calls=0"));
    assert!(client.info("cmdstat_lpop").ends_with(",rejected_calls=0,failed_calls=1"));
    assert!(client.info("db0").starts_with("keys=2,expires=1,avg_ttl="));
    assert_eq!(client.info("connected_clients"), "2");
    wait_until("there is a rate", || client.info("instantaneous_ops_per_sec") != "0");
    assert_eq!(metric(&levee, r#"lookups_total{result="hit"}"#), "3");
}

#[test]
fn the_peak_of_memory_outlasts_the_keys() {
    let levee = Levee::start();
    let mut client = levee.connect();
    client.run("SETRANGE k 3000000 x");
    let used = client.info("used_memory");

    client.run("FLUSHALL").is_ok();

    assert!(used.parse::<u64>().unwrap() > 3_000_000);
    assert_eq!([client.info("used_memory"), client.info("used_memory_peak")], ["0", &used]);
    client.run("MEMORY STATS").field("peak.allocated").is(&used);
}

#[test]
fn the_metrics_show_the_engine_as_it_is() {
    let levee = Levee::start();
    let (mut client, mut waiter) = (levee.connect(), levee.connect());

    client.pipeline(["SELECT 3", "MSET a 1 b 2", "GET c"]);
    waiter.send("BLPOP list 0");
    client.wait_for_info("blocked_clients", 1);

    assert_eq!(metric(&levee, r#"keys{database="3"}"#), "2");
    assert_eq!(metric(&levee, r#"commands_total{group="string"}"#), "2");
    assert_eq!([metric(&levee, "clients"), metric(&levee, "blocked_clients")], ["2", "1"]);
    assert_eq!(metric(&levee, "memory_bytes"), client.info("used_memory"));
}

#[test]
fn a_scrape_does_not_wait_for_a_script() {
    let (levee, _runner) = busy_server();

    assert_ne!(metric(&levee, "errors_total"), "0");
}
