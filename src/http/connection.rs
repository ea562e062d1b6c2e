//! One client's connection, which passes between the fast lane and hyper.
//!
//! The lane answers requests until it meets one that it will not. hyper is then lent the socket
//! and the unread bytes, and gives both back when it is next between two requests.

use std::cell::Cell;
use std::convert::Infallible;
use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::body::Body;
use bytes::{Buf, Bytes, BytesMut};
use http::header::CONNECTION;
use hyper::body::{Frame, SizeHint};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;
use tokio_util::sync::CancellationToken;

use super::lane::Pending;
use super::{Server, body};
use crate::server::Addresses;

const READ_BYTES: usize = 4 * 1024;
/// A pipeline's responses are written when they reach this size, or the input runs out.
const WRITE_BYTES: usize = 64 * 1024;
const MAX_HEAD_BYTES: usize = 64 * 1024;
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);
/// Closing a socket with unread input resets it, and the client may lose the refusal that it was
/// sent. So the rest of a refused request is read and dropped, for this long at most.
const LINGER: Duration = Duration::from_secs(5);

thread_local! {
    /// Passed among a thread's connections, so that it stays in the processor's cache, and an idle
    /// connection holds none.
    static SPARE_OUTPUT: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KeepAlive {
    Yes,
    /// Close after one request.
    No,
}

impl Server {
    /// Serves a connection until the client ends it, or it is idle after `closing` is cancelled.
    pub async fn serve(
        &self,
        mut socket: TcpStream,
        keep_alive: KeepAlive,
        closing: CancellationToken,
    ) {
        // An error here is the client's going away, of which there is nobody to tell.
        _ = self.converse(&mut socket, keep_alive, closing).await;
    }

    async fn converse(
        &self,
        socket: &mut TcpStream,
        keep_alive: KeepAlive,
        closing: CancellationToken,
    ) -> io::Result<()> {
        socket.set_nodelay(true)?;
        let addresses = Addresses::of(socket)?;
        let mut closed = pin!(closing.cancelled());
        let (mut input, mut output) = (BytesMut::new(), Vec::new());
        'requests: loop {
            if input.is_empty() {
                if output.capacity() > 0 {
                    SPARE_OUTPUT.set(std::mem::take(&mut output));
                }
                input.reserve(READ_BYTES);
                tokio::select! {
                    biased;
                    read = socket.read_buf(&mut input) => if read? == 0 { return Ok(()) },
                    () = &mut closed => return Ok(()),
                }
                output = SPARE_OUTPUT.take();
            }
            while keep_alive == KeepAlive::Yes && !input.is_empty() && output.len() < WRITE_BYTES {
                let Some(taken) = self.take(addresses.peer.ip(), &input, &mut output) else {
                    break;
                };
                input.advance(taken.request_len);
                if let Some(pending) = taken.pending {
                    // Boxed, as hyper is below, so that a connection that only ever hits stays small.
                    Box::pin(self.wait_in_lane(socket, *pending, &mut output)).await?;
                    continue 'requests;
                }
            }
            if !output.is_empty() {
                socket.write_all(&output).await?;
                output.clear();
                continue;
            }
            match Box::pin(self.lend_to_hyper(socket, addresses, input, keep_alive, &closing)).await
            {
                Some(unread) => input = unread,
                None => return Ok(()),
            }
        }
    }

    async fn wait_in_lane(
        &self,
        socket: &mut TcpStream,
        pending: Pending,
        output: &mut Vec<u8>,
    ) -> io::Result<()> {
        // The answers to earlier requests must not wait with it.
        socket.write_all(output).await?;
        output.clear();
        let body = self.finish(pending, output).await;
        socket.write_all_buf(&mut Buf::chain(&output[..], body)).await?;
        output.clear();
        Ok(())
    }

    /// Returns the bytes that hyper has read and not used, or `None` if the connection is over.
    async fn lend_to_hyper(
        &self,
        socket: &mut TcpStream,
        addresses: Addresses,
        unread: BytesMut,
        keep_alive: KeepAlive,
        closing: &CancellationToken,
    ) -> Option<BytesMut> {
        let phase = Arc::new(Mutex::new(Phase::Busy));
        let service = hyper::service::service_fn(|mut request: http::Request<_>| {
            request.extensions_mut().insert(addresses);
            *phase.lock() = Phase::Busy;
            Box::pin(self.respond(request, Arc::clone(&phase)))
        });
        let loan = Loan { unread, socket, phase: &phase };
        let mut hyper = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEAD_TIMEOUT)
            .max_buf_size(MAX_HEAD_BYTES)
            .half_close(true)
            .keep_alive(keep_alive == KeepAlive::Yes && !closing.is_cancelled())
            .serve_connection(TokioIo::new(loan), service);

        let mut closed = pin!(closing.cancelled());
        let ended = poll_fn(|context| {
            let mut ended = Pin::new(&mut hyper).poll(context);
            if ended.is_pending() && closed.as_mut().poll(context).is_ready() {
                Pin::new(&mut hyper).graceful_shutdown();
                ended = Pin::new(&mut hyper).poll(context);
            }
            match ended {
                Poll::Pending if *phase.lock() == Phase::Between => Poll::Ready(None),
                ended => ended.map(Some),
            }
        })
        .await;

        let parts = hyper.into_parts();
        let loan = parts.io.into_inner();
        let Some(ended) = ended else {
            return Some([&parts.read_buf[..], &loan.unread].concat().as_slice().into());
        };
        if *phase.lock() == Phase::Refusing || ended.is_err_and(|error| error.is_parse()) {
            _ = tokio::time::timeout(LINGER, tokio::io::copy(loan.socket, &mut tokio::io::sink()))
                .await;
        }
        None
    }

    async fn respond(
        &self,
        request: http::Request<hyper::body::Incoming>,
        phase: Arc<Mutex<Phase>>,
    ) -> Result<http::Response<Body>, Infallible> {
        let response = body::route(self.router.clone(), request, self.service.max_body_bytes).await;
        if response.headers().contains_key(CONNECTION) {
            *phase.lock() = Phase::Refusing;
            return Ok(response);
        }
        Ok(response.map(|body| Body::new(Watched { body, phase })))
    }
}

