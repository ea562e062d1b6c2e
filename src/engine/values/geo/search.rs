//! Finding the members that lie in an area.
//!
//! The area is covered by the cell of its centre and up to eight round it, each a range of scores.
//! They are the cells that Redis takes, in its order, which is that of an unsorted answer. Most
//! candidates that are outside are told by their coordinates alone.

use std::f64::consts::{FRAC_PI_2, PI};

use smallvec::SmallVec;

use super::{Cell, EARTH_RADIUS_METERS, Grid, MAX_LATITUDE, Point};
use crate::engine::values::SortedSet;
use crate::engine::values::sorted_set::Element;

/// Half the width of the Mercator map.
const HALF_MAP_METERS: f64 = 20_037_726.37;
/// East and north of the centre's cell.
const NEIGHBOURS: [(i32, i32); 9] =
    [(0, 0), (0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1)];
/// Added to a limit in degrees: far more than rounding can take away, and about a decimetre.
const MARGIN: f64 = 1e-6;

/// In meters.
#[derive(Clone, Copy)]
pub enum Shape {
    Circle { radius: f64 },
    Box { width: f64, height: f64 },
}

#[derive(Clone, Copy)]
pub struct Match<'a> {
    pub element: Element<'a>,
    /// From the centre.
    pub meters: f64,
}

pub struct Area {
    centre: Point,
    shape: Shape,
    cosine: f64,
    /// No point of the area differs from the centre by more, in degrees.
    latitude_reach: f64,
    longitude_reach: f64,
}

impl Shape {
    fn half_width_and_height(self) -> (f64, f64) {
        match self {
            Self::Circle { radius } => (radius, radius),
            Self::Box { width, height } => (width / 2.0, height / 2.0),
        }
    }

    fn outer_radius(self) -> f64 {
        match (self, self.half_width_and_height()) {
            (Self::Circle { radius }, _) => radius,
            (Self::Box { .. }, (across, along)) => (across * across + along * along).sqrt(),
        }
    }
}

impl Area {
    pub fn new(centre: Point, shape: Shape) -> Self {
        let (half_width, half_height) = shape.half_width_and_height();
        let latitude_reach = degrees(half_height / EARTH_RADIUS_METERS) + MARGIN;
        // A distance spans the most longitude at the latitude that is nearest to a pole.
        let polemost = (centre.latitude.abs() + latitude_reach).min(MAX_LATITUDE);
        let half_angle = (half_width / EARTH_RADIUS_METERS / 2.0).min(FRAC_PI_2);
        let longitude_reach = match half_angle.sin() / polemost.to_radians().cos() {
            sine @ ..0.99 => degrees(2.0 * sine.asin()) + MARGIN,
            _ => f64::INFINITY,
        };
        Self { centre, shape, cosine: centre.cosine(), latitude_reach, longitude_reach }
    }

    pub fn search<'a>(&self, set: &'a SortedSet) -> impl Iterator<Item = Match<'a>> {
        let candidates = self.cells().into_iter().flat_map(|cell| {
            let scores = cell.scores();
            set.iter_from_score(scores.start).take_while(move |it| it.score < scores.end)
        });
        candidates.filter_map(|element| {
            Some(Match { element, meters: self.meters_if_inside(Point::of_score(element.score))? })
        })
    }

    #[inline]
    fn meters_if_inside(&self, point: Point) -> Option<f64> {
        let across = (point.longitude - self.centre.longitude).abs();
        if (point.latitude - self.centre.latitude).abs() > self.latitude_reach
            || across.min(360.0 - across) > self.longitude_reach
        {
            return None;
        }
        let cosine = point.cosine();
        let meters = || self.centre.meters_given_cosines(point, || self.cosine * cosine);
        match self.shape {
            Shape::Circle { radius } => Some(meters()).filter(|&it| it <= radius),
            Shape::Box { width, height } => {
                let abreast = Point { longitude: self.centre.longitude, ..point };
                let is_inside = point.meters_along_meridian(self.centre) <= height / 2.0
                    && point.meters_given_cosines(abreast, || cosine * cosine) <= width / 2.0;
                is_inside.then(meters)
            }
        }
    }

    fn cells(&self) -> SmallVec<[Cell; 9]> {
        let Frame { west, east, south, north } = self.frame();
        let cell_at = |level| Cell::holding(self.centre, Grid { level, ..Grid::FINEST });
        let mut level = self.likely_level();
        let falls_short = |cell: Cell| {
            cell.neighbour(0, 1).latitudes().1 < north
                || cell.neighbour(0, -1).latitudes().0 > south
                || cell.neighbour(1, 0).longitudes().1 < east
                || cell.neighbour(-1, 0).longitudes().0 > west
        };
        if level > 1 && falls_short(cell_at(level)) {
            level -= 1;
        }

        let own = cell_at(level);
        let is_covered = |side: i32, (low, high): (f64, f64), (least, most): (f64, f64)| {
            level > 1 && (side < 0 && low < least || side > 0 && high > most)
        };
        let needed = NEIGHBOURS.into_iter().filter(|&(eastward, northward)| {
            !is_covered(eastward, own.longitudes(), (west, east))
                && !is_covered(northward, own.latitudes(), (south, north))
        });
        let mut cells: SmallVec<_> =
            needed.map(|(east, north)| own.neighbour(east, north)).collect();
        // On a map two cells wide, the neighbours on both sides are one.
        cells.dedup();
        cells
    }

    /// A level whose cells are wider than the area's radius, and so should cover it with nine.
    fn likely_level(&self) -> u32 {
        let doubled = std::iter::successors(Some(self.shape.outer_radius()), |it| Some(it * 2.0));
        let doublings = doubled.take(32).take_while(|&it| it < HALF_MAP_METERS).count() as u32;
        // Cells narrow towards the poles.
        let latitude = self.centre.latitude.abs();
        let coarser = 1 + u32::from(latitude > 66.0) + u32::from(latitude > 80.0);
        doublings.saturating_sub(coarser).clamp(1, Grid::FINEST.level)
    }

    /// Redis's estimate of the area's extent, which is too rough to rule out a point by.
    fn frame(&self) -> Frame {
        let Point { longitude, latitude } = self.centre;
        let (half_width, half_height) = self.shape.half_width_and_height();
        let along = degrees(half_height / EARTH_RADIUS_METERS);
        let (south, north) = (latitude - along, latitude + along);
        let polemost = if latitude < 0.0 { south } else { north };
        let across = degrees(half_width / EARTH_RADIUS_METERS / polemost.to_radians().cos());
        Frame { west: longitude - across, east: longitude + across, south, north }
    }
}

struct Frame {
    west: f64,
    east: f64,
    south: f64,
    north: f64,
}

/// By dividing, which rounds otherwise than `f64::to_degrees`.
fn degrees(radians: f64) -> f64 {
    radians / (PI / 180.0)
}
