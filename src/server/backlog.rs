//! Sending replies, and keeping those that the socket would not take.

use std::collections::VecDeque;
use std::io::{self, IoSlice, Write};
use std::net::TcpStream;

use bytes::{Buf, Bytes};
use rustix::net::SendFlags;
use smallvec::SmallVec;

use crate::resp::Reply;

/// How much room a busy connection's buffer keeps once it is empty.
pub const KEPT_BYTES: usize = 256 * 1024;
const PIECES_PER_WRITE: usize = 64;

/// What goes before the replies that are still being gathered. It takes those over only when it is
/// empty, so a slow client's many small messages stay in one buffer.
#[derive(Default)]
pub struct Backlog {
    pieces: VecDeque<Bytes>,
    bytes: usize,
}

impl Backlog {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Writes once, and returns how much. There must be something to write.
    #[inline]
    pub fn send(&mut self, mut socket: &TcpStream, reply: &mut Reply) -> io::Result<usize> {
        let written = if let Some(bytes) = reply.as_slice().filter(|_| self.bytes == 0) {
            let written = rustix::net::send(socket, bytes, SendFlags::empty())?;
            if written == bytes.len() {
                reply.clear(KEPT_BYTES);
                return Ok(written);
            }
            self.take_over(reply);
            written
        } else {
            self.take_over(reply);
            let slices = self.pieces.iter().take(PIECES_PER_WRITE).map(|it| IoSlice::new(it));
            let slices: SmallVec<[_; PIECES_PER_WRITE]> = slices.collect();
            socket.write_vectored(&slices)?
        };
        self.advance(written);
        Ok(written)
    }

    fn take_over(&mut self, reply: &mut Reply) {
        if self.bytes == 0 {
            (self.bytes, self.pieces) = (reply.len(), reply.take_pieces().into());
        }
    }

    fn advance(&mut self, mut written: usize) {
        self.bytes -= written;
        while let Some(sent) = self.pieces.pop_front_if(|piece| piece.len() <= written) {
            written -= sent.len();
        }
        self.pieces.front_mut().into_iter().for_each(|piece| piece.advance(written));
    }
}
