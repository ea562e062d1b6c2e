//! Replies to writes that are not yet in the append-only file. None is sent before a commit, and if
//! that fails, each becomes its error: the write has happened in memory, but a crash would undo it.

use std::ops::Range;

use super::session::Session;
use crate::persist::Fault;
use crate::resp::Reply;

#[derive(Default)]
pub struct Uncommitted {
    /// The request that is being answered has changed something.
    pub has_written: bool,
    /// Where they are in the session's output.
    replies: Vec<Range<usize>>,
}

impl Uncommitted {
    /// For a request whose reply, if it has one, is there.
    #[inline]
    pub fn note(&mut self, reply: Range<usize>) {
        if std::mem::take(&mut self.has_written) && !reply.is_empty() {
            self.replies.push(reply);
        }
    }

    /// For when the last request's reply has been replaced by this one.
    pub fn amend(&mut self, reply: Range<usize>) {
        if let Some(last) = self.replies.last_mut().filter(|it| it.start >= reply.start) {
            *last = reply;
        }
    }

    pub fn is_empty(&self) -> bool {
        self.replies.is_empty()
    }
}

impl Session<'_> {
    /// Makes the output fit to send, given the outcome of a commit that began after it was written.
    #[inline]
    pub fn settle(&mut self, commit: &Result<(), Fault>) {
        if let Err(fault) = commit
            && !self.uncommitted.is_empty()
        {
            self.disown(&fault.to_string());
        }
        self.uncommitted.replies.clear();
    }

    #[cold]
    fn disown(&mut self, error: &str) {
        let (mut amended, mut done) = (Reply::new(self.reply.protocol), 0);
        let bytes = self.reply.flattened();
        for reply in &self.uncommitted.replies {
            amended.raw(&bytes[done..reply.start]);
            amended.error(error);
            self.tally.count_error(error.as_bytes());
            done = reply.end;
        }
        amended.raw(&bytes[done..]);
        self.reply = amended;
    }
}
