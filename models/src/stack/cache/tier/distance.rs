//! Turns a count of accesses into a reuse distance: the number of different lines among them.
//!
//! A fixed sample of the lines is kept in the order of their last use, which gives pairs of the two. A line through
//! the origin is fitted to those by least squares.

/// The most sampled lines that are remembered.
const DEPTH: u64 = 1024;
/// 2^64 over the golden ratio: its multiples spread neighbouring lines evenly.
const SPREAD: u64 = 0x9E37_79B9_7F4A_7C15;

#[derive(Default)]
pub(super) struct Distances {
    /// One line in so many is sampled.
    rate: u64,
    /// Sampled lines with the time of their last use, the latest last.
    stack: Vec<(u64, u64)>,
    /// Sums of accesses times distance, and of accesses squared.
    products: f64,
    squares: f64,
}

impl Distances {
    /// It can see distances up to `reach`.
    pub fn new(reach: u64) -> Self {
        Self { rate: reach.div_ceil(DEPTH), ..Self::default() }
    }

    /// `clock` counts all accesses.
    pub fn see(&mut self, line: u64, clock: u64) {
        if line.wrapping_mul(SPREAD) > u64::MAX / self.rate {
            return;
        }
        if let Some(place) = self.stack.iter().rposition(|&(other, _)| other == line) {
            let distance = ((self.stack.len() - place) as u64 * self.rate) as f64;
            let accesses = (clock - self.stack.remove(place).1) as f64;
            self.products += accesses * distance;
            self.squares += accesses * accesses;
        } else if self.stack.len() as u64 == DEPTH {
            self.stack.remove(0);
        }
        self.stack.push((line, clock));
    }

    pub fn of(&self, accesses: u64) -> f64 {
        accesses as f64 * if self.squares > 0.0 { self.products / self.squares } else { 1.0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scan_that_is_half_repeats_of_one_line_covers_half_as_many_lines_as_accesses() {
        let mut distances = Distances::new(40_000);
        for step in 0..30_000 {
            distances.see(1 + step % 10_000, 2 * step);
            distances.see(20_001, 2 * step + 1);
        }
        assert!((distances.of(1000) / 500.0 - 1.0).abs() < 0.05, "{}", distances.of(1000));
    }
}
