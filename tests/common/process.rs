//! Child processes: run to their end or left running, with their output kept.

use std::fmt;
use std::net::SocketAddr;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};
use tempfile::NamedTempFile;

use super::wait_until;

/// A command that has not been started yet.
pub struct Program(Command);

impl Program {
    pub fn new(program: &str, directory: &Path, arguments: &[&str]) -> Self {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(directory);
        // The developer's own settings must not reach the program under test.
        for (name, _) in std::env::vars_os() {
            let text = name.to_string_lossy();
            let is_setting = text.starts_with("LEVEE_") && text.contains("__");
            if is_setting || text.starts_with("PG") || text == "RUST_LOG" {
                command.env_remove(&name);
            }
        }
        Self(command)
    }

    pub fn levee(directory: &Path, arguments: &[&str]) -> Self {
        // Tests that run side by side have more than the usual 1,024 sockets open between them.
        rlimit::increase_nofile_limit(u64::MAX).unwrap();
        Self::new(env!("CARGO_BIN_EXE_levee"), directory, arguments)
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.0.env(name, value);
        self
    }

    pub fn spawn(mut self) -> Process {
        // Files, unlike pipes, never fill up and block the child.
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        self.0.stdin(Stdio::null());
        self.0.stdout(stdout.reopen().unwrap());
        self.0.stderr(stderr.reopen().unwrap());
        let child = self.0.spawn();
        Process {
            child: child.unwrap_or_else(|error| panic!("cannot run {:?}: {error}", self.0)),
            stdout,
            stderr,
        }
    }

    #[track_caller]
    pub fn run(self) -> Output {
        self.spawn().wait()
    }

    /// For a program that has much work to do.
    #[track_caller]
    pub fn run_for_long(self) -> Output {
        let mut process = self.spawn();
        super::wait_within(super::PATIENCE * 20, "the program exits", || process.has_exited());
        process.output()
    }
}

/// A running program. It is killed on drop, and shows its output if the test has failed.
pub struct Process {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    pub fn signal(&self, which: Signal) {
        signal(self.child.id(), which);
    }

    /// Sends SIGSTOP, and waits until it has taken effect.
    pub fn freeze(&self) {
        self.signal(Signal::STOP);
        waitpid(Some(Pid::from_child(&self.child)), WaitOptions::UNTRACED).unwrap();
    }

    /// As `ulimit -f`, which any user may lower and raise again. `None` is no limit.
    #[cfg(target_os = "linux")]
    pub fn limit_file_size(&self, bytes: Option<u64>) {
        self.limit(rustix::process::Resource::Fsize, bytes);
    }

    #[cfg(target_os = "linux")]
    pub fn limit(&self, resource: rustix::process::Resource, most: Option<u64>) {
        use rustix::process::{Rlimit, getrlimit, prlimit};
        let maximum = getrlimit(resource).maximum;
        let limit = Rlimit { current: most.or(maximum), maximum };
        prlimit(Some(Pid::from_child(&self.child)), resource, limit).unwrap();
    }

    pub fn has_exited(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    #[track_caller]
    pub fn wait(&mut self) -> Output {
        wait_until("the program exits", || self.has_exited());
        self.output()
    }

    /// The address that Levee logs for its listener of this scheme, `http` or `redis`.
    #[track_caller]
    pub fn wait_until_listening(&mut self, scheme: &str) -> SocketAddr {
        let mut address = None;
        wait_until(&format!("Levee listens for {scheme}"), || {
            assert!(!self.has_exited(), "Levee exited");
            address = listening_address(&self.output().stderr, scheme);
            address.is_some()
        });
        address.unwrap()
    }

    /// What it has printed so far.
    pub fn output(&mut self) -> Output {
        let read = |file| String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned();
        let status = self.child.try_wait().unwrap();
        Output {
            code: status.and_then(|status| status.code()),
            stdout: read(&self.stdout),
            stderr: read(&self.stderr),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.output());
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn listening_address(log: &str, scheme: &str) -> Option<SocketAddr> {
    let (_, rest) = log.split_once(&format!("listening on {scheme}://"))?;
    let end = rest.find(|c: char| !c.is_ascii_digit() && c != '.' && c != ':')?;
    rest[..end].parse().ok()
}

/// Signals a process that this test started, directly or through a server of its own.
pub fn signal(process_id: u32, which: Signal) {
    let process = Pid::from_raw(process_id.cast_signed()).unwrap();
    kill_process(process, which).unwrap();
}

pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn succeeded(&self) -> &Self {
        assert_eq!(self.code, Some(0), "{self}");
        self
    }

    /// Asserts exit status 1 and an error on stderr.
    #[track_caller]
    pub fn failed(&self) -> &Self {
        assert_eq!(self.code, Some(1), "{self}");
        let is_error = |line: &str| line.starts_with("error: ");
        assert!(self.stderr.lines().any(is_error), "{self}");
        self
    }

    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(self.contains(text), "expected {text:?} in {self}");
        self
    }

    #[track_caller]
    pub fn never_says(&self, text: &str) -> &Self {
        assert!(!self.contains(text), "expected no {text:?} in {self}");
        self
    }

    fn contains(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "a program with exit code {:?}", self.code)?;
        write!(f, "--- stdout\n{}--- stderr\n{}", self.stdout, self.stderr)
    }
}
