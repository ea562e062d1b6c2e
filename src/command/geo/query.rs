//! Reading a search, in any of its spellings. Errors come in the order of the words, and that of
//! a missing member with them, so the reader is given the set.

use super::position;
use crate::command::{Argument, Outcome, Stop, Words};
use crate::engine::values::SortedSet;
use crate::engine::values::geo::{Point, Shape};
use crate::engine::values::sorted_set::Direction;
use crate::number::parse_double;
use crate::resp::{Args, until_zero};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// GEORADIUS and its kin, whose centre and radius come first.
    Radius { from_member: bool, may_store: bool },
    /// GEOSEARCH and GEOSEARCHSTORE, whose centre and shape are options.
    Search { stores: bool },
}

#[derive(Default)]
pub struct Query<'a> {
    /// Of no meaning if there is no set.
    pub centre: Point,
    /// The shape, and how many meters its unit has. Absent only if there is no set.
    pub extent: Option<(Shape, f64)>,
    pub order: Option<Direction>,
    pub count: Option<usize>,
    /// Whether the first matches will do, rather than the nearest.
    pub any: bool,
    pub with_distance: bool,
    pub with_hash: bool,
    pub with_point: bool,
    pub destination: Option<&'a [u8]>,
    pub stores_distance: bool,
    is_from_member: Option<bool>,
}

impl Form {
    pub fn source_at(self) -> usize {
        if self == (Self::Search { stores: true }) { 2 } else { 1 }
    }
}

impl<'a> Query<'a> {
    pub fn parse(args: Args<'a>, form: Form, set: Option<&SortedSet>) -> Outcome<Self> {
        let (mut query, mut words) = (Self::default(), Words(&args[form.source_at() + 1..]));
        match form {
            Form::Radius { from_member: true, .. } if set.is_none() => _ = words.values::<3>()?,
            Form::Radius { from_member, .. } => {
                query.read_centre(&mut words, from_member, set)?;
                query.extent = Some(parse_circle(words.values()?)?);
            }
            Form::Search { stores } => query.destination = stores.then_some(args[1]),
        }
        while let Some(option) = words.option() {
            query.read_option(&option, &mut words, form, set)?;
        }
        query.check(args[0], form)?;
        Ok(query)
    }

    /// How many things the reply tells of each match, other than its name.
    pub fn details(&self) -> usize {
        [self.with_distance, self.with_hash, self.with_point].into_iter().map(usize::from).sum()
    }

    fn read_option(
        &mut self,
        option: &[u8],
        words: &mut Words<'a>,
        form: Form,
        set: Option<&SortedSet>,
    ) -> Outcome {
        let shape = self.extent.map(|(shape, _)| shape);
        match (option, form) {
            (b"withdist", _) => self.with_distance = true,
            (b"withhash", _) => self.with_hash = true,
            (b"withcoord", _) => self.with_point = true,
            (b"any", _) => self.any = true,
            (b"asc", _) => self.order = Some(Direction::Ascending),
            (b"desc", _) => self.order = Some(Direction::Descending),
            (b"count", _) => match words.value()?.integer()? {
                ..1 => return Err(Stop::error("ERR COUNT must be > 0")),
                count => self.count = Some(count as usize),
            },
            (b"store" | b"storedist", Form::Radius { may_store: true, .. }) => {
                self.destination = Some(words.value()?);
                self.stores_distance = option == b"storedist";
            }
            (b"storedist", Form::Search { stores: true }) => self.stores_distance = true,
            (b"frommember" | b"fromlonlat", Form::Search { .. }) => {
                self.read_centre(words, option == b"frommember", set)?;
            }
            (b"byradius", Form::Search { .. }) if !matches!(shape, Some(Shape::Box { .. })) => {
                self.extent = Some(parse_circle(words.values()?)?);
            }
            (b"bybox", Form::Search { .. }) if !matches!(shape, Some(Shape::Circle { .. })) => {
                self.extent = Some(parse_box(words.values()?)?);
            }
            _ => return Err(Stop::SYNTAX),
        }
        Ok(())
    }

    /// The centre may be given again, but only in the same way.
    fn read_centre(
        &mut self,
        words: &mut Words,
        from_member: bool,
        set: Option<&SortedSet>,
    ) -> Outcome {
        if self.is_from_member.replace(from_member) == Some(!from_member) {
            return Err(Stop::SYNTAX);
        }
        if !from_member {
            self.centre = parse_point(words.values()?)?;
        } else if let (member, Some(_)) = (words.value()?, set) {
            let missing =
                || Stop::joined(&[b"ERR member ", until_zero(member), b" does not exist"]);
            self.centre = position(set, member).ok_or_else(missing)?;
        }
        Ok(())
    }

    fn check(&self, name: &[u8], form: Form) -> Outcome {
        let is_search = matches!(form, Form::Search { .. });
        let lacks = |choice: &[u8]| {
            Err(Stop::joined(&[b"ERR exactly one of ", choice, b" can be specified for ", name]))
        };
        if self.destination.is_some() && self.details() > 0 {
            let what = if is_search { "GEOSEARCHSTORE" } else { "STORE option in GEORADIUS" };
            let options = "WITHDIST, WITHHASH and WITHCOORD options";
            Err(format!("ERR {what} is not compatible with {options}").into())
        } else if is_search && self.is_from_member.is_none() {
            lacks(b"FROMMEMBER or FROMLONLAT")
        } else if is_search && self.extent.is_none() {
            lacks(b"BYRADIUS, BYBOX and BYPOLYGON")
        } else if self.any && self.count.is_none() {
            Err(Stop::error("ERR the ANY argument requires COUNT argument"))
        } else {
            Ok(())
        }
    }
}

pub fn parse_point([longitude, latitude]: [&[u8]; 2]) -> Outcome<Point> {
    let (longitude, latitude) = (longitude.double()?, latitude.double()?);
    Point::new(longitude, latitude).ok_or_else(|| {
        format!("ERR invalid longitude,latitude pair {longitude:.6},{latitude:.6}").into()
    })
}

/// How many meters the unit has.
pub fn parse_unit(word: &[u8]) -> Outcome<f64> {
    match &*word.keyword() {
        b"m" => Ok(1.0),
        b"km" => Ok(1000.0),
        b"ft" => Ok(0.3048),
        b"mi" => Ok(1609.34),
        _ => Err(Stop::error("ERR unsupported unit provided. please use M, KM, FT, MI")),
    }
}

fn parse_circle([radius, unit]: [&[u8]; 2]) -> Outcome<(Shape, f64)> {
    let radius = parse_double(radius).ok_or(Stop::error("ERR need numeric radius"))?;
    if radius < 0.0 {
        return Err(Stop::error("ERR radius cannot be negative"));
    }
    let unit = parse_unit(unit)?;
    Ok((Shape::Circle { radius: radius * unit }, unit))
}

fn parse_box([width, height, unit]: [&[u8]; 3]) -> Outcome<(Shape, f64)> {
    let width = parse_double(width).ok_or(Stop::error("ERR need numeric width"))?;
    let height = parse_double(height).ok_or(Stop::error("ERR need numeric height"))?;
    if width < 0.0 || height < 0.0 {
        return Err(Stop::error("ERR height or width cannot be negative"));
    }
    let unit = parse_unit(unit)?;
    Ok((Shape::Box { width: width * unit, height: height * unit }, unit))
}
