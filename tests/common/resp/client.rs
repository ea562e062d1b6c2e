//! One connection to a server that speaks RESP.

use std::io::{self, BufRead, ErrorKind, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::time::Duration;

use super::{Command, Value};
use crate::common::wire::{self, Wire};
use crate::common::{PATIENCE, wait_until};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Resp2,
    Resp3,
}

impl Protocol {
    pub const BOTH: [Self; 2] = [Self::Resp2, Self::Resp3];
}

pub struct Client(Wire);

impl Client {
    /// Connects, and sends nothing.
    #[track_caller]
    pub fn connect(address: SocketAddr) -> Self {
        Self(wire::over(TcpStream::connect(address).unwrap()))
    }

    #[track_caller]
    pub fn speaking(mut self, protocol: Protocol) -> Self {
        if protocol == Protocol::Resp3 {
            self.run("HELLO 3").field("proto").is(3);
        }
        self
    }

    #[track_caller]
    pub fn run(&mut self, command: impl Into<Command>) -> Value {
        self.send(command).receive()
    }

    /// Sends all the commands in one write, then reads a reply for each.
    #[track_caller]
    pub fn pipeline(&mut self, commands: impl IntoIterator<Item: Into<Command>>) -> Vec<Value> {
        let count = self.send_all(commands);
        self.receive_many(count)
    }

    /// Repeats a command until its reply prints as `expected` does.
    #[track_caller]
    pub fn run_until(&mut self, command: impl Into<Command>, expected: impl ToString) {
        let (command, expected) = (command.into(), expected.to_string());
        wait_until(&format!("{command:?} answers {expected}"), || {
            self.run(&command).to_string() == expected
        });
    }

    /// One figure from INFO.
    #[track_caller]
    pub fn info(&mut self, name: &str) -> String {
        let info = self.run("INFO everything");
        let figure = info.text().lines().find_map(|it| it.strip_prefix(name)?.strip_prefix(':'));
        figure.unwrap_or_else(|| panic!("no {name} in {info}")).into()
    }

    /// Waits for a figure in INFO, such as `blocked_clients`, to reach a value.
    #[track_caller]
    pub fn wait_for_info(&mut self, name: &str, expected: impl ToString) {
        let expected = expected.to_string();
        wait_until(&format!("{name} is {expected}"), || self.info(name) == expected);
    }

    /// Sends a command, and leaves the reply to be read later.
    #[track_caller]
    pub fn send(&mut self, command: impl Into<Command>) -> &mut Self {
        self.write(command.into().bytes())
    }

    /// Sends the commands in one write, and says how many they were.
    #[track_caller]
    pub fn send_all(&mut self, commands: impl IntoIterator<Item: Into<Command>>) -> usize {
        let encoded: Vec<_> = commands.into_iter().map(|it| it.into().bytes()).collect();
        self.write(encoded.concat());
        encoded.len()
    }

    /// Sends bytes as they are.
    #[track_caller]
    pub fn write(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        assert!(self.try_write(bytes), "the connection is closed");
        self
    }

    pub fn try_write(&mut self, bytes: impl AsRef<[u8]>) -> bool {
        self.0.get_mut().write_all(bytes.as_ref()).is_ok()
    }

    pub fn stop_sending(&mut self) {
        self.0.get_ref().shutdown(Shutdown::Write).unwrap();
    }

    #[track_caller]
    pub fn receive(&mut self) -> Value {
        self.try_receive().expect("no reply")
    }

    #[track_caller]
    pub fn receive_many(&mut self, count: usize) -> Vec<Value> {
        (0..count).map(|_| self.try_receive()).collect::<Result<_, _>>().expect("too few replies")
    }

    pub fn try_receive(&mut self) -> io::Result<Value> {
        Value::read(&mut self.0)
    }

    /// The next reply, unless none begins within `timeout`.
    #[track_caller]
    pub fn receive_within(&mut self, timeout: Duration) -> Option<Value> {
        self.0.get_ref().set_read_timeout(Some(timeout)).unwrap();
        let is_silent = self.0.fill_buf().is_err_and(|it| it.kind() == ErrorKind::WouldBlock);
        self.0.get_ref().set_read_timeout(Some(PATIENCE)).unwrap();
        if is_silent { None } else { Some(self.receive()) }
    }

    /// Whether the next thing the server does is to close the connection.
    pub fn is_closed_by_server(&mut self) -> bool {
        wire::is_closed_by_peer(&mut self.0)
    }

    /// The address by which the server knows this client.
    pub fn local_address(&self) -> SocketAddr {
        self.0.get_ref().local_addr().unwrap()
    }
}
