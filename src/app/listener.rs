//! The listening socket.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use tokio::net::{TcpListener, TcpSocket, TcpStream};

use super::Error;

/// The default of 128 drops connections in a burst. The kernel caps this at its own limit.
const BACKLOG: u32 = 4096;
const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// Returns the address too, since the one asked for may have port 0. An error names the
/// configuration's `section`.
pub fn bind(
    address: SocketAddr,
    section: &'static str,
) -> Result<(TcpListener, SocketAddr), Error> {
    let listen = || {
        let socket = match address {
            SocketAddr::V4(_) => TcpSocket::new_v4(),
            SocketAddr::V6(_) => TcpSocket::new_v6(),
        }?;
        socket.set_reuseaddr(true)?;
        #[cfg(target_os = "linux")]
        if address.ip().is_loopback() {
            // Loopback has no congestion to control, and the system's default may be BBR, whose
            // upkeep is a twentieth of a small request's cost. Every Linux has Reno, and allows it.
            _ = socket2::SockRef::from(&socket).set_tcp_congestion(b"reno");
        }
        socket.bind(address)?;
        let bound = socket.local_addr()?;
        Ok((socket.listen(BACKLOG)?, bound))
    };
    listen().map_err(|error: io::Error| match error.kind() {
        io::ErrorKind::AddrInUse => Error::AddressInUse(address, section),
        _ => Error::Listen(address, section, error),
    })
}

/// Accepts connections for as long as it runs.
pub async fn accept(listener: &TcpListener, mut adopt: impl FnMut(TcpStream)) {
    let mut failing = false;
    loop {
        match listener.accept().await {
            Ok((socket, _)) => {
                failing = false;
                adopt(socket);
            }
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
            // Most likely the process is out of descriptors, until some client leaves.
            Err(error) => {
                if !std::mem::replace(&mut failing, true) {
                    tracing::warn!(%error, "cannot accept connections");
                }
                tokio::time::sleep(RETRY_PAUSE).await;
            }
        }
    }
}
