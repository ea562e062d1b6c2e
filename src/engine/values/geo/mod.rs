//! Places on the globe, kept as the scores of a sorted set.
//!
//! A score is the 52-bit number of the `cell` that holds the place. The arithmetic is Redis's, step
//! for step, since clients see its last digits.

mod cell;
mod search;

use cell::{Cell, Grid};
pub use search::{Area, Match, Shape};

const EARTH_RADIUS_METERS: f64 = 6_372_797.560856;
/// Where the square map of the Mercator projection ends.
const MAX_LATITUDE: f64 = 85.05112878;
const MAX_LONGITUDE: f64 = 180.0;

/// In degrees, and on the map.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Point {
    pub longitude: f64,
    pub latitude: f64,
}

impl Point {
    pub fn new(longitude: f64, latitude: f64) -> Option<Self> {
        let is_on_map = longitude.abs() <= MAX_LONGITUDE && latitude.abs() <= MAX_LATITUDE;
        is_on_map.then_some(Self { longitude, latitude })
    }

    /// The middle of the score's cell. Any score gives some point.
    #[inline]
    pub fn of_score(score: f64) -> Self {
        // As C converts on x86-64, for scores that GEOADD did not make.
        let number = match score {
            ..0.0 => (score as i64).cast_unsigned(),
            _ if score >= u64::MAX as f64 => 0,
            _ => score as u64,
        };
        let cell = Cell::numbered(number);
        let middle = |(min, max): (f64, f64), most: f64| ((min + max) / 2.0).clamp(-most, most);
        Self {
            longitude: middle(cell.longitudes(), MAX_LONGITUDE),
            latitude: middle(cell.latitudes(), MAX_LATITUDE),
        }
    }

    pub fn score(self) -> f64 {
        Cell::holding(self, Grid::FINEST).number() as f64
    }

    /// The standard geohash, whose latitudes reach the poles. There are no bits for the last letter.
    pub fn geohash(self) -> [u8; 11] {
        const LETTERS: &[u8; 32] = b"0123456789bcdefghjkmnpqrstuvwxyz";
        let number = Cell::holding(self, Grid { max_latitude: 90.0, ..Grid::FINEST }).number();
        std::array::from_fn(|at| match at {
            ..10 => LETTERS[(number >> (47 - 5 * at)) as usize % 32],
            _ => b'0',
        })
    }

    /// Along a great circle.
    pub fn meters_to(self, other: Self) -> f64 {
        self.meters_given_cosines(other, || self.cosine() * other.cosine())
    }

    /// The haversine formula, for a caller who may have the latitudes' cosines already.
    #[inline]
    fn meters_given_cosines(self, other: Self, product: impl FnOnce() -> f64) -> f64 {
        let half_sine = |from: f64, to: f64| ((to.to_radians() - from.to_radians()) / 2.0).sin();
        let across = half_sine(self.longitude, other.longitude);
        if across == 0.0 {
            return self.meters_along_meridian(other);
        }
        let along = half_sine(self.latitude, other.latitude);
        let haversine = along * along + product() * across * across;
        2.0 * EARTH_RADIUS_METERS * haversine.sqrt().min(1.0).asin()
    }

    fn meters_along_meridian(self, other: Self) -> f64 {
        EARTH_RADIUS_METERS * (other.latitude.to_radians() - self.latitude.to_radians()).abs()
    }

    fn cosine(self) -> f64 {
        self.latitude.to_radians().cos()
    }
}
