//! Strings.

use super::{Command, Keys, Outcome, ReplyExt, commands};
use crate::engine::values::Text;
use crate::engine::{Class, Db, Event};
use crate::resp::{Args, Reply};

pub const COMMANDS: &[Command] = commands! {
    "get",     2, READ | FAST,          Keys::FIRST, get,    "Returns a string";
    "append",  3, WRITE | GROWS | FAST, Keys::FIRST, append, "Adds to the end of a string";
};

fn get(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    reply.text_or_null(db.get(args[1])?);
    Ok(())
}

fn append(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let mut text = db.edit_or_create::<Text>(args[1])?;
    let len = text.bytes().len();
    text.change(Event(Class::STRING, "append"), |text| {
        text.splice(len..len, args[2].len()).copy_from_slice(args[2]);
    });
    reply.count(text.bytes().len());
    Ok(())
}
