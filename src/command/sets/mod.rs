//! Sets: the commands on members here, and those that combine whole sets in `algebra`.

mod algebra;

use rand::Rng;

use self::algebra::{sdiff, sdiffstore, sinter, sintercard, sinterstore, sunion, sunionstore};
use super::pick::{Pool, chooser, pick};
use super::{Argument, Command, Keys, Outcome, ReplyExt, Stop, commands, scan_collection};
use crate::engine::values::{Item, Limits, Set};
use crate::engine::{Class, Db, Event};
use crate::resp::{Args, Reply};

pub const COMMANDS: &[Command] = commands! {
    "sadd",        -3, WRITE | GROWS | FAST, Keys::FIRST,      sadd,        "Adds members";
    "srem",        -3, WRITE | FAST,         Keys::FIRST,      srem,        "Removes members";
    "smove",        4, WRITE | FAST,         Keys::FIRST_TWO,  smove,       "Moves a member to another set";
    "spop",        -2, WRITE | FAST,         Keys::FIRST,      spop,        "Removes members at random, and returns them";
    "sismember",    3, READ | FAST,          Keys::FIRST,      sismember,   "Tells whether a member is there";
    "smismember",  -3, READ | FAST,          Keys::FIRST,      smismember,  "Tells which of several members are there";
    "scard",        2, READ | FAST,          Keys::FIRST,      scard,       "Counts a set's members";
    "smembers",     2, READ,                 Keys::FIRST,      smembers,    "Returns all members";
    "srandmember", -2, READ,                 Keys::FIRST,      pick::<Set>, "Returns members at random";
    "sscan",       -3, READ,                 Keys::FIRST,      sscan,       "Walks through a set, a few members at a time";
    "sinter",      -2, READ,                 Keys::ALL,        sinter,      "Returns the members that are in every set";
    "sintercard",  -3, READ,                 Keys::Counted(1), sintercard,  "Counts the members that are in every set";
    "sinterstore", -3, WRITE | GROWS,        Keys::ALL,        sinterstore, "Stores the members that are in every set";
    "sunion",      -2, READ,                 Keys::ALL,        sunion,      "Returns the members that are in any set";
    "sunionstore", -3, WRITE | GROWS,        Keys::ALL,        sunionstore, "Stores the members that are in any set";
    "sdiff",       -2, READ,                 Keys::ALL,        sdiff,       "Returns the members that only the first set has";
    "sdiffstore",  -3, WRITE | GROWS,        Keys::ALL,        sdiffstore,  "Stores the members that only the first set has";
};

const SADD: Event = Event(Class::SET, "sadd");
const SREM: Event = Event(Class::SET, "srem");
const SPOP: Event = Event(Class::SET, "spop");

/// A set is rebuilt when this many members are popped for each that stays. Redis does the same,
/// which shows in the encoding.
const POPPED_PER_KEPT: usize = 5;
/// To pop more than this from a packed set, one pass is quicker than a search for each.
const MAX_PACKED_POPS: usize = 16;

fn sadd(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    reply.count(add(db, args[1], &args[2..])?);
    Ok(())
}

/// Returns how many of the members, of which there is at least one, are new.
fn add(db: &mut Db, key: &[u8], members: Args) -> Outcome<usize> {
    let limits = db.limits();
    Ok(db.edit_or_create::<Set>(key)?.change(SADD, |set| {
        set.expect(members.len(), Item::Bytes(members[0]), &limits);
        members.iter().filter(|member| set.insert(Item::Bytes(member), &limits)).count()
    }))
}

fn srem(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let remove = |set: &mut Set| args[2..].iter().filter(|it| set.remove(Item::Bytes(it))).count();
    reply.count(db.edit::<Set>(args[1])?.map_or(0, |mut set| set.change(SREM, remove)));
    Ok(())
}

