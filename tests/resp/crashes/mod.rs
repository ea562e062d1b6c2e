//! Levee is killed at random moments, or loses its power, while clients write and it saves and
//! rewrites. After each restart its data is held against what the clients were told.
//!
//! `LEVEE_TEST_CRASH_ROUNDS` sets how many rounds each test has, and `LEVEE_TEST_CRASH_SEED` its
//! choices. With `--nocapture` it tells what the rounds met.

mod disk;
mod writer;

use std::thread;
use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rustix::process::Signal;
use tempfile::TempDir;

use crate::support::{Client, Command, Config, Levee};
use disk::Disk;
use writer::{Manner, Writer};

/// Keys that nobody writes, so that a snapshot takes long enough to be interrupted.
const BALLAST_KEYS: usize = 20_000;
const BALLAST_DATABASE: usize = 9;

#[test]
fn a_kill_loses_no_acknowledged_write_and_splits_no_transaction() {
    Trial::new(Crash::Kill, None, Duration::ZERO).run(8);
}

#[test]
fn a_power_cut_loses_nothing_under_always() {
    Trial::new(Crash::PowerCut, Some("always"), Duration::ZERO).run(6);
}

#[test]
fn a_power_cut_loses_at_most_two_seconds_under_everysec() {
    Trial::new(Crash::PowerCut, None, Duration::from_secs(2)).run(2);
}

#[derive(PartialEq)]
enum Crash {
    Kill,
    PowerCut,
}

struct Trial {
    directory: TempDir,
    /// If the power is to be cut.
    disk: Option<Disk>,
    /// Unless it is the default.
    appendfsync: Option<&'static str>,
    /// Writes that were acknowledged so shortly before the crash may be lost.
    allowance: Duration,
    writers: Vec<Writer>,
    rng: StdRng,
    tally: Tally,
}

#[derive(Debug, Default)]
struct Tally {
    acknowledged_steps: u64,
    crashes_in_saves: u32,
    crashes_in_rewrites: u32,
    kills_in_start_ups: u32,
    snapshots_checked: u32,
    /// The time from the first acknowledgement of a lost write to the crash.
    longest_loss: Duration,
}

impl Trial {
    fn new(crash: Crash, appendfsync: Option<&'static str>, allowance: Duration) -> Self {
        let directory = TempDir::new().unwrap();
        Self {
            disk: (crash == Crash::PowerCut).then(|| Disk::under(directory.path())),
            directory,
            appendfsync,
            allowance,
            writers: Manner::ALL.map(Writer::new).into(),
            rng: StdRng::seed_from_u64(setting("LEVEE_TEST_CRASH_SEED", 1)),
            tally: Tally::default(),
        }
    }

    fn run(mut self, usual_rounds: u64) {
        let rounds = setting("LEVEE_TEST_CRASH_ROUNDS", usual_rounds);
        let mut levee = self.config().serve();
        add_ballast(levee.connect());
        for round in 0..rounds {
            // A rewrite syncs too, and would make up for a log that was never synced.
            let crashed_at = self.work_until_crash(levee, round % 4 != 1);
            levee = self.restart();
            self.check(&levee, crashed_at);
            self.check_snapshot();
        }
        assert!(self.tally.acknowledged_steps > 0);
        println!("{rounds} rounds: {:#?}", self.tally);
    }

    fn config(&mut self) -> Config {
        let data = self.directory.path().join("data");
        let mut config = Config::persisting_in(&data).threads(self.rng.random_range(1..=3));
        if let Some(policy) = self.appendfsync {
            config = config.set("engine.appendfsync", policy);
        }
        self.disk.iter().fold(config, |config, disk| disk.attach(config))
    }

