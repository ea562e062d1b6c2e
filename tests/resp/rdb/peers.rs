//! Snapshots and payloads that go between Levee and real servers, both ways.

use tempfile::TempDir;

use super::observe::{COUNTS, Data, LAYOUT, TIMES};
use super::{COMMANDS, directory_with, fill, levee_in, restore, saved_by, sealed};
use crate::support::{Client, Command, Config, Levee, Reference};

/// Too much for a fixture. 16378 is a length that servers frame differently in a listpack.
pub const LARGE: &str = r#"
    SETRANGE sparse 9000000 end
    EVAL "local t = {} for n = 1, 2000 do t[n] = redis.sha1hex(n) end redis.call('SET', table.concat(t), table.concat(t, 'x'))" 0
    EVAL "for n = 1, 3000 do redis.call('PFADD', 'dense', n) redis.call('SADD', 'integers', n * n) end" 0
    EVAL "for n = 1, 3000 do redis.call('HSET', 'big-hash', n, 'v' .. n) redis.call('ZADD', 'big-zset', -n / 7, n) end" 0
    EVAL "for n = 1, 9000 do redis.call('LPUSH', 'big-list', 'e' .. n) end" 0
    EVAL "for _, n in ipairs{63, 64, 126, 4095, 4096, 9000, 70000} do redis.call('RPUSH', 'long', string.rep('x', n)) end" 0
    EVAL "for n = 16377, 16379 do redis.call('RPUSH', 'disputed', string.rep('x', n), n) end" 0
    EVAL "for n = 1, 500 do redis.call('XADD', 'big-stream', n .. '-' .. 500 - n, 'f' .. n % 3, string.rep('v', n)) end" 0
    EVAL "redis.call('ZADD', 'signed', '-0', string.rep('m', 65), '0', 'plus')" 0
"#;

/// The reference, and those in `LEVEE_TEST_PEERS`, which is separated by colons.
fn programs() -> Vec<String> {
    let reference = std::env::var("LEVEE_TEST_REFERENCE").expect("run this with tests/run");
    let others = std::env::var("LEVEE_TEST_PEERS").unwrap_or_default();
    let others = others.split(':').filter(|it| !it.is_empty()).map(String::from);
    [reference].into_iter().chain(others).collect()
}

fn peer_in(program: &str, directory: &TempDir) -> Reference {
    let directory = directory.path().to_str().unwrap();
    // So that it looks into all that it is given.
    let options = ["--dir", directory, "--sanitize-dump-payload", "yes"];
    Reference::start_program(program, &options.map(String::from))
}

/// A server with all the data.
struct Source<Server> {
    client: Client,
    data: Data,
    directory: TempDir,
    _server: Server,
}

impl<Server> Source<Server> {
    fn new(start: impl FnOnce(&TempDir) -> Server, connect: fn(&Server) -> Client) -> Self {
        let directory = TempDir::new().unwrap();
        let server = start(&directory);
        let mut client = connect(&server);
        fill(&mut client, &format!("{COMMANDS}{LARGE}"));
        Self { data: Data::of(&mut client), client, directory, _server: server }
    }

    fn snapshot(&mut self) -> TempDir {
        directory_with(&saved_by(&mut self.client, &self.directory))
    }
}

/// With the deadlines in `data`, since Redis 6 does not tell its own.
fn copy_keys(source: &mut Client, target: &mut Client, data: &Data) {
    for ((database, key), aspects) in &data.0 {
        source.run(format!("SELECT {database}")).is_ok();
        target.run(format!("SELECT {database}")).is_ok();
        let payload = source.run(Command::from("DUMP").arg(key));
        let deadline = aspects["deadline"].integer().max(0).to_string();
        let restore = Command::from("RESTORE").arg(key).arg(deadline).arg(payload.bytes());
        target.run(restore.arg("ABSTTL")).is_ok();
    }
}

/// What a server does not show as Levee does, by its version. None if it is older than version 10
/// of the format.
fn differences(client: &mut Client) -> Option<Vec<&'static [&'static str]>> {
    match &client.info("redis_version")[..3] {
        "6.2" => None,
        "7.0" => Some(vec![LAYOUT, &["active-time", "lag"]]),
        _ => Some(vec![]),
    }
}

#[test]
#[ignore = "needs real servers: run tests/run"]
fn levee_takes_in_the_snapshots_and_payloads_of_real_servers() {
    for program in programs() {
        let mut source = Source::new(|it| peer_in(&program, it), Reference::connect);
        let known = differences(&mut source.client);
        let (snapshot, restored) = (source.snapshot(), Levee::start());
        let loaded = Data::of(&mut levee_in(&snapshot).connect());

        copy_keys(&mut source.client, &mut restored.connect(), &loaded);

        let oldest = vec![LAYOUT, COUNTS, &["deadline", "active-time"]];
        loaded.is(&source.data, &known.unwrap_or(oldest), &program);
        Data::of(&mut restored.connect()).is(&loaded, &[], &program);
    }
}

#[test]
#[ignore = "needs real servers: run tests/run"]
fn real_servers_take_in_levees_snapshots_and_payloads() {
    let mut source = Source::new(levee_in, Levee::connect);
    for program in programs() {
        let (empty, snapshot) = (TempDir::new().unwrap(), source.snapshot());
        let restored = peer_in(&program, &empty);
        let Some(mut but_for) = differences(&mut restored.connect()) else { continue };
        but_for.push(&TIMES[1..]);

        let loaded = peer_in(&program, &snapshot);
        copy_keys(&mut source.client, &mut restored.connect(), &source.data);

        Data::of(&mut loaded.connect()).is(&source.data, &but_for, &program);
        Data::of(&mut restored.connect()).is(&source.data, &but_for, &program);
    }
}

#[test]
#[ignore = "needs the reference server: run tests/run"]
fn an_older_servers_snapshot_is_laid_out_as_the_reference_lays_it_out() {
    for name in ["redis-6.2.rdb", "redis-7.0.rdb"] {
        let [ours, theirs] = [(); 2].map(|()| directory_with(&super::fixture(name)));
        let reference = peer_in(&programs()[0], &theirs);
        let mut but_for = differences(&mut reference.connect()).unwrap();
        // The reference sorts the integers that a small set starts with.
        but_for.push(&["order"]);

        let expected = Data::of(&mut reference.connect());

        Data::of(&mut levee_in(&ours).connect()).is(&expected, &but_for, name);
    }
}

#[test]
#[ignore = "needs the reference server: run tests/run"]
fn a_snapshot_has_the_use_by_which_its_keys_would_be_evicted() {
    for (policy, option, amount) in [("allkeys-lru", "IDLETIME", 5000), ("allkeys-lfu", "FREQ", 99)]
    {
        let directory = TempDir::new().unwrap();
        let levee = levee_in(&directory);
        let mut client = levee.connect();
        client.run(["CONFIG", "SET", "maxmemory-policy", policy]).is_ok();
        client
            .run(restore("key", &sealed(b"\x00\x01a", 10)).arg(option).arg(amount.to_string()))
            .is_ok();
        let copy = directory_with(&saved_by(&mut client, &directory));
        let path = copy.path().to_str().unwrap();

        let options = ["--dir", path, "--maxmemory-policy", policy].map(String::from);
        let reference = Reference::start_program(&programs()[0], &options);
        let config = Config::new().set("engine.dir", path).set("engine.maxmemory_policy", policy);
        let restarted = config.serve();

        for mut client in [reference.connect(), restarted.connect()] {
            let found = client.run(["OBJECT", option, "key"]).integer();
            assert!((amount - 5..amount + 100).contains(&found), "{option} is {found}");
        }
    }
}