fn smove(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let (from, to, member) = (args[1], args[2], Item::Bytes(args[3]));
    // The destination's type matters only if there is a source.
    let destination = db.edit::<Set>(to).map(drop);
    let is_moved = match db.edit::<Set>(from)? {
        None => false,
        Some(source) if from == to => source.contains(member),
        Some(mut source) => destination.map(|()| source.change(SREM, |set| set.remove(member)))?,
    };
    if is_moved && from != to {
        add(db, to, &args[3..])?;
    }
    reply.flag(is_moved);
    Ok(())
}

fn spop(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let count = match args[2..] {
        [] => None,
        [count] => Some(count.count_from(0, Stop::NOT_POSITIVE)?),
        _ => return Err(Stop::SYNTAX),
    };
    let limits = db.limits();
    match (db.edit::<Set>(args[1])?, count) {
        (None, None) => reply.null(),
        (None, Some(_)) | (_, Some(0)) => reply.set(0),
        (Some(mut set), count) => set.change_with_draft(SPOP, |set, draft| {
            let head = [b"SREM", args[1]];
            let mut removal = draft.and_then(|draft| match count.unwrap_or(1) < set.len() {
                true => Some(draft.list(&head, &[])),
                false => {
                    draft.add(&[b"DEL", args[1]]);
                    None
                }
            });
            count.inspect(|&count| reply.set(count.min(set.len())));
            let give = |member: Item| {
                let mut digits = itoa::Buffer::new();
                let text = member.text(&mut digits);
                removal.iter_mut().for_each(|command| command.push(&[text]));
                reply.bulk(text);
            };
            match count {
                None => set.remove_random(&mut rand::rng(), give),
                Some(count) => pop_many(set, count, &limits, give),
            }
        }),
    }
    Ok(())
}

fn pop_many(set: &mut Set, count: usize, limits: &Limits, mut give: impl FnMut(Item)) {
    let (rng, count) = (&mut rand::rng(), count.min(set.len()));
    let is_listpack = set.is_packed() && !set.is_table();
    if (set.len() - count) * POPPED_PER_KEPT <= count || (is_listpack && count > MAX_PACKED_POPS) {
        let mut is_chosen = chooser(count, set.len(), rng);
        set.retain(limits, |member| is_chosen().then(|| give(member)).is_none());
    } else {
        (0..count).for_each(|_| set.remove_random(rng, &mut give));
    }
}

fn sismember(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    reply.flag(has(db.get(args[1])?, args[2]));
    Ok(())
}

fn smismember(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let (set, members) = (db.get(args[1])?, &args[2..]);
    reply.array(members.len());
    members.iter().for_each(|member| reply.flag(has(set, member)));
    Ok(())
}

fn has(set: Option<&Set>, member: &[u8]) -> bool {
    set.is_some_and(|set| set.contains(Item::Bytes(member)))
}

fn scard(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    reply.count(db.get(args[1])?.map_or(0, Set::len));
    Ok(())
}

fn smembers(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    match db.get(args[1])? {
        Some(set) => write_set(set, reply),
        None => reply.set(0),
    }
    Ok(())
}

fn write_set(set: &Set, reply: &mut Reply) {
    reply.set(set.len());
    set.iter().for_each(|member| reply.item(member));
}

fn sscan(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    scan_collection(db, args, reply, |set: &Set, page| {
        set.scan(page.scan.cursor, page.scan.count, |member| _ = page.offer(member))
    })
}

impl Pool for Set {
    type Detail<'a> = ();

    const WITH_DETAILS: Option<&'static str> = None;

    fn size(&self) -> usize {
        self.len()
    }

    fn is_sequential(&self) -> bool {
        self.is_packed()
    }

    fn elements(&self) -> impl Iterator<Item = (Item<'_>, ())> {
        self.iter().map(|member| (member, ()))
    }

    fn draw(&self, rng: &mut impl Rng) -> Option<(Item<'_>, ())> {
        self.random(rng).map(|member| (member, ()))
    }

    fn write_detail((): (), _: &mut Reply) {}
}