    fn work_until_crash(&mut self, mut levee: Levee, with_jobs: bool) -> Instant {
        let lifetime = Duration::from_millis(self.rng.random_range(50..1000)) + self.allowance;
        let jobs = with_jobs.then(|| (levee.connect(), self.rng.fork()));
        thread::scope(|scope| {
            for writer in &mut self.writers {
                let client = levee.connect();
                scope.spawn(move || writer.write_until_cut_off(client));
            }
            let jobs = jobs.map(|(client, rng)| scope.spawn(|| keep_saving(client, rng)));
            thread::sleep(lifetime);
            let crashed_at = Instant::now();
            levee.process.signal(Signal::KILL);
            assert_eq!(levee.process.wait().code, None, "it ended by itself");

            let last_info = jobs.map(|it| it.join().unwrap()).unwrap_or_default();
            let was = |figure: &str| u32::from(last_info.contains(&format!("{figure}:1")));
            self.tally.crashes_in_saves += was("rdb_bgsave_in_progress");
            self.tally.crashes_in_rewrites += was("aof_rewrite_in_progress");
            crashed_at
        })
    }

    fn restart(&mut self) -> Levee {
        if let Some(disk) = &self.disk {
            disk.cut_power(&mut self.rng);
        }
        if self.rng.random_ratio(1, 4) {
            let (mut process, _directory) = self.config().spawn();
            thread::sleep(Duration::from_millis(self.rng.random_range(0..200)));
            let has_started = process.output().stderr.contains("listening on redis");
            self.tally.kills_in_start_ups += u32::from(!has_started);
            process.signal(Signal::KILL);
            assert_eq!(process.wait().code, None, "it would not start");
        }
        self.config().serve()
    }

    fn check(&mut self, levee: &Levee, crashed_at: Instant) {
        let mut client = levee.connect();
        for writer in &mut self.writers {
            self.tally.acknowledged_steps += writer.acknowledged_steps();
            let steps = writer.steps_in(&mut client);
            if let Some(acknowledged_at) = writer.go_on_from(steps) {
                let loss = crashed_at.saturating_duration_since(acknowledged_at);
                let (manner, lost) = (writer.manner, steps + 1);
                assert!(
                    loss < self.allowance,
                    "{manner:?} lost step {lost}, which was {loss:?} old"
                );
                self.tally.longest_loss = self.tally.longest_loss.max(loss);
            }
        }
        check_ballast(client);
    }

    /// The last one may be old, but it must be whole and of one moment.
    fn check_snapshot(&mut self) {
        let (snapshot, copy) =
            (self.directory.path().join("data/dump.rdb"), TempDir::new().unwrap());
        if snapshot.exists() {
            std::fs::copy(snapshot, copy.path().join("dump.rdb")).unwrap();
            let levee = Config::persisting_in(copy.path()).set("engine.appendonly", false).serve();
            self.writers.iter().for_each(|writer| _ = writer.steps_in(&mut levee.connect()));
            check_ballast(levee.connect());
            self.tally.snapshots_checked += 1;
        }
    }
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect(name))
}

fn add_ballast(mut client: Client) {
    let pairs = (0..BALLAST_KEYS).flat_map(|key| [format!("ballast:{key}"), format!("{key:>40}")]);
    client.run(format!("SELECT {BALLAST_DATABASE}")).is_ok();
    client.run(Command::from("MSET").args(pairs)).is_ok();
    client.run("WAITAOF 1 0 0").is("[1, 0]");
}

fn check_ballast(mut client: Client) {
    client.run(format!("SELECT {BALLAST_DATABASE}")).is_ok();
    client.run("DBSIZE").is(BALLAST_KEYS);
}

/// Starts one save or rewrite after another until the server is gone, and returns its last INFO.
fn keep_saving(mut client: Client, mut rng: StdRng) -> String {
    let mut ask = |line: &str| {
        client.try_write(Command::from(line).bytes()).then(|| client.try_receive().ok())?
    };
    let mut last_info = String::new();
    while let Some(info) = ask("INFO persistence") {
        last_info = info.text().to_owned();
        assert!(!last_info.contains("_status:err"), "{last_info}");
        if !last_info.contains("_in_progress:1") && rng.random_ratio(1, 4) {
            ask(if rng.random() { "BGSAVE" } else { "BGREWRITEAOF" });
        } else {
            thread::sleep(Duration::from_millis(2));
        }
    }
    last_info
}
