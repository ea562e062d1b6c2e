//! The socket under both clients.

use std::io::{BufRead, BufReader, ErrorKind};
use std::net::TcpStream;

use super::PATIENCE;

pub type Wire = BufReader<TcpStream>;

/// Sends without delay, and gives up on a peer that stalls.
pub fn over(stream: TcpStream) -> Wire {
    stream.set_nodelay(true).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.set_write_timeout(Some(PATIENCE)).unwrap();
    BufReader::new(stream)
}

/// Whether the next thing the peer does is to close the connection.
pub fn is_closed_by_peer(wire: &mut Wire) -> bool {
    match wire.fill_buf() {
        Ok(bytes) => bytes.is_empty(),
        Err(error) => error.kind() == ErrorKind::ConnectionReset,
    }
}
