//! A client's socket, which never blocks.

use std::io;
use std::net::TcpStream;
use std::time::Duration;

use mio::event::Event;
use rustix::buffer::spare_capacity;
use rustix::io::Errno;
use rustix::net::RecvFlags;
use rustix::process::{Resource, getrlimit};
use socket2::{SockRef, TcpKeepalive};
use tokio::io::AsyncWriteExt;
use tokio_util::task::task_tracker::TaskTrackerToken;

/// Closing a socket with unread input resets it, and the client may lose its last replies.
const LINGER: Duration = Duration::from_secs(1);
/// For the data's files, the database and HTTP.
const RESERVED_DESCRIPTORS: usize = 128;

/// How many clients the limit on open files has room for.
pub fn most_clients() -> usize {
    let limit = getrlimit(Resource::Nofile).current.and_then(|it| usize::try_from(it).ok());
    limit.map_or(usize::MAX, |limit| limit - RESERVED_DESCRIPTORS.min(limit / 2))
}

pub struct Accepted {
    pub stream: TcpStream,
    /// Counts it among its thread's connections.
    pub _open: TaskTrackerToken,
}

/// The system tells only of changes, so what it has told is kept until a read finds it outdated.
#[derive(Clone, Copy, Default)]
pub struct Readiness {
    pub is_readable: bool,
    /// There will be no further event, so it is read until it ends.
    is_ending: bool,
}

impl Readiness {
    #[inline]
    pub fn note(&mut self, event: &Event) {
        self.is_ending |= event.is_read_closed() || event.is_error();
        self.is_readable |= event.is_readable() || self.is_ending;
    }
}

impl Accepted {
    /// Without the probes, a subscriber whose machine has vanished would stay for ever.
    pub fn set_up(&self, keepalive: Duration) -> io::Result<()> {
        if !keepalive.is_zero() {
            let interval = (keepalive / 3).max(Duration::from_secs(1));
            let probes = TcpKeepalive::new().with_time(keepalive).with_interval(interval);
            // The system refuses a time of many hours, and its own then applies.
            _ = SockRef::from(&self.stream).set_tcp_keepalive(&probes.with_retries(3));
        }
        self.stream.set_nodelay(true)
    }

    /// Reads once into the room that `input` has. Returns how much, which is zero at the end, or
    /// `None` if there is nothing yet.
    #[inline]
    pub fn read(
        &self,
        input: &mut Vec<u8>,
        readiness: &mut Readiness,
    ) -> io::Result<Option<usize>> {
        match rustix::net::recv(&self.stream, spare_capacity(input), RecvFlags::empty()) {
            Ok((len, _)) => {
                readiness.is_readable = input.len() == input.capacity() || readiness.is_ending;
                Ok(Some(len))
            }
            Err(Errno::WOULDBLOCK) => {
                readiness.is_readable = false;
                Ok(None)
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Closes it once the client has, or after a moment.
    pub fn linger(self) {
        tokio::spawn(async move {
            let Self { stream, _open } = self;
            let mut stream = tokio::net::TcpStream::from_std(stream)?;
            stream.shutdown().await?;
            tokio::time::timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink()))
                .await?
        });
    }
}
