//! Commands about the node as a whole.

use super::info::info;
use crate::command::{Command, Keys, Outcome, commands};
use crate::resp::Args;
use crate::server::registry::Run;
use crate::server::session::Session;

pub const COMMANDS: &[Command<Run>] = commands! {
    "info", -1, ALONE, Keys::None, Run::Both(info),    "Returns the server's figures, by section";
    "time",  1, FAST,  Keys::None, Run::Session(time), "Returns the server's time";
};

fn time(session: &mut Session, _: Args) -> Outcome {
    let now = super::unix_time();
    session.reply.array(2);
    session.reply.bulk(now.as_secs().to_string());
    session.reply.bulk(now.subsec_micros().to_string());
    Ok(())
}
