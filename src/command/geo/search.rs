//! Running a search, and answering with its matches or storing them.

use smallvec::SmallVec;

use super::digits::{write_distance, write_point};
use super::query::{Form, Query};
use crate::command::sorted_sets::store;
use crate::command::{Argument, Outcome, Positions, ReplyExt, effects};
use crate::engine::Db;
use crate::engine::values::SortedSet;
use crate::engine::values::geo::{Area, Match, Point};
use crate::engine::values::sorted_set::{Direction, Element};
use crate::resp::{Args, Reply};

pub fn geosearch(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    search(db, args, reply, Form::Search { stores: false })
}

pub fn geosearchstore(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    search(db, args, reply, Form::Search { stores: true })
}

pub fn georadius(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    search(db, args, reply, Form::Radius { from_member: false, may_store: true })
}

pub fn georadius_ro(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    search(db, args, reply, Form::Radius { from_member: false, may_store: false })
}

pub fn georadiusbymember(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    search(db, args, reply, Form::Radius { from_member: true, may_store: true })
}

pub fn georadiusbymember_ro(db: &mut Db, args: Args, reply: &mut Reply) -> Outcome {
    search(db, args, reply, Form::Radius { from_member: true, may_store: false })
}

/// The words that follow STORE or STOREDIST.
pub fn store_keys(args: Args) -> Positions {
    let (mut keys, mut at) = (Positions::new(), 5);
    while at + 1 < args.len() {
        if args[at].is("store") || args[at].is("storedist") {
            at += 1;
            keys.push(at);
        }
        at += 1;
    }
    keys
}

struct Hit<'a> {
    element: Element<'a>,
    /// In the query's unit.
    distance: f64,
    /// What it is sorted by: its meters, negated for the farthest first; then the order of finding.
    place: (f64, usize),
}

type Hits<'a> = SmallVec<[Hit<'a>; 32]>;

fn search(db: &mut Db, args: Args, reply: &mut Reply, form: Form) -> Outcome {
    let packing = db.limits().sorted_set;
    let set = db.get::<SortedSet>(args[form.source_at()])?;
    let query = Query::parse(args, form, set)?;
    let hits = set.map_or_else(Hits::new, |set| find(set, &query));
    let Some(destination) = query.destination else {
        reply.array(hits.len());
        hits.iter().for_each(|hit| write_hit(hit, &query, reply));
        return Ok(());
    };
    let stored =
        hits.into_iter().map(|Hit { element, distance, .. }| match query.stores_distance {
            true => Element { score: distance, ..element },
            false => element,
        });
    let set = SortedSet::of_elements(destination, &mut stored.collect::<Vec<_>>(), packing);
    let event = if let Form::Search { .. } = form { "geosearchstore" } else { "georadiusstore" };
    store(db, destination, set, event, reply);
    effects::stored_sorted_set(db, destination);
    Ok(())
}

fn find<'a>(set: &'a SortedSet, query: &Query) -> Hits<'a> {
    let mut hits = Hits::new();
    let Some((shape, unit_meters)) = query.extent else { return hits };
    let count = query.count.unwrap_or(usize::MAX);
    let sign = if query.order == Some(Direction::Descending) { -1.0 } else { 1.0 };
    let area = Area::new(query.centre, shape);
    let matches = area.search(set).take(if query.any { count } else { usize::MAX });
    matches.for_each(|Match { element, meters }| {
        let place = (sign * meters, hits.len());
        hits.push(Hit { element, distance: meters / unit_meters, place });
    });

    let by_place = |one: &Hit, other: &Hit| {
        one.place.0.total_cmp(&other.place.0).then(one.place.1.cmp(&other.place.1))
    };
    if count < hits.len() {
        hits.select_nth_unstable_by(count, by_place);
        hits.truncate(count);
    }
    if query.order.is_some() || query.count.is_some() && !query.any {
        hits.sort_unstable_by(by_place);
    }
    hits
}

fn write_hit(&Hit { element, distance, .. }: &Hit, query: &Query, reply: &mut Reply) {
    if let details @ 1.. = query.details() {
        reply.array(1 + details);
    }
    reply.item(element.member);
    if query.with_distance {
        write_distance(distance, reply);
    }
    if query.with_hash {
        reply.integer(element.score as i64);
    }
    if query.with_point {
        write_point(Point::of_score(element.score), reply);
    }
}
