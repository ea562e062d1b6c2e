//! The commands of Redis 7.2 that Levee refuses, and why. They have no records, so COMMAND does
//! not list them, and like any unknown command they doom a transaction.

use crate::command::{Argument, Stop};
use crate::resp::Args;

/// A container's name stands for those of its subcommands that have no record.
pub struct Gap {
    pub commands: &'static [&'static str],
    pub reason: &'static str,
}

const NO_CLUSTER: &str = "Levee has no cluster mode";

#[rustfmt::skip]
pub const GAPS: &[Gap] = &[
    Gap { commands: &["function", "fcall", "fcall_ro"],                                reason: "Levee has no functions; use EVAL" },
    Gap { commands: &["acl"],                                                          reason: "Levee has no ACL rules, only the default user and its password" },
    Gap { commands: &["module"],                                                       reason: "Levee has no modules" },
    Gap { commands: &["cluster", "readonly", "readwrite", "asking", "restore-asking"], reason: NO_CLUSTER },
    Gap { commands: &["migrate"],                                                      reason: "Levee opens no connections to other servers; use DUMP and RESTORE" },
    Gap { commands: &["replicaof", "slaveof", "sync", "psync", "replconf", "failover"], reason: "Levee has no replication" },
    Gap { commands: &["debug", "pfdebug", "pfselftest", "memory|malloc-stats"],        reason: "Levee has none of Redis's internals to show" },
    Gap { commands: &["latency|graph", "latency|histogram"],                           reason: "Levee keeps only spikes and totals; see LATENCY HISTORY and INFO commandstats" },
    Gap { commands: &["config|rewrite"],                                               reason: "Levee never writes its configuration; edit the [engine] section" },
];

/// The error for a request that has no record, if it is one of these.
pub fn refusal(args: Args) -> Option<Stop> {
    let is_asked = |name: &&&str| {
        let mut words = args.iter();
        name.split('|').all(|part| words.next().is_some_and(|word| word.is(part)))
    };
    let (name, reason) =
        GAPS.iter().find_map(|gap| Some((gap.commands.iter().find(is_asked)?, gap.reason)))?;
    Some(match reason {
        // Clients tell a lone server from a cluster by these words.
        NO_CLUSTER => Stop::error("ERR This instance has cluster support disabled"),
        _ => format!("ERR {} is not supported: {reason}", spelled(name)).into(),
    })
}

/// "CONFIG GET" for "config|get".
pub fn spelled(name: &str) -> String {
    name.replace('|', " ").to_uppercase()
}
