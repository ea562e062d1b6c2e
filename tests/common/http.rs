//! An HTTP/1.1 client that hides nothing: a test chooses the bytes, and when to send and to read.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{BufRead, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};

use serde_json::Value;

use super::wire::{self, Wire};

#[derive(Clone)]
pub struct Request {
    head: String,
    body: Vec<u8>,
}

impl Request {
    pub fn new(method: &str, path: &str) -> Self {
        Self::for_host("localhost", method, path)
    }

    pub fn for_host(host: &str, method: &str, path: &str) -> Self {
        Self { head: format!("{method} {path} HTTP/1.1\r\nHost: {host}\r\n"), body: Vec::new() }
    }

    pub fn strong(path: &str) -> Self {
        Self::get(path).header("Cache-Control", "no-cache")
    }

    pub fn get(path: &str) -> Self {
        Self::new("GET", path)
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.head += &format!("{name}: {value}\r\n");
        self
    }

    /// Adds a JSON body, which need not be well formed.
    pub fn json(self, body: impl ToString) -> Self {
        self.json_bytes(body.to_string().into_bytes())
    }

    pub fn json_bytes(mut self, body: Vec<u8>) -> Self {
        let length = body.len().to_string();
        self.body = body;
        self.header("Content-Type", "application/json").header("Content-Length", &length)
    }

    pub fn chunked(mut self, chunks: &[&str]) -> Self {
        for chunk in chunks.iter().chain(&[""]) {
            write!(self.body, "{:x}\r\n{chunk}\r\n", chunk.len()).unwrap();
        }
        self.header("Content-Type", "application/json").header("Transfer-Encoding", "chunked")
    }

    pub fn head(&self) -> Vec<u8> {
        format!("{}\r\n", self.head).into_bytes()
    }

    pub fn body(&self) -> &[u8] {
        &self.body
    }

    pub fn bytes(&self) -> Vec<u8> {
        [&self.head(), self.body()].concat()
    }
}

pub struct Connection(Wire);

impl Connection {
    pub fn open(address: SocketAddr) -> Self {
        Self(wire::over(TcpStream::connect(address).unwrap()))
    }

    /// Connects from a loopback address other than 127.0.0.1.
    pub fn open_as_another_client(address: SocketAddr) -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 2], 0).into()).unwrap();
        let stream = runtime.block_on(socket.connect(address)).unwrap().into_std().unwrap();
        stream.set_nonblocking(false).unwrap();
        Self(wire::over(stream))
    }

    #[track_caller]
    pub fn write(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        assert!(self.try_write(bytes.as_ref()), "the connection is closed");
        self
    }

    pub fn try_write(&mut self, bytes: &[u8]) -> bool {
        self.0.get_mut().write_all(bytes).is_ok()
    }

    pub fn stop_sending(&mut self) {
        self.0.get_ref().shutdown(Shutdown::Write).unwrap();
    }

    #[track_caller]
    pub fn send(&mut self, request: &Request) -> Response {
        self.write(request.bytes());
        if request.head.starts_with("HEAD ") { self.receive_head() } else { self.receive() }
    }

    /// Sends the head alone, and returns once the server asks for the body.
    #[track_caller]
    pub fn announce(&mut self, request: &Request) {
        self.write(request.clone().header("Expect", "100-continue").head());
        self.receive().has_status(100);
    }

    #[track_caller]
    pub fn receive(&mut self) -> Response {
        let mut response = self.receive_head();
        if !matches!(response.status, 100 | 204 | 304) {
            let mut body = vec![0; response.header("content-length").parse().unwrap()];
            self.0.read_exact(&mut body).unwrap();
            response.body = String::from_utf8(body).unwrap();
        }
        response
    }

    /// Reads a response that has no body whatever its headers say, as the answer to HEAD.
    #[track_caller]
    pub fn receive_head(&mut self) -> Response {
        let status_line = self.line();
        assert!(status_line.starts_with("HTTP/1."), "got {status_line:?}");
        let mut headers = BTreeMap::new();
        while let Some((name, value)) = self.line().split_once(':') {
            let earlier = headers.insert(name.to_lowercase(), value.trim().to_owned());
            assert_eq!(earlier, None, "the header {name} came twice");
        }
        Response { status: status_line[9..12].parse().unwrap(), headers, body: String::new() }
    }

    /// Whether the next thing the server does is to close the connection.
    pub fn is_closed_by_server(&mut self) -> bool {
        wire::is_closed_by_peer(&mut self.0)
    }

    #[track_caller]
    fn line(&mut self) -> String {
        let mut line = String::new();
        self.0.read_line(&mut line).expect("no response");
        assert!(line.ends_with("\r\n"), "the response ends at {line:?}");
        line.trim_end().into()
    }
}

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    /// By lower-case name.
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

impl Response {
    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        let value = self.headers.get(name);
        value.unwrap_or_else(|| panic!("no {name} header in {self}"))
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|error| panic!("{error} in {self}"))
    }

    pub fn is_hit(&self) -> bool {
        let status = self.headers.get("cache-status");
        status.is_some_and(|status| status == "levee; hit")
    }

    /// Whether Cache-Status says `bloom`, `null`, `refreshing` or `stale`, as the case may be.
    pub fn is_from(&self, detail: &str) -> bool {
        self.header("cache-status") == format!("levee; hit; detail={detail}")
    }

    #[track_caller]
    pub fn came_from(&self, detail: &str) -> &Self {
        assert!(self.is_from(detail), "expected detail={detail} in {self}");
        self
    }

    #[track_caller]
    pub fn has_status(&self, status: u16) -> &Self {
        assert_eq!(self.status, status, "{self}");
        self
    }

    #[track_caller]
    pub fn has_header(&self, name: &str, value: &str) -> &Self {
        assert_eq!(self.header(name), value, "{self}");
        self
    }

    #[track_caller]
    pub fn was_a_hit(&self) -> &Self {
        self.has_header("cache-status", "levee; hit")
    }

    #[track_caller]
    pub fn was_a_miss(&self) -> &Self {
        self.has_header("cache-status", "levee; fwd=miss")
    }

    #[track_caller]
    pub fn has_row(&self, status: u16, row: Value) -> &Self {
        self.has_status(status).has_header("content-type", "application/json");
        assert_eq!(self.json(), row);
        self
    }

    /// Asserts 200 and one column's value.
    #[track_caller]
    pub fn has(&self, column: &str, value: impl Into<Value>) -> &Self {
        assert_eq!(self.has_status(200).json()[column], value.into(), "{self}");
        self
    }

    /// Asserts the status and the shape that every error has.
    #[track_caller]
    pub fn is_error(&self, status: u16) -> &Self {
        self.has_status(status).has_header("content-type", "application/json");
        let error = self.json();
        let mut fields: Vec<_> = error.as_object().unwrap().keys().collect();
        fields.sort();
        assert_eq!(fields, ["code", "details", "hint", "message"], "{self}");
        assert!(error["code"].is_string() && error["message"].is_string());
        if matches!(status, 429 | 503) {
            assert!(self.header("retry-after").parse::<u32>().is_ok(), "{self}");
        }
        self
    }

    #[track_caller]
    pub fn has_code(&self, code: &str) -> &Self {
        assert_eq!(self.json()["code"], code, "{self}");
        self
    }

    #[track_caller]
    pub fn mentions(&self, text: &str) -> &Self {
        assert!(self.body.contains(text), "expected {text:?} in {self}");
        self
    }
}

impl fmt::Display for Response {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?} {:.1000}", self.status, self.headers, self.body)
    }
}
