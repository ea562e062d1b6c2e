//! SLOWLOG: the latest commands that took long. An entry's size is bounded, whatever its command's.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::Duration;

use crate::command::{Argument, Command, Keys, Outcome, Stop, commands};
use crate::resp::{Args, Reply};
use crate::server::client::Client;
use crate::server::registry::Run;
use crate::server::session::Session;

pub const COMMANDS: &[Command<Run>] = commands! {
    "slowlog|get",  -2, ADMIN, Keys::None, Run::Session(get),   "Returns the latest slow commands";
    "slowlog|len",   2, ADMIN, Keys::None, Run::Session(len),   "Counts the entries of the slow log";
    "slowlog|reset", 2, ADMIN, Keys::None, Run::Session(reset), "Empties the slow log";
};

const MAX_WORDS: usize = 32;
const MAX_WORD_BYTES: usize = 128;
const DEFAULT_COUNT: usize = 10;

#[derive(Default)]
pub struct SlowLog {
    next_id: usize,
    /// The latest is first.
    entries: VecDeque<Entry>,
}

struct Entry {
    id: usize,
    logged_at: Duration,
    time: Duration,
    words: Vec<Vec<u8>>,
    peer: SocketAddr,
    client_name: Vec<u8>,
}

impl SlowLog {
    pub fn add(&mut self, client: &Client, words: Args, time: Duration, max_len: usize) {
        let kept = if words.len() > MAX_WORDS { MAX_WORDS - 1 } else { words.len() };
        let rest = words.len() - kept;
        let rest = (rest > 0).then(|| format!("... ({rest} more arguments)").into());
        self.entries.push_front(Entry {
            id: self.next_id,
            logged_at: super::unix_time(),
            time,
            words: words[..kept].iter().map(|word| shortened(word)).chain(rest).collect(),
            peer: client.addresses.peer,
            client_name: shortened(&client.status.lock().name),
        });
        self.entries.truncate(max_len);
        self.next_id += 1;
    }
}

impl Entry {
    fn write(&self, reply: &mut Reply) {
        reply.array(6);
        reply.count(self.id);
        reply.count(self.logged_at.as_secs() as usize);
        reply.count(self.time.as_micros() as usize);
        reply.array(self.words.len());
        self.words.iter().for_each(|word| reply.bulk(word));
        reply.bulk(self.peer.to_string());
        reply.bulk(&self.client_name);
    }
}

fn shortened(word: &[u8]) -> Vec<u8> {
    match word.split_at_checked(MAX_WORD_BYTES) {
        Some((start, rest @ [_, ..])) => {
            [start, format!("... ({} more bytes)", rest.len()).as_bytes()].concat()
        }
        _ => word.to_vec(),
    }
}

fn get(session: &mut Session, args: Args) -> Outcome {
    let count = match args[2..] {
        [] => DEFAULT_COUNT,
        [b"-1"] => usize::MAX,
        [count] => {
            count.count_from(0, Stop::error("ERR count should be greater than or equal to -1"))?
        }
        _ => return Err(Stop::subcommand_syntax(args)),
    };
    let log = session.server.admin.observers.slowlog.lock();
    session.reply.array(count.min(log.entries.len()));
    log.entries.iter().take(count).for_each(|entry| entry.write(&mut session.reply));
    Ok(())
}

fn len(session: &mut Session, _: Args) -> Outcome {
    session.reply.count(session.server.admin.observers.slowlog.lock().entries.len());
    Ok(())
}

fn reset(session: &mut Session, _: Args) -> Outcome {
    session.server.admin.observers.slowlog.lock().entries.clear();
    session.reply.ok();
    Ok(())
}
