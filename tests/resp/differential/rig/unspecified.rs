//! Where two correct servers may differ. Each case is either steered back to common ground by
//! commands sent along with it, or set aside before the replies are compared.

use super::words::integer;
use crate::support::{Command, PATIENCE, Value};

/// The start of the year 2100.
const FIXED_DEADLINE: &str = "4102444800000";

/// A command, amid those that make its outcome comparable.
pub fn with_companions(command: Command) -> Vec<Command> {
    let time_left = || command.on_key("PTTL", "");
    // A deadline counted from now differs by a moment. It is checked, then made the same.
    let fix_deadline =
        || vec![time_left(), command.on_key("PEXPIREAT", &format!("{FIXED_DEADLINE} XX"))];
    let after = match command.name().as_str() {
        // The encoding says whether the order is to be compared.
        "SMEMBERS" | "HGETALL" | "HKEYS" | "HVALS" => {
            return vec![command.on_key("OBJECT ENCODING", ""), command];
        }
        "SETEX" | "PSETEX" | "EXPIRE" | "PEXPIRE" => fix_deadline(),
        "SET" | "GETEX" if command.has(&["EX", "PX"]) => fix_deadline(),
        // A key that is born expired may be counted until it is next touched.
        "SET" if command.has(&["EXAT", "PXAT"]) => vec![time_left()],
        // A packed result may have been filled in the order of a hash table.
        "SINTERSTORE" | "SUNIONSTORE" | "SDIFFSTORE" => {
            [vec![command.on_key("OBJECT ENCODING", "")], forget_order(&command)].concat()
        }
        // Redis unpacks a sorted set in order to sort it, where Levee leaves it small.
        "SORT" | "SORT_RO" => {
            let member = "z".repeat(100);
            vec![command.on_key("ZADD", &format!("0 {member}")), command.on_key("ZREM", &member)]
        }
        _ => Vec::new(),
    };
    [vec![command], after].concat()
}

/// Turns the command's set into a hash table, by a member too long for any other encoding.
pub fn forget_order(command: &Command) -> Vec<Command> {
    let member = "z".repeat(100);
    vec![command.on_key("SADD", &member), command.on_key("SREM", &member)]
}

/// Whether both servers name the same encoding, and one that has no hash table.
pub fn are_packed([ours, theirs]: &[Value; 2]) -> bool {
    ours == theirs && !["hashtable", "skiplist"].map(Value::bulk).contains(ours)
}

/// Removes from both replies the differences that mean nothing.
pub fn reconcile(command: &Command, is_packed: bool, replies: &mut [Value; 2]) {
    match command.name().as_str() {
        // The order of a hash table, and of whatever is drawn from several.
        "KEYS" | "SINTER" | "SUNION" | "SDIFF" => sort(replies, 1),
        "SMEMBERS" | "HKEYS" | "HVALS" if !is_packed => sort(replies, 1),
        "HGETALL" if !is_packed => sort(replies, 2),
        // The servers read their clocks at different moments.
        "TTL" => align_clocks(replies, 1, |reply| vec![reply]),
        "PTTL" => align_clocks(replies, 1000, |reply| vec![reply]),
        "OBJECT" if command.has(&["IDLETIME"]) => align_clocks(replies, 1, |reply| vec![reply]),
        "XPENDING" => align_clocks(replies, 1000, |reply| column(reply, 2)),
        "XADD" if command.has(&["*"]) => {
            replies.iter_mut().for_each(keep_time_of_id);
            align_clocks(replies, 1000, |reply| vec![reply]);
        }
        "XINFO" => {
            align_clocks(replies, 1000, stream_clocks);
            replies.iter_mut().for_each(blank_index_size);
        }
        // Valkey's text lists a shape that is newer than 7.2.
        "GEOSEARCH" | "GEOSEARCHSTORE" => {
            for reply in replies {
                if let Value::Error(text) = reply {
                    *text = text.replace(", BYBOX and BYPOLYGON", " and BYBOX");
                }
            }
        }
        // How a string is laid out has changed from one version of Valkey to the next.
        "OBJECT" if replies.iter().all(is_string_encoding) => replies[0] = replies[1].clone(),
        _ => {}
    }
}

fn is_string_encoding(reply: &Value) -> bool {
    ["int", "embstr", "raw"].map(Value::bulk).contains(reply)
}

/// Sorts the elements, in groups of `width` if they come in a flat array.
fn sort(replies: &mut [Value; 2], width: usize) {
    for reply in replies {
        *reply = match reply {
            Value::Array(items) => {
                let mut groups: Vec<_> = items.chunks(width).collect();
                groups.sort();
                Value::Array(groups.concat())
            }
            _ => reply.clone().sorted(),
        };
    }
}

/// Makes readings equal that are close. The negative ones are codes, and stay as they are.
fn align_clocks(
    [ours, theirs]: &mut [Value; 2],
    ticks_per_second: u64,
    readings: fn(&mut Value) -> Vec<&mut Value>,
) {
    for pair in readings(ours).into_iter().zip(readings(theirs)) {
        if let (Value::Integer(ours @ 0..), Value::Integer(theirs @ 0..)) = pair
            && ours.abs_diff(*theirs) <= PATIENCE.as_secs() * ticks_per_second
        {
            *ours = *theirs;
        }
    }
}

fn keep_time_of_id(reply: &mut Value) {
    if let Value::Bulk(id) = reply
        && let Some(time) = id.split(|&byte| byte == b'-').next().and_then(integer)
    {
        *reply = Value::Integer(time);
    }
}

fn stream_clocks(reply: &mut Value) -> Vec<&mut Value> {
    let mut clocks = Vec::new();
    for (name, value) in children(reply) {
        match name.as_slice() {
            b"idle" | b"inactive" | b"seen-time" | b"active-time" => clocks.push(value),
            // In each row, the time of delivery comes just before the count of deliveries.
            b"pending" => {
                let rows = children(value).into_iter();
                clocks.extend(
                    rows.filter_map(|(_, row)| Some(children(row).into_iter().nth_back(1)?.1)),
                );
            }
            _ => clocks.extend(stream_clocks(value)),
        }
    }
    clocks
}

/// That element of each row of a table.
fn column(table: &mut Value, index: usize) -> Vec<&mut Value> {
    let rows = children(table).into_iter();
    rows.filter_map(|(_, row)| Some(children(row).into_iter().nth(index)?.1)).collect()
}

/// The shape of a stream's index is each server's own affair.
fn blank_index_size(reply: &mut Value) {
    for (name, value) in children(reply) {
        if name == b"radix-tree-nodes" {
            *value = Value::Integer(0);
        }
    }
}

/// The values in a reply, each with its key in a map, or with the string before it in an array.
pub fn children(reply: &mut Value) -> Vec<(Vec<u8>, &mut Value)> {
    let name = |value: &Value| match value {
        Value::Bulk(name) => name.clone(),
        _ => Vec::new(),
    };
    match reply {
        Value::Map(pairs) => pairs.iter_mut().map(|(key, value)| (name(key), value)).collect(),
        Value::Array(items) => {
            let names: Vec<_> = [Vec::new()].into_iter().chain(items.iter().map(name)).collect();
            names.into_iter().zip(items).collect()
        }
        _ => Vec::new(),
    }
}
