//! A small HTTP client that warms caches and checks their answers. It keeps each response's exact
//! bytes, which a general client would not.

use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::servers::Server;
use crate::table::{INITIAL_STOCK, Table};

const RESPONSE_TIMEOUT: Duration = Duration::from_secs(10);

/// Enough to keep a server busy, and too few for Levee to shed misses.
const READERS: usize = 16;

pub struct Response {
    pub bytes: Vec<u8>,
    pub status: u16,
    /// Whether `Cache-Status` reports a plain hit.
    pub hit: bool,
    body_start: usize,
}

impl Response {
    pub fn body(&self) -> &[u8] {
        &self.bytes[self.body_start..]
    }

    /// `None` until `bytes` holds the whole response.
    fn parse(bytes: &[u8]) -> Result<Option<Self>> {
        let mut headers = [httparse::EMPTY_HEADER; 32];
        let mut head = httparse::Response::new(&mut headers);
        let httparse::Status::Complete(body_start) = head.parse(bytes)? else {
            return Ok(None);
        };
        let header = |name: &str| {
            let mut headers = head.headers.iter();
            let found = headers.find(|header| header.name.eq_ignore_ascii_case(name))?;
            str::from_utf8(found.value).ok()
        };
        let length = header("content-length").context("a response has no Content-Length")?;
        let complete = bytes.len() >= body_start + length.parse::<usize>()?;
        Ok(complete.then(|| Self {
            bytes: bytes.to_vec(),
            status: head.code.unwrap_or_default(),
            hit: header("cache-status").is_some_and(|status| status.ends_with("; hit")),
            body_start,
        }))
    }
}

/// One kept-alive connection.
pub struct Client {
    address: SocketAddr,
    stream: TcpStream,
}

impl Client {
    pub async fn connect(address: SocketAddr) -> Result<Self> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        Ok(Self { address, stream })
    }

    pub async fn get(&mut self, path: &str) -> Result<Response> {
        self.send("GET", path, "\r\n").await
    }

    pub async fn post(&mut self, path: &str, json: &str) -> Result<Response> {
        self.send_json("POST", path, json).await
    }

    pub async fn patch(&mut self, path: &str, json: &str) -> Result<Response> {
        self.send_json("PATCH", path, json).await
    }

    async fn send_json(&mut self, method: &str, path: &str, json: &str) -> Result<Response> {
        let length = json.len();
        let rest =
            format!("Content-Type: application/json\r\nContent-Length: {length}\r\n\r\n{json}");
        self.send(method, path, &rest).await
    }

    /// `rest` is all that follows the Host header.
    async fn send(&mut self, method: &str, path: &str, rest: &str) -> Result<Response> {
        let request = format!("{method} {path} HTTP/1.1\r\nHost: {}\r\n{rest}", self.address);
        self.stream.write_all(request.as_bytes()).await?;
        let mut received = Vec::with_capacity(8192);
        loop {
            let count = timeout(RESPONSE_TIMEOUT, self.stream.read_buf(&mut received))
                .await
                .with_context(|| format!("no answer to {method} {path}"))??;
            ensure!(count > 0, "the connection closed during {method} {path}");
            if let Some(response) = Response::parse(&received)? {
                return Ok(response);
            }
        }
    }

    /// Reads a row, and fails unless the answer is exactly that row with this `stock`.
    pub async fn get_row(&mut self, table: Table, key: i64, stock: i64) -> Result<Response> {
        let response = self.get(&table.path(key)).await?;
        let expected = table.json(key, stock);
        ensure!(
            response.status == 200 && response.body() == expected.as_bytes(),
            "expected {expected}, but got:\n{}",
            String::from_utf8_lossy(&response.bytes)
        );
        Ok(response)
    }
}

/// Reads and checks each of `keys` once. Returns how many were not hits.
pub async fn read(server: &Server, table: Table, keys: RangeInclusive<i64>) -> Result<usize> {
    let readers = (0..READERS).map(|reader| {
        let share = keys.clone().skip(reader).step_by(READERS);
        async move {
            let mut client = Client::connect(server.address).await?;
            let mut misses = 0;
            for key in share {
                let response = client.get_row(table, key, INITIAL_STOCK).await?;
                misses += usize::from(!response.hit);
            }
            anyhow::Ok(misses)
        }
    });
    let misses = try_join_all(readers).await;
    let misses = misses.with_context(|| server.failure("gave a wrong answer"))?;
    Ok(misses.into_iter().sum())
}

/// Fails unless every row of `table` is a hit.
pub async fn expect_hits(server: &Server, table: Table) -> Result<()> {
    let misses = read(server, table, table.keys()).await?;
    ensure!(misses == 0, server.failure(&format!("missed {misses} of {table} when warm")));
    Ok(())
}

/// Fills a cache with the whole of `table`, and proves it.
pub async fn warm(server: &Server, table: Table) -> Result<()> {
    read(server, table, table.keys()).await?;
    expect_hits(server, table).await
}
