//! A real Valkey or Redis of the test's own, which saves nothing and is gone on drop.

use std::net::{SocketAddr, TcpListener};

use tempfile::TempDir;

use super::{Client, Program, wait_until};
use crate::common::{Output, Process};

pub struct Reference {
    pub(super) process: Process,
    pub address: SocketAddr,
    pub(super) directory: TempDir,
}

impl Reference {
    #[track_caller]
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    #[track_caller]
    pub fn start_with(options: &[&str]) -> Self {
        let program = std::env::var("LEVEE_TEST_REFERENCE");
        let program = program.expect("LEVEE_TEST_REFERENCE is not set: run this with tests/run");
        Self::start_program(&program, &Vec::from_iter(options.iter().map(ToString::to_string)))
    }

    /// Redis cannot pick a port itself, and one that was free a moment ago may be taken by now.
    #[track_caller]
    pub fn start_program(program: &str, options: &[String]) -> Self {
        let mut attempts_left = 5;
        loop {
            let mut server = Self::spawn(program, options);
            let process = &mut server.process;
            wait_until("the reference server listens", || {
                process.has_exited() || process.output().stdout.contains("Ready to accept")
            });
            if !process.has_exited() {
                return server;
            }
            attempts_left -= 1;
            assert!(attempts_left > 0, "{program} does not start");
        }
    }

    fn spawn(program: &str, options: &[String]) -> Self {
        let directory = TempDir::new().unwrap();
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let port = address.port().to_string();
        let mut arguments = vec!["--bind", "127.0.0.1", "--port", &port, "--save", ""];
        // A blocked client's timeout is noticed only at the next tick.
        arguments.extend(["--hz", "500"]);
        arguments.extend(options.iter().map(String::as_str));
        // SORT ALPHA follows the locale.
        let process =
            Program::new(program, directory.path(), &arguments).env("LC_ALL", "C").spawn();
        Self { process, address, directory }
    }

    pub fn log(&mut self) -> Output {
        self.process.output()
    }

    #[track_caller]
    pub fn connect(&self) -> Client {
        Client::connect(self.address)
    }
}
