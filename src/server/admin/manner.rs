//! The CLIENT commands with which a client says who it is and how it wants to be served.

use crate::command::{Argument, Command, Flags, Keys, Outcome, Stop, commands};
use crate::resp::{Args, Mark};
use crate::server::dispatch::Halt;
use crate::server::handshake::{client_name, is_one_word};
use crate::server::registry::{Known, Run};
use crate::server::session::{Pause, Session};

pub const COMMANDS: &[Command<Run>] = commands! {
    "client|id",       2, NO_SCRIPT | ALLOW_BUSY,            Keys::None, Run::Session(id),       "Returns the connection's number";
    "client|getname",  2, NO_SCRIPT | ALLOW_BUSY,            Keys::None, Run::Session(getname),  "Returns the connection's name";
    "client|setname",  3, NO_SCRIPT | ALLOW_BUSY,            Keys::None, Run::Session(setname),  "Names the connection";
    "client|setinfo",  4, NO_SCRIPT | ALLOW_BUSY,            Keys::None, Run::Session(setinfo),  "Gives the name or the version of the client's library";
    "client|reply",    3, NO_SCRIPT | ALLOW_BUSY | NO_MULTI, Keys::None, Run::Session(reply),    "Turns replies off or on, or skips the next";
    "client|no-evict", 3, NO_SCRIPT | ALLOW_BUSY | ADMIN,    Keys::None, Run::Session(no_evict), "Marks the connection as not to be evicted, which none is";
    "client|no-touch", 3, NO_SCRIPT | ALLOW_BUSY,            Keys::None, Run::Session(no_touch), "Keeps the connection's commands from counting as uses of keys";
};

/// RESET puts it back to its default.
#[derive(Clone, Copy, Default)]
pub struct Manner {
    pub replies: Replies,
    pub no_touch: bool,
    pub no_evict: bool,
    pub is_monitor: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Replies {
    #[default]
    On,
    Off,
    SkipNext,
    SkipThis,
}

impl Session<'_> {
    /// While replies are not on: drops a request's reply, whether it starts at `mark` or is to come.
    #[cold]
    pub fn mute(&mut self, known: Option<&Known>, mark: Mark, stepped: &mut Result<(), Halt>) {
        // A confirmation is a message, like those that will follow it.
        let confirms = known.is_some_and(|it| it.flags.contains(Flags::PUBSUB | Flags::SUBSCRIBED));
        match stepped {
            Err(Halt::Alone | Halt::Before(_)) => return,
            Err(Halt::After(Pause::Blocked(..))) => self.client.mute_wait(),
            Err(Halt::After(pause)) => {
                if let Pause::Until(owed) = std::mem::replace(pause, Pause::Input) {
                    *pause = Pause::until(owed);
                }
            }
            Ok(()) if confirms => {}
            Ok(()) => self.reply.truncate(mark),
        }
        self.manner.replies = match self.manner.replies {
            Replies::SkipNext => Replies::SkipThis,
            Replies::SkipThis => Replies::On,
            lasting => lasting,
        };
    }
}

fn id(session: &mut Session, _: Args) -> Outcome {
    session.reply.count(session.client.id as usize);
    Ok(())
}

fn getname(session: &mut Session, _: Args) -> Outcome {
    let name = &session.client.status.lock().name;
    session.reply.bulk_or_null(Some(name).filter(|it| !it.is_empty()));
    Ok(())
}

fn setname(session: &mut Session, args: Args) -> Outcome {
    session.client.status.lock().name = client_name(args[2])?;
    session.reply.ok();
    Ok(())
}

fn setinfo(session: &mut Session, args: Args) -> Outcome {
    let mut status = session.client.status.lock();
    let field = match &*args[2].keyword() {
        b"lib-name" => &mut status.library_name,
        b"lib-ver" => &mut status.library_version,
        _ => return Err(Stop::joined(&[b"ERR Unrecognized option '", args[2], b"'"])),
    };
    if !is_one_word(args[3]) {
        let complaint = b" cannot contain spaces, newlines or special characters.";
        return Err(Stop::joined(&[b"ERR ", args[2], complaint]));
    }
    *field = args[3].to_vec();
    session.reply.ok();
    Ok(())
}

fn reply(session: &mut Session, args: Args) -> Outcome {
    session.manner.replies = match &*args[2].keyword() {
        b"on" => Replies::On,
        b"skip" if session.manner.replies != Replies::Off => Replies::SkipNext,
        b"skip" | b"off" => Replies::Off,
        _ => return Err(Stop::SYNTAX),
    };
    session.reply.ok();
    Ok(())
}

fn no_evict(session: &mut Session, args: Args) -> Outcome {
    session.manner.no_evict = is_on(args[2])?;
    session.reply.ok();
    Ok(())
}

fn no_touch(session: &mut Session, args: Args) -> Outcome {
    session.manner.no_touch = is_on(args[2])?;
    session.reply.ok();
    Ok(())
}

fn is_on(word: &[u8]) -> Outcome<bool> {
    (word.is("on") || word.is("off")).then(|| word.is("on")).ok_or(Stop::SYNTAX)
}
