//! A loopback proxy in front of Postgres that counts statements, holds replies and cuts links.
//!
//! It follows the client's side of the wire protocol, without TLS. Statements are counted and held
//! on the links of Levee's pool only, so the change log is read undisturbed.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use parking_lot::{Condvar, Mutex};

use super::{Database, wait_until};

/// What only a load of rows contains, and only a scan of the shop's keys.
pub const LOAD: &str = "from unnest((select $1::text[])";
pub const SCAN: &str = r#"where t."id" is not null"#;

pub struct Proxy {
    address: String,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    released: Condvar,
}

#[derive(Default)]
struct State {
    /// Where new links lead. With none, they are closed at once.
    target: Option<String>,
    /// Where the pool's new links lead instead.
    pool_target: Option<String>,
    links: Vec<Link>,
    /// What the pool has run, in lower case.
    statements: Vec<String>,
    hold: Hold,
    /// The links with lower numbers stay open, and carry no more replies.
    silent_below: usize,
    is_dropped: bool,
}

struct Link {
    client: TcpStream,
    is_pooled: bool,
}

#[derive(Default, PartialEq)]
enum Hold {
    #[default]
    None,
    Armed {
        text: String,
    },
    Sent {
        link: usize,
    },
    Caught,
}

impl Proxy {
    pub fn to(database: &Database) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy =
            Self { address: listener.local_addr().unwrap().to_string(), shared: Arc::default() };
        proxy.lead_new_links_to(database.address());
        let shared = Arc::clone(&proxy.shared);
        thread::spawn(move || {
            let clients = listener.incoming().flatten();
            for client in clients.take_while(|_| !shared.state.lock().is_dropped) {
                let shared = Arc::clone(&shared);
                thread::spawn(move || shared.carry(&client));
            }
        });
        proxy
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    /// How many of the pool's statements so far contain `text`.
    pub fn statements_with(&self, text: &str) -> usize {
        let statements = &self.shared.state.lock().statements;
        statements.iter().filter(|sql| sql.contains(text)).count()
    }

    /// Runs `cause`, and returns once Postgres has run a statement that contains `text`. Levee
    /// hears nothing of the result until [`Self::release`], or until another reply is to be held.
    #[track_caller]
    pub fn hold_reply_to<T>(&self, text: &str, cause: impl FnOnce() -> T) -> T {
        self.shared.state.lock().hold = Hold::Armed { text: text.into() };
        self.shared.released.notify_all();
        let outcome = cause();
        wait_until(&format!("Postgres replies to {text:?}"), || {
            self.shared.state.lock().hold == Hold::Caught
        });
        outcome
    }

    pub fn release(&self) {
        self.shared.state.lock().hold = Hold::None;
        self.shared.released.notify_all();
    }

    /// Cuts the pool's links, losing any reply that is held.
    pub fn cut_pool(&self) {
        self.cut(|link| link.is_pooled);
    }

    /// Cuts every link and refuses new ones, until [`Self::lead_new_links_to`].
    pub fn go_down(&self) {
        self.shared.state.lock().target = None;
        self.cut(|_| true);
    }

    /// Loses every reply and closes nothing. After [`Self::lead_new_links_to`], new links work.
    pub fn go_silent(&self) {
        self.shared.state.lock().silent_below = usize::MAX;
    }

    pub fn lead_new_links_to(&self, address: &str) {
        let mut state = self.shared.state.lock();
        state.silent_below = state.silent_below.min(state.links.len());
        (state.target, state.pool_target) = (Some(address.into()), None);
    }

    pub fn lead_the_pool_to(&self, address: &str) {
        self.shared.state.lock().pool_target = Some(address.into());
    }

    fn cut(&self, is_chosen: impl Fn(&Link) -> bool) {
        for link in &self.shared.state.lock().links {
            if is_chosen(link) {
                let _ = link.client.shutdown(Shutdown::Both);
            }
        }
        self.release();
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.go_down();
        self.shared.state.lock().is_dropped = true;
        let _ = TcpStream::connect(&self.address); // Wakes the accepting thread.
    }
}

impl Shared {
    /// Carries one link until either side ends it.
    fn carry(&self, client: &TcpStream) -> io::Result<()> {
        let startup = read_sized(client)?;
        let is_pooled = String::from_utf8_lossy(&startup).contains("application_name\0levee\0");
        let mut state = self.state.lock();
        let target = state.pool_target.as_ref().filter(|_| is_pooled).or(state.target.as_ref());
        let mut server = TcpStream::connect(target.ok_or(io::ErrorKind::ConnectionRefused)?)?;
        let link = state.links.len();
        state.links.push(Link { client: client.try_clone()?, is_pooled });
        drop(state);

        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        server.write_all(&startup)?;
        thread::scope(|scope| {
            scope.spawn(|| {
                let _ = self.carry_replies(link, &server, client);
                client.shutdown(Shutdown::Both)
            });
            let _ = self.carry_requests(link, client, &server);
            server.shutdown(Shutdown::Both)
        })
    }

    fn carry_requests(
        &self,
        link: usize,
        client: &TcpStream,
        mut server: &TcpStream,
    ) -> io::Result<()> {
        let mut client = io::BufReader::new(client);
        let mut prepared = HashMap::new();
        loop {
            let mut kind = [0];
            client.read_exact(&mut kind)?;
            let message = read_sized(&mut client)?;
            let mut strings = message[4..].split(|&byte| byte == 0);
            let mut next = || String::from_utf8_lossy(strings.next().unwrap_or(b"")).into_owned();
            match (&kind, next(), next()) {
                (b"P", name, sql) => drop(prepared.insert(name, sql)),
                (b"B", _portal, name) => self.note_statement(link, &prepared[&name]),
                (b"Q", sql, _) => self.note_statement(link, &sql),
                _ => {}
            }
            server.write_all(&[&kind[..], &message].concat())?;
        }
    }

    fn note_statement(&self, link: usize, sql: &str) {
        let mut state = self.state.lock();
        if state.links[link].is_pooled {
            let sql = sql.to_lowercase();
            if matches!(&state.hold, Hold::Armed { text } if sql.contains(text)) {
                state.hold = Hold::Sent { link };
            }
            state.statements.push(sql);
        }
    }

    fn carry_replies(
        &self,
        link: usize,
        mut server: &TcpStream,
        mut client: &TcpStream,
    ) -> io::Result<()> {
        let mut buffer = [0; 16 * 1024];
        loop {
            let length = server.read(&mut buffer)?;
            if length == 0 {
                return Ok(());
            }
            let mut state = self.state.lock();
            if state.hold == (Hold::Sent { link }) {
                state.hold = Hold::Caught;
                self.released.wait_while(&mut state, |state| state.hold == Hold::Caught);
            }
            let is_silent = link < state.silent_below;
            drop(state);
            if !is_silent {
                client.write_all(&buffer[..length])?;
            }
        }
    }
}

/// Reads a message that begins with its own length.
fn read_sized(mut stream: impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let mut message = length.to_vec();
    message.resize(u32::from_be_bytes(length) as usize, 0);
    stream.read_exact(&mut message[4..])?;
    Ok(message)
}
