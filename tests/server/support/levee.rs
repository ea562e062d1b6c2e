//! A running Levee, and the ways to observe its cache from outside.
//!
//! A row that merely aged out proves nothing about the change log, so tests choose one of two ways:
//!
//! - By default `max_staleness` is a day. If a cached row changes, a trigger logged it.
//! - What only the catalog shows is noticed on a timer, and needs [`Config::short_staleness`].
//!   [`Levee::cache_vouched`] then proves first that the entry does not age out.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::Value;

use super::{Connection, Database, PATIENCE, Program, Proxy, Request, Response, wait_until};
use crate::common::resp::Client;
use crate::common::{Output, Process};

const SHORT_STALENESS: Duration = Duration::from_millis(500);

/// A `levee.toml` in the making.
pub struct Config<'a> {
    database: &'a Database,
    settings: BTreeMap<String, toml::Value>,
    max_staleness: Duration,
}

impl<'a> Config<'a> {
    /// Serves these tables, writable, each under its own name.
    pub fn new(database: &'a Database, tables: &[&str]) -> Self {
        let config = Self {
            database,
            settings: BTreeMap::new(),
            max_staleness: Duration::from_secs(24 * 60 * 60),
        };
        let config = config
            .set("http.listen", "127.0.0.1:0")
            .set("database.url", database.url())
            .set("database.query_timeout", "20s");
        tables
            .iter()
            .fold(config, |config, table| config.set(&format!("resources.{table}.writable"), true))
    }

    pub fn shop(database: &'a Database) -> Self {
        Self::new(database, &["categories", "products"])
    }

    pub fn set(mut self, dotted_key: &str, value: impl Into<toml::Value>) -> Self {
        self.settings.insert(dotted_key.into(), value.into());
        self
    }

    pub fn short_staleness(mut self) -> Self {
        self.max_staleness = SHORT_STALENESS;
        self
    }

    /// Only Levee's own writes can then invalidate an entry.
    pub fn without_polling(self) -> Self {
        self.set("database.poll_interval", "1h")
    }

    pub fn through(self, proxy: &Proxy) -> Self {
        let url = self.database.url_at(proxy.address());
        self.set("database.url", url)
    }

    pub fn write(self) -> Self {
        let mut text = format!("cache.max_staleness = '{:?}'\n", self.max_staleness);
        for (key, value) in &self.settings {
            text += &format!("{key} = {value}\n");
        }
        std::fs::write(self.database.path("levee.toml"), text).unwrap();
        self
    }

    /// Writes the file and installs the change log.
    #[track_caller]
    pub fn install(self) -> Self {
        let config = self.write();
        let install = config.database.levee(&["watch", "install"]);
        install.run().succeeded();
        config
    }

    #[track_caller]
    pub fn serve(self) -> Levee {
        self.install().serve_without_installing()
    }

    #[track_caller]
    pub fn serve_without_installing(self) -> Levee {
        let config = self.write();
        let mut levee = Levee::start(config.database.levee(&["serve"]));
        levee.max_staleness = config.max_staleness;
        levee
    }
}

pub struct Levee {
    pub process: Process,
    pub address: SocketAddr,
    max_staleness: Duration,
}

impl Levee {
    /// Runs `serve` or `demo` on a free port, with the default `max_staleness`, until it is ready.
    #[track_caller]
    pub fn start(program: Program) -> Self {
        let levee = Self::start_unready(program);
        levee.wait_until_ready();
        levee
    }

    /// Returns as soon as it listens.
    #[track_caller]
    pub fn start_unready(program: Program) -> Self {
        let mut process = program.env("LEVEE_HTTP__LISTEN", "127.0.0.1:0").spawn();
        let address = process.wait_until_listening("http");
        Self { process, address, max_staleness: Duration::from_secs(1) }
    }

    #[track_caller]
    pub fn wait_until_ready(&self) {
        wait_until("Levee is ready", || self.get("/readyz").status == 200);
    }

    /// A client of the RESP port, which the configuration must open.
    #[track_caller]
    pub fn connect_resp(&mut self) -> Client {
        Client::connect(self.process.wait_until_listening("redis"))
    }

    /// Asks it to stop, and waits.
    #[track_caller]
    pub fn stop(mut self) -> Output {
        self.process.signal(Signal::TERM);
        self.process.wait()
    }

