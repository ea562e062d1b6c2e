//! The squares that the map falls into when it is halved again and again, both ways.
//!
//! A cell's number has the bits of its column and of its row in turn, so the finest cells inside a
//! coarser one have consecutive numbers, and are one range of scores.

use std::ops::Range;

use super::{MAX_LATITUDE, MAX_LONGITUDE, Point};

#[derive(Clone, Copy, PartialEq)]
pub struct Grid {
    /// How many times the map is halved each way.
    pub level: u32,
    pub max_latitude: f64,
}

impl Grid {
    pub const FINEST: Self = Self { level: 26, max_latitude: MAX_LATITUDE };

    fn cells_across(self) -> f64 {
        f64::from(1 << self.level)
    }
}

/// The map's very north and east edges are in a row and a column beyond the last.
#[derive(Clone, Copy, PartialEq)]
pub struct Cell {
    column: u32,
    row: u32,
    grid: Grid,
}

impl Cell {
    pub fn holding(point: Point, grid: Grid) -> Self {
        let index =
            |degrees, most: f64| ((degrees + most) / (2.0 * most) * grid.cells_across()) as u32;
        Self {
            column: index(point.longitude, MAX_LONGITUDE),
            row: index(point.latitude, grid.max_latitude),
            grid,
        }
    }

    /// Of the finest grid.
    #[inline]
    pub fn numbered(number: u64) -> Self {
        Self { column: even_bits(number >> 1), row: even_bits(number), grid: Grid::FINEST }
    }

    pub fn number(self) -> u64 {
        spread(self.column) << 1 | spread(self.row)
    }

    pub fn scores(self) -> Range<f64> {
        let score = |number: u64| (number << (2 * (Grid::FINEST.level - self.grid.level))) as f64;
        score(self.number())..score(self.number() + 1)
    }

    /// The cell so many to the east and to the north. The map wraps round both ways.
    pub fn neighbour(self, east: i32, north: i32) -> Self {
        let moved = |index: u32, by| match by {
            0 => index,
            _ => index.wrapping_add_signed(by) % (1 << self.grid.level),
        };
        Self { column: moved(self.column, east), row: moved(self.row, north), ..self }
    }

    /// Its west and east edges.
    #[inline]
    pub fn longitudes(self) -> (f64, f64) {
        self.edges(self.column, MAX_LONGITUDE)
    }

    /// Its south and north edges.
    #[inline]
    pub fn latitudes(self) -> (f64, f64) {
        self.edges(self.row, self.grid.max_latitude)
    }

    #[inline]
    fn edges(self, index: u32, most: f64) -> (f64, f64) {
        let edge = |index: f64| index / self.grid.cells_across() * (2.0 * most) - most;
        (edge(index.into()), edge(f64::from(index) + 1.0))
    }
}

/// Runs of 1, 2, 4, 8, 16 and 32 ones, with as many zeros between them.
const RUNS: [u64; 6] = [
    0x5555_5555_5555_5555,
    0x3333_3333_3333_3333,
    0x0f0f_0f0f_0f0f_0f0f,
    0x00ff_00ff_00ff_00ff,
    0x0000_ffff_0000_ffff,
    0x0000_0000_ffff_ffff,
];

/// Puts a zero above each bit.
fn spread(bits: u32) -> u64 {
    (0..5).rfold(bits.into(), |bits: u64, step| (bits | bits << (1 << step)) & RUNS[step])
}

/// Undoes [`spread`].
#[inline]
fn even_bits(bits: u64) -> u32 {
    (0..5).fold(bits & RUNS[0], |bits, step| (bits | bits >> (1 << step)) & RUNS[step + 1]) as u32
}