/// A response's body, which hyper drops when it has taken all that it will send of it.
struct Watched {
    body: Body,
    phase: Arc<Mutex<Phase>>,
}

impl Drop for Watched {
    fn drop(&mut self) {
        *self.phase.lock() = Phase::Flushing;
    }
}

impl hyper::body::Body for Watched {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        Pin::new(&mut self.body).poll_frame(context)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

/// Where hyper is. A request is read whole before it is answered, so once the answer is flushed,
/// whatever else hyper has read is the start of the next.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Busy,
    Flushing,
    Between,
    /// The request was not read whole, and the connection ends with its answer.
    Refusing,
}

/// The socket as hyper sees it: first the bytes that the lane left, then the rest.
struct Loan<'a> {
    unread: BytesMut,
    socket: &'a mut TcpStream,
    phase: &'a Mutex<Phase>,
}

impl AsyncRead for Loan<'_> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        if self.unread.is_empty() {
            return Pin::new(&mut *self.socket).poll_read(context, buffer);
        }
        let len = self.unread.len().min(buffer.remaining());
        buffer.put_slice(&self.unread[..len]);
        self.unread.advance(len);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Loan<'_> {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[io::IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        slices: &[io::IoSlice],
    ) -> Poll<io::Result<usize>> {
        // hyper writes by itself only to refuse a malformed request, and must be left to finish.
        self.advance(Phase::Between, Phase::Refusing);
        Pin::new(&mut *self.socket).poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        ready!(Pin::new(&mut *self.socket).poll_flush(context))?;
        self.advance(Phase::Flushing, Phase::Between);
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.socket).poll_shutdown(context)
    }
}

impl Loan<'_> {
    fn advance(&self, from: Phase, to: Phase) {
        let mut phase = self.phase.lock();
        if *phase == from {
            *phase = to;
        }
    }
}
