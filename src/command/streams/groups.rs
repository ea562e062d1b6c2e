//! XGROUP. What it changes spoils no WATCH, as in Redis, but it is announced.

use super::consumer::as_consumer;
use super::{event, ids, no_group};
use crate::command::{Argument, Outcome, Stop, Words};
use crate::engine::values::Stream;
use crate::engine::values::stream::Group;
use crate::engine::{Db, Edit};
use crate::resp::{Args, Reply};

const NO_KEY: Stop = Stop::error(
    "ERR The XGROUP subcommand requires the key to exist. Note that for CREATE you may want to \
     use the MKSTREAM option to create an empty stream automatically.",
);

#[derive(Default)]
struct Options {
    makes_stream: bool,
    entries_read: Option<i64>,
}

impl Options {
    fn parse(args: Args, can_make_stream: bool) -> Outcome<Self> {
        let (mut words, mut options) = (Words(&args[5..]), Self::default());
        while let Some(option) = words.option() {
            match &*option {
                b"mkstream" if can_make_stream => options.makes_stream = true,
                b"entriesread" if !words.0.is_empty() => {
                    options.entries_read = match words.value()?.integer()? {
                        -1 => None,
                        count @ 0.. => Some(count),
                        _ => Err(Stop::error("ERR value for ENTRIESREAD must be positive or -1"))?,
                    }
                }
                _ => return Err(Stop::subcommand_syntax(args)),
            }
        }
        Ok(options)
    }
}

/// The stream that a subcommand names, which must have the group that it names.
fn open<'e, 'db>(db: &'e mut Db<'db>, args: Args<'e>) -> Outcome<Edit<'e, 'db, Stream>> {
    let stream = db.edit::<Stream>(args[2])?.ok_or(NO_KEY)?;
    match stream.group(args[3]) {
        Some(_) => Ok(stream),
        None => Err(no_group(args[2], args[3])),
    }
}

pub fn create(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let options = Options::parse(args, true)?;
    let mut stream = db.edit_or_create::<Stream>(args[2])?;
    if stream.is_new() && !options.makes_stream {
        return Err(NO_KEY);
    }
    if args.len() > 8 {
        return Err(Stop::subcommand_syntax(args));
    }
    let id = if args[4] == b"$" { stream.log().last_id } else { ids::exact(args[4])? };

    let add = |stream: &mut Stream| stream.add_group(args[3], Group::new(id, options.entries_read));
    if stream.is_new() {
        stream.change(event("xgroup-create"), add);
    } else if stream.change_quietly(add) {
        stream.announce(event("xgroup-create"));
    } else {
        return Err(Stop::error("BUSYGROUP Consumer Group name already exists"));
    }
    reply.ok();
    Ok(())
}

pub fn set_id(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let options = Options::parse(args, false)?;
    let mut stream = open(db, args)?;
    if args.len() > 7 {
        return Err(Stop::subcommand_syntax(args));
    }
    let id = if args[4] == b"$" { stream.log().last_id } else { ids::exact_or_extreme(args[4])? };
    stream.change_quietly(|stream| {
        stream.edit_group(args[3], |group, _| {
            (group.last_id, group.entries_read) = (id, options.entries_read);
        })
    });
    stream.announce(event("xgroup-setid"));
    reply.ok();
    Ok(())
}

pub fn destroy(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let mut stream = db.edit::<Stream>(args[2])?.ok_or(NO_KEY)?;
    let was_there = stream.change_quietly(|stream| stream.remove_group(args[3]));
    if was_there {
        stream.announce(event("xgroup-destroy"));
    }
    reply.flag(was_there);
    Ok(())
}

pub fn create_consumer(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let now = db.now;
    let mut stream = open(db, args)?;
    let is_new = stream.group(args[3]).and_then(|group| group.consumer(args[4])).is_none();
    if is_new {
        as_consumer(&mut stream, [args[3], args[4]], now, |_| ());
    }
    reply.flag(is_new);
    Ok(())
}

pub fn delete_consumer(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let mut stream = open(db, args)?;
    let owed = stream.change_quietly(|stream| {
        stream.edit_group(args[3], |group, _| group.remove_consumer(args[4])).flatten()
    });
    if owed.is_some() {
        stream.announce(event("xgroup-delconsumer"));
    }
    reply.count(owed.unwrap_or(0));
    Ok(())
}
