//! Places in a sorted set: adding them, and reading their positions and the distances between them.

mod digits;
mod query;
mod search;

use smallvec::SmallVec;

use self::digits::{write_distance, write_point};
use self::query::{parse_point, parse_unit};
use self::search::{
    georadius, georadius_ro, georadiusbymember, georadiusbymember_ro, geosearch, geosearchstore,
    store_keys,
};
use super::sorted_sets::{Conditions, add_members};
use super::{Command, Keys, Outcome, Stop, commands};
use crate::engine::Db;
use crate::engine::values::SortedSet;
use crate::engine::values::geo::Point;
use crate::resp::{Args, Reply};

pub const COMMANDS: &[Command] = commands! {
    "geoadd",               -5, WRITE | GROWS, Keys::FIRST,                geoadd,               "Adds places, or moves them";
    "geopos",               -2, READ,          Keys::FIRST,                geopos,               "Returns the longitudes and latitudes of places";
    "geohash",              -2, READ,          Keys::FIRST,                geohash,              "Returns the geohashes of places";
    "geodist",              -4, READ,          Keys::FIRST,                geodist,              "Returns the distance between two places";
    "geosearch",            -7, READ,          Keys::FIRST,                geosearch,            "Returns the places in a circle or a box";
    "geosearchstore",       -8, WRITE | GROWS, Keys::FIRST_TWO,            geosearchstore,       "Stores the places in a circle or a box";
    "georadius",            -6, WRITE | GROWS, Keys::FirstAnd(store_keys), georadius,            "Returns or stores the places near a point";
    "georadius_ro",         -6, READ,          Keys::FIRST,                georadius_ro,         "Returns the places near a point";
    "georadiusbymember",    -5, WRITE | GROWS, Keys::FirstAnd(store_keys), georadiusbymember,    "Returns or stores the places near another";
    "georadiusbymember_ro", -5, READ,          Keys::FIRST,                georadiusbymember_ro, "Returns the places near another";
};

fn geoadd(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let exclusive = Conditions::ONLY_NEW | Conditions::ONLY_OLD;
    let (conditions, words) = Conditions::parse(&args[2..], exclusive | Conditions::COUNT_CHANGED);
    let ((places @ [_, ..], []), false) = (words.as_chunks(), conditions.contains(exclusive))
    else {
        return Err(Stop::SYNTAX);
    };
    let mut members = SmallVec::<[_; 8]>::with_capacity(places.len());
    for &[longitude, latitude, member] in places {
        members.push((parse_point([longitude, latitude])?.score(), member));
    }
    add_members(db, args[1], &members, conditions, reply)
}

fn geopos(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    each_place(db, args, reply, |point, reply| match point {
        Some(point) => write_point(point, reply),
        None => reply.null_array(),
    })
}

fn geohash(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    each_place(db, args, reply, |point, reply| reply.bulk_or_null(point.map(Point::geohash)))
}

fn geodist(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    let unit_meters = match args[4..] {
        [] => 1.0,
        [unit] => parse_unit(unit)?,
        _ => return Err(Stop::SYNTAX),
    };
    let set = db.get(args[1])?;
    match position(set, args[2]).zip(position(set, args[3])) {
        Some((from, to)) => write_distance(from.meters_to(to) / unit_meters, reply),
        None => reply.null(),
    }
    Ok(())
}

fn each_place(
    db: &mut Db,
    args: Args,
    reply: &mut Reply,
    write: impl Fn(Option<Point>, &mut Reply),
) -> Outcome {
    let set = db.get(args[1])?;
    reply.array(args.len() - 2);
    args[2..].iter().for_each(|member| write(position(set, member), reply));
    Ok(())
}

fn position(set: Option<&SortedSet>, member: &[u8]) -> Option<Point> {
    set?.score(member).map(Point::of_score)
}
