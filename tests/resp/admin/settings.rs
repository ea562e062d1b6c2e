//! CONFIG, and the [engine] section.

use crate::support::{Command, Config, Levee, Reference, wait_until};

#[test]
fn config_get_takes_several_patterns_and_gives_each_name_once() {
    let levee = Levee::start();

    let reply = levee.connect_resp3().run("CONFIG GET maxmemory-[ps]* *-policy DataBases nothing");

    reply.is("{'maxmemory-policy': 'noeviction', 'maxmemory-samples': '5', 'DataBases': '16'}");
    let port = levee.address.port();
    levee.connect().run("CONFIG GET port").is(format!("['port', '{port}']"));
}

#[test]
fn config_set_changes_all_of_its_settings_or_none() {
    let levee = Levee::start();
    let mut client = levee.connect();

    client.run("CONFIG SET maxmemory 1mb timeout soon").is_error("ERR CONFIG SET failed");
    client.run("CONFIG GET maxmemory").is("['maxmemory', '0']");
    client.run("CONFIG SET maxmemory 1mb timeout 700").is_ok();

    levee
        .connect()
        .run("CONFIG GET maxmemory timeout")
        .is("['maxmemory', '1048576', 'timeout', '700']");
}

#[test]
fn a_setting_holds_from_the_next_command_of_its_transaction() {
    let levee = Levee::start();

    let replies = levee.connect().pipeline([
        "MULTI",
        "CONFIG SET hash-max-ziplist-entries 1",
        "HSET h a 1 b 2",
        "OBJECT ENCODING h",
        "EXEC",
    ]);

    replies[4].is("[+OK, 2, 'hashtable']");
}

#[test]
fn lowering_maxmemory_evicts_with_no_further_write() {
    let levee = Levee::start();
    let mut client = levee.connect();
    client.pipeline((0..2000).map(|it| Command::from("SET").arg(it.to_string()).arg([b'x'; 1000])));

    client.run("CONFIG SET maxmemory-policy allkeys-lru maxmemory 1mb").is_ok();

    wait_until("it fits", || client.info("used_memory").parse::<u64>().unwrap() <= 1 << 20);
    let evicted: i64 = client.info("evicted_keys").parse().unwrap();
    client.run("DBSIZE").is(2000 - evicted);
}

#[test]
fn the_level_of_the_log_is_reported_and_left_to_the_environment() {
    let levee = Config::new().env("LEVEE_LOG", "debug").serve();
    let mut client = levee.connect();

    client.run("CONFIG GET loglevel").is("['loglevel', 'debug']");
    client.run("CONFIG SET loglevel debug").is_ok();
    assert!(client.run("CONFIG SET loglevel warning").to_string().contains("LEVEE_LOG"));
}

#[test]
fn no_path_can_be_set_and_nothing_that_would_be_untrue() {
    let levee = Levee::start();
    let mut client = levee.connect();

    for name in ["dir", "dbfilename", "appendfilename", "appenddirname", "logfile", "aclfile"] {
        client.run(Command::from("CONFIG SET").arg(name).arg("elsewhere")).is_error("ERR");
    }
    for request in ["CONFIG SET activedefrag yes", "CONFIG SET aof-use-rdb-preamble no"] {
        assert!(client.run(request).to_string().contains("so it must be"));
    }
    client.run("CONFIG SET activedefrag no aof-use-rdb-preamble yes").is_ok();
    client.run("CONFIG REWRITE").is_error("ERR CONFIG REWRITE is not supported");
}

#[test]
fn the_file_and_the_environment_take_values_as_people_type_them() {
    let levee = Config::new()
        .set("engine.maxmemory", "1.5 GB")
        .set("engine.timeout", "5m")
        .set("engine.lua_time_limit", "2s")
        .set("engine.list_max_ziplist_size", -3)
        .set("engine.lazyfree_lazy_expire", false)
        .set("engine.maxclients", 7)
        .env("LEVEE_ENGINE__MAXCLIENTS", "70")
        .env("LEVEE_ENGINE__REQUIREPASS", "1e3")
        .serve();
    let mut client = levee.connect();

    client.run("AUTH 1e3").is_ok();
    let settings = client.run("CONFIG GET *");

    settings.field("maxmemory").is("'1610612736'");
    settings.field("timeout").is("'300'");
    settings.field("busy-reply-threshold").is("'2000'");
    settings.field("list-max-listpack-size").is("'-3'");
    settings.field("lazyfree-lazy-expire").is("'no'");
    settings.field("maxclients").is("'70'");
}

#[test]
fn a_wrong_key_or_value_is_an_error_that_names_its_place() {
    let refusal = |config: Config| {
        let (mut process, _directory) = config.spawn();
        let output = process.wait();
        output.failed();
        output
    };
    let with = |key, value| refusal(Config::new().set(key, value));

    with("engine.maxmemroy", "1mb").says("line 3").says("unknown setting `maxmemroy`");
    with("engine.maxmemory", "lots").says("line 3: `engine.maxmemory`").never_says("lots");
    with("engine.activedefrag", "yes").says("line 2").says("does not defragment");
    with("engine.dbfilename", "../dump.rdb").says("not a path");
    with("engine.dbfilename", "appendonlydir").says("is the name of something else");
    with("engine.port", "6379").says("[resp]");
    refusal(Config::new().env("LEVEE_ENGINE__HZ", "fast")).says("LEVEE_ENGINE__HZ");
    refusal(Config::new().env("LEVEE_ENGINE__HERTZ", "5")).says("LEVEE_ENGINE__HERTZ");
}

#[test]
#[ignore = "needs a reference server: run tests/run"]
fn settings_take_and_refuse_the_values_that_the_reference_does() {
    let (levee, reference) = (Levee::start(), Reference::start());
    let (mut ours, mut theirs) = (levee.connect(), reference.connect());
    // These are pinned here, or would disturb the test, or changed their bounds after Redis 7.0.
    let exceptions = "appendonly activedefrag protected-mode requirepass maxclients timeout \
                      maxmemory maxmemory-samples notify-keyspace-events dynamic-hz rdbchecksum \
                      aof-use-rdb-preamble aof-timestamp-enabled sanitize-dump-payload \
                      shutdown-on-sigterm shutdown-on-sigint io-threads loglevel \
                      maxmemory-clients";
    let all = ours.run("CONFIG GET *");
    let mut compared = 0;

    for name in all.texts().into_iter().step_by(2) {
        let get = Command::from("CONFIG GET").arg(name);
        if exceptions.split_whitespace().any(|it| it == name)
            || ["bind", "port"].contains(&name)
            || theirs.run(&get).items().is_empty()
        {
            continue;
        }
        let values = ["-2", "0", "7", "2MB", "3m", "1.5", "4294967296", "YES", "volatile-ttl"];
        for value in values.into_iter().chain(["pubsub 1mb 2kb 3 normal 0 0 0", "x 1 2 3"]) {
            let set = Command::from("CONFIG SET").arg(name).arg(value);
            let expected = theirs.run(&set).to_string();
            assert_eq!(ours.run(&set).to_string(), expected, "{set:?}");
            if expected == "+OK" {
                ours.run(&get).is(theirs.run(&get));
            }
        }
        compared += 1;
    }
    assert!(compared > 35, "only {compared} settings were compared");
}
