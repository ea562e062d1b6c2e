//! Runs the programs in tests/clients, which make their own assertions.

use std::path::Path;

use super::{PASSWORD, start, url};
use crate::support::Program;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[track_caller]
fn passes_in_python(module: &str) {
    let levee = start();
    let python = format!("{ROOT}/target/python/bin/python");
    let directory = Path::new(ROOT).join("tests/clients/python");
    let program = Program::new(&python, &directory, &["-B", "-m", "unittest", module]);
    program.env("REDIS_URL", &url(&levee)).run().succeeded().never_says("Ran 0 tests");
}

#[track_caller]
fn passes_in_node(file: &str, environment: &[(&str, &str)]) {
    let directory = Path::new(ROOT).join("tests/clients/node");
    let node = Program::new("node", &directory, &["--test-reporter=tap", file]);
    let node = environment.iter().fold(node, |node, (name, value)| node.env(name, value));
    node.run().succeeded().says("# fail 0").never_says("# pass 0");
}

#[test]
#[ignore = "needs Python and redis-py: run tests/run"]
fn redis_py_works() {
    passes_in_python("test_redis_py");
}

#[test]
#[ignore = "needs Python and RQ: run tests/run"]
fn rq_works() {
    passes_in_python("test_rq");
}

#[test]
#[ignore = "needs Node.js and ioredis: run tests/run"]
fn ioredis_works() {
    let levee = start();
    passes_in_node("ioredis.test.js", &[("REDIS_URL", &url(&levee))]);
}

#[test]
#[ignore = "needs Node.js and BullMQ: run tests/run"]
fn bullmq_works() {
    let levee = start();
    passes_in_node("bullmq.test.js", &[("REDIS_URL", &url(&levee))]);
}

#[test]
#[ignore = "needs Node.js and @upstash/redis: run tests/run"]
fn upstash_works_through_http() {
    let levee = start();
    let url = format!("http://{}/engine", levee.http_address());
    let environment = [("UPSTASH_REDIS_REST_URL", &*url), ("UPSTASH_REDIS_REST_TOKEN", PASSWORD)];
    passes_in_node("upstash.test.js", &environment);
}
