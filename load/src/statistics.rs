//! Summaries of samples.

/// The value that `fraction` of the samples lie below, interpolated between its two neighbours.
///
/// # Panics
/// If there are no samples.
pub fn percentile(samples: impl IntoIterator<Item = f64>, fraction: f64) -> f64 {
    let mut sorted: Vec<f64> = samples.into_iter().collect();
    sorted.sort_by(f64::total_cmp);
    let position = fraction * (sorted.len() - 1) as f64;
    let (below, above) = (position.floor() as usize, position.ceil() as usize);
    sorted[below] + (sorted[above] - sorted[below]) * position.fract()
}

pub fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    percentile(samples, 0.5)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_of_an_even_count_lies_between_the_middle_two() {
        assert_eq!(median([9.0, 1.0, 2.0, 4.0]), 3.0);
    }

    #[test]
    fn a_percentile_counts_from_the_smallest_sample() {
        assert_eq!(percentile((0..=100).rev().map(f64::from), 0.99), 99.0);
        assert_eq!(percentile([7.0], 0.99), 7.0);
    }
}