    /// Freezes Levee for the length of `action`, so that it sees the result and none of the steps.
    pub fn while_frozen(&self, action: impl FnOnce()) {
        self.process.freeze();
        action();
        self.process.signal(Signal::CONT);
    }

    pub fn connect(&self) -> Connection {
        Connection::open(self.address)
    }

    /// Sends a request on a new connection, and leaves the response to be read later.
    pub fn begin(&self, request: &Request) -> Connection {
        let mut connection = self.connect();
        connection.write(request.bytes());
        connection
    }

    /// Sends all the requests before it reads any response.
    pub fn send_together(&self, requests: impl IntoIterator<Item = Request>) -> Vec<Response> {
        let mut connections: Vec<_> = requests.into_iter().map(|it| self.begin(&it)).collect();
        connections.iter_mut().map(Connection::receive).collect()
    }

    /// The statuses of requests sent together, lowest first.
    pub fn statuses_of(&self, requests: impl IntoIterator<Item = Request>) -> Vec<u16> {
        let responses = self.send_together(requests);
        let mut statuses: Vec<_> = responses.iter().map(|it| it.status).collect();
        statuses.sort_unstable();
        statuses
    }

    #[track_caller]
    pub fn send(&self, request: Request) -> Response {
        self.connect().send(&request)
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Response {
        self.send(Request::get(path))
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: impl ToString) -> Response {
        self.send(Request::new("POST", path).json(body))
    }

    /// Posts one row, and asks for it back.
    #[track_caller]
    pub fn create(&self, path: &str, row: impl ToString) -> Response {
        let request = Request::new("POST", path).header("prefer", "return=representation");
        let response = self.send(request.json(row));
        let row = response.body.strip_prefix('[').and_then(|it| it.strip_suffix(']'));
        Response { body: row.unwrap_or(&response.body).to_owned(), ..response }
    }

    #[track_caller]
    pub fn put(&self, path: &str, body: impl ToString) -> Response {
        self.send(Request::new("PUT", path).json(body))
    }

    #[track_caller]
    pub fn patch(&self, path: &str, body: impl ToString) -> Response {
        self.send(Request::new("PATCH", path).json(body))
    }

    #[track_caller]
    pub fn delete(&self, path: &str) -> Response {
        self.send(Request::new("DELETE", path))
    }

    /// Reads a row until it comes from the cache.
    #[track_caller]
    pub fn cache(&self, path: &str) -> Response {
        let mut response = self.get(path);
        wait_until(&format!("{path} is a hit"), || {
            response = self.get(path);
            response.has_status(200).is_hit()
        });
        response
    }

    /// Reads a row until its entry outlives `max_staleness`, as only the change log can make it.
    #[track_caller]
    pub fn cache_vouched(&self, path: &str) {
        wait_until(&format!("the change log vouches for {path}"), || {
            self.get(path).status == 200 && self.get_after_staleness(path).is_hit()
        });
    }

    #[track_caller]
    pub fn get_after_staleness(&self, path: &str) -> Response {
        assert!(self.max_staleness < PATIENCE, "this needs short_staleness");
        std::thread::sleep(self.max_staleness + Duration::from_millis(20));
        self.get(path)
    }

    /// Asserts that a row is cached for `max_staleness` and no longer.
    #[track_caller]
    pub fn ages_out(&self, path: &str) {
        self.cache(path);
        self.get_after_staleness(path).has_status(200).was_a_miss();
    }

    /// Asserts that a value that has just been committed shows in time.
    #[track_caller]
    pub fn shows(&self, path: &str, column: &str, value: impl Into<Value>) {
        let value = value.into();
        self.read_until(path, |read| read.status == 200 && read.json()[column] == value)
            .has(column, value);
    }

    #[track_caller]
    pub fn shows_gone(&self, path: &str) {
        self.read_until(path, |read| read.status == 404).is_error(404);
    }

    /// Returns the first read that is `fresh`, or else the first that was sent too late to be
    /// anything else. A slow machine cannot fail this: the promise is about when a read arrives.
    #[track_caller]
    pub fn read_until(&self, path: &str, fresh: impl Fn(&Response) -> bool) -> Response {
        let deadline = Instant::now() + self.max_staleness.min(PATIENCE);
        loop {
            let is_due = Instant::now() > deadline;
            let response = self.get(path);
            if is_due || fresh(&response) {
                return response;
            }
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}
