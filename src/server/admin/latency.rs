//! LATENCY: the worst command of each second in which one reached `latency-monitor-threshold`.
//!
//! Of Redis's events only the two for commands can happen, since nothing else is done in one go.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use crate::command::{Argument, Command, Flags, Keys, Outcome, commands};
use crate::resp::Args;
use crate::server::registry::{Known, Run};
use crate::server::session::Session;

pub const COMMANDS: &[Command<Run>] = commands! {
    "latency|latest",  2, ADMIN | NO_SCRIPT, Keys::None, Run::Session(latest),  "Returns the last and the worst spike of each event";
    "latency|history", 3, ADMIN | NO_SCRIPT, Keys::None, Run::Session(history), "Returns an event's recent spikes";
    "latency|reset",  -2, ADMIN | NO_SCRIPT, Keys::None, Run::Session(reset),   "Forgets the spikes of some events, or of all";
    "latency|doctor",  2, ADMIN | NO_SCRIPT, Keys::None, Run::Session(doctor),  "Describes the spikes in words";
};

const MAX_SPIKES: usize = 160;

/// By event.
#[derive(Default)]
pub struct Spikes(BTreeMap<&'static str, Series>);

#[derive(Default)]
struct Series {
    /// A second of Unix time, and the milliseconds of its worst command. It is never empty.
    recent: VecDeque<[usize; 2]>,
    worst_millis: usize,
}

impl Spikes {
    pub fn add(&mut self, known: &Known, time: Duration) {
        let event = if known.flags.contains(Flags::FAST) { "fast-command" } else { "command" };
        let (second, millis) = (super::unix_time().as_secs() as usize, time.as_millis() as usize);
        let series = self.0.entry(event).or_default();
        series.worst_millis = series.worst_millis.max(millis);
        match series.recent.back_mut() {
            Some([last, worst]) if *last == second => *worst = millis.max(*worst),
            _ => series.recent.push_back([second, millis]),
        }
        if series.recent.len() > MAX_SPIKES {
            series.recent.pop_front();
        }
    }
}

fn latest(session: &mut Session, _: Args) -> Outcome {
    let (spikes, reply) = (session.server.admin.observers.spikes.lock(), &mut session.reply);
    reply.array(spikes.0.len());
    for (event, series) in &spikes.0 {
        reply.array(4);
        reply.bulk(event);
        series.recent.back().into_iter().flatten().for_each(|&it| reply.count(it));
        reply.count(series.worst_millis);
    }
    Ok(())
}

fn history(session: &mut Session, args: Args) -> Outcome {
    let (spikes, reply) = (session.server.admin.observers.spikes.lock(), &mut session.reply);
    let series = str::from_utf8(args[2]).ok().and_then(|event| spikes.0.get(event));
    reply.array(series.map_or(0, |it| it.recent.len()));
    for spike in series.iter().flat_map(|it| &it.recent) {
        reply.array(2);
        spike.iter().for_each(|&it| reply.count(it));
    }
    Ok(())
}

fn reset(session: &mut Session, args: Args) -> Outcome {
    let mut spikes = session.server.admin.observers.spikes.lock();
    let before = spikes.0.len();
    spikes.0.retain(|event, _| args.len() > 2 && !args[2..].iter().any(|name| name.is(event)));
    session.reply.count(before - spikes.0.len());
    Ok(())
}

fn doctor(session: &mut Session, _: Args) -> Outcome {
    let spikes = session.server.admin.observers.spikes.lock();
    let describe = |(event, series): (_, &Series)| {
        let (seconds, worst) = (series.recent.len(), series.worst_millis);
        format!("{event}: spikes in {seconds} recent seconds, at worst of {worst} ms.\n")
    };
    let text = match (spikes.0.is_empty(), session.settings.latency_threshold.is_zero()) {
        (true, true) => "Nothing is recorded while latency-monitor-threshold is 0.\n".to_owned(),
        (true, false) => "No command has reached latency-monitor-threshold.\n".to_owned(),
        _ => {
            spikes.0.iter().map(describe).collect::<String>() + "SLOWLOG GET names the commands.\n"
        }
    };
    session.reply.verbatim(*b"txt", text.as_bytes());
    Ok(())
}
