//! Searches among many places, where the choice of cells and the early rejections show.

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::Both;

/// A longitude and a latitude, and how many degrees round them the places are spread.
const REGIONS: [(f64, f64, f64); 7] = [
    (2.35, 48.85, 0.002),
    (-74.0, 40.7, 1.0),
    (0.0, 0.0, 0.1),
    (180.0, -17.0, 3.0),
    (20.0, 83.0, 10.0),
    (-120.0, -70.0, 14.0),
    (0.0, 0.0, 180.0),
];

fn point_in((longitude, latitude, spread): (f64, f64, f64), rng: &mut SmallRng) -> String {
    let longitude = (longitude + rng.random_range(-spread..spread) + 540.0) % 360.0 - 180.0;
    let latitude = rng.random_range((latitude - spread).max(-85.0)..(latitude + spread).min(85.0));
    format!("{longitude:.7} {latitude:.7}")
}

#[test]
#[ignore = "needs the reference server: run tests/run"]
fn searches_find_what_the_reference_finds_in_its_order() {
    let (mut both, rng) = (Both::start(), &mut SmallRng::seed_from_u64(1));
    for (number, region) in REGIONS.into_iter().enumerate() {
        let places = (0..400).map(|it| format!(" {} {number}:{it}", point_in(region, rng)));
        both.agree_on([format!("GEOADD places{}", places.collect::<String>())]);
    }

    let options = ["", "COUNT 7 ANY", "COUNT 5 WITHDIST WITHCOORD", "DESC COUNT 9 ANY WITHHASH"];
    both.agree_on(REGIONS.repeat(100).into_iter().map(|region| {
        let [width, height] = [(); 2].map(|()| region.2 * 200.0 * rng.random::<f64>().powi(3));
        let shape = match rng.random() {
            true => format!("BYRADIUS {width} km"),
            false => format!("BYBOX {width} {height} mi"),
        };
        let (centre, options) = (point_in(region, rng), options[rng.random_range(0..4)]);
        format!("GEOSEARCH places FROMLONLAT {centre} {shape} {options}")
    }));
}
