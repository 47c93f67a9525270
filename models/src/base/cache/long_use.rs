//! What long use by synthetic streams leaves in a cache that is too large to fill by simulating.
//!
//! It is Che's approximation (Che, Tung and Wang, IEEE JSAC 2002): a line stays for one fixed time after its last use,
//! the time in which the streams touch as many lines as the cache holds. That gives each line a chance of being there,
//! and a hash of its number says whether it is. So nothing is stored, and a cache asks only about lines that it lacks.
//! As the run's own lines fill the cache, those of the past age out.
//!
//! It takes requests to be independent, and the streams' rates to be as they are weighed.

use std::ops::Range;

/// The points at which the age of the past is known, as the cache fills with the run's own lines.
const AGES: usize = 64;

/// Requests that fall evenly on one range of bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Traffic {
    pub start: u64,
    pub end: u64,
    /// Bytes a second, relative to other traffic.
    pub weight: f64,
    pub request_bytes: u64,
    pub order: Order,
    pub write_share: f64,
}

impl Traffic {
    /// Its writes alone.
    pub fn writes(&self) -> Self {
        Self { weight: self.weight * self.write_share, write_share: 1.0, ..*self }
    }
}

/// From the least regular to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Order {
    Random,
    /// Every block once in each pass, in an order of its own.
    Shuffled,
    /// Every block once in each pass, in the same order.
    Cyclic,
}

/// How a hit prolongs a line's stay.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Replacement {
    Lru,
    /// A line comes in unmarked, and goes at the first pass of the hand that finds it so.
    Clock,
    /// A direct-mapped cache has the same hit ratio.
    Fifo,
}

/// Lines that are all used alike.
#[derive(Clone, Debug)]
struct Extent {
    lines: Range<u64>,
    /// How often each is used in a second, and how often written.
    uses: f64,
    writes: f64,
    order: Order,
    /// So many lines in a row are used together.
    grain: u64,
}

/// The lines that were in a cache when the run began.
#[derive(Clone, Debug)]
pub(crate) struct OldLines {
    extents: Vec<Extent>,
    capacity: u64,
    replacement: Replacement,
    /// The seconds for which a line stays. None if all that is used fits.
    stay: Option<f64>,
    /// The lines that are touched in each equal share of that time.
    touched: Vec<f64>,
}

/// Even on 0 to 1, by SplitMix64's mixing function.
fn draw(number: u64, salt: u64) -> f64 {
    let mut bits = (number ^ salt.rotate_left(40)).wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    bits = (bits ^ bits >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
    ((bits ^ bits >> 31) >> 11) as f64 / (1u64 << 53) as f64
}

/// Cuts overlapping traffic into extents that do not overlap.
fn extents(traffic: &[Traffic], line_bytes: u64) -> Vec<Extent> {
    let used = traffic.iter().filter(|traffic| traffic.weight > 0.0 && traffic.end > traffic.start);
    let each = used.map(|traffic| {
        let lines = traffic.start / line_bytes..traffic.end.div_ceil(line_bytes);
        // Requests that follow each other through a line use it once.
        let touches = match traffic.order {
            Order::Cyclic => 1.0 / line_bytes as f64,
            _ => traffic.request_bytes.div_ceil(line_bytes) as f64 / traffic.request_bytes as f64,
        };
        let uses = traffic.weight * touches / (lines.end - lines.start) as f64;
        let is_shuffled_within = traffic.order == Order::Shuffled && traffic.request_bytes < line_bytes;
        let order = if is_shuffled_within { Order::Random } else { traffic.order };
        let grain = (traffic.request_bytes / line_bytes).max(1);
        Extent { lines, uses, writes: uses * traffic.write_share, order, grain }
    });
    let each: Vec<_> = each.collect();
    let mut edges: Vec<_> = each.iter().flat_map(|extent| [extent.lines.start, extent.lines.end]).collect();
    edges.sort_unstable();
    edges.dedup();
    let between = |pair: &[u64]| {
        let over = each.iter().filter(|extent| extent.lines.contains(&pair[0])).cloned();
        let all = over.reduce(|a, b| Extent {
            uses: a.uses + b.uses,
            writes: a.writes + b.writes,
            order: a.order.min(b.order),
            grain: a.grain.min(b.grain),
            lines: a.lines,
        })?;
        Some(Extent { lines: pair[0]..pair[1], ..all })
    };
    edges.windows(2).filter_map(between).collect()
}

impl Replacement {
    /// For a line that is used so many times during one stay: the share of time that it is in the cache, and of its uses that hit.
    fn presence(self, order: Order, uses: f64) -> [f64; 2] {
        match (order, self) {
            (Order::Random, Self::Lru) => [-(-uses).exp_m1(); 2],
            (Order::Random, Self::Clock) => [1.0 - 1.0 / (1.0 + uses * uses.exp()); 2],
            (Order::Random, Self::Fifo) => [uses / (1.0 + uses); 2],
            (Order::Cyclic, _) => [uses.min(1.0), f64::from(uses >= 1.0)],
            // The time between two uses is the sum of two even draws.
            (Order::Shuffled, _) if uses < 1.0 => [uses - uses.powi(3) / 6.0, uses.powi(2) / 2.0],
            (Order::Shuffled, _) => {
                let rest = (2.0 - uses).max(0.0);
                [1.0 - rest.powi(3) / 6.0, 1.0 - rest.powi(2) / 2.0]
            }
        }
    }
}

impl OldLines {
    /// For a cache of so many lines. None if nothing uses it.
    pub fn new(
        traffic: &[Traffic],
        line_bytes: u64,
        capacity: u64,
        replacement: Replacement,
    ) -> Option<Self> {
        let extents = extents(traffic, line_bytes);
        let length = |extent: &Extent| (extent.lines.end - extent.lines.start) as f64;
        let held = |seconds: f64| -> f64 {
            let share = |extent: &Extent| replacement.presence(extent.order, extent.uses * seconds)[0];
            extents.iter().map(|extent| length(extent) * share(extent)).sum()
        };
        let stay = (extents.iter().map(length).sum::<f64>() > capacity as f64).then(|| {
            let (mut low, mut high) = (1e-30f64, 1e60f64);
            for _ in 0..64 {
                let middle = (low * high).sqrt();
                *if held(middle) < capacity as f64 { &mut low } else { &mut high } = middle;
            }
            low
        });
        let touched = stay.iter().flat_map(|stay| (0..=AGES).map(move |age| stay * age as f64 / AGES as f64));
        let touched = touched.map(held).collect();
        (!extents.is_empty()).then_some(Self { extents, capacity, replacement, stay, touched })
    }

    fn extent(&self, line: u64) -> Option<&Extent> {
        let place = self.extents.partition_point(|extent| extent.lines.end <= line);
        self.extents.get(place).filter(|extent| extent.lines.contains(&line))
    }

    /// The share of its stay that a line just used before the run has left, once the run has touched so many.
    fn left(&self, own_lines: usize) -> f64 {
        let next = self.touched.partition_point(|&lines| lines <= own_lines as f64).max(1);
        let Some(&[before, after]) = self.touched.get(next - 1..=next) else { return 0.0 };
        1.0 - ((next - 1) as f64 + (own_lines as f64 - before) / (after - before)) / AGES as f64
    }

    /// The share of a line's uses that hit, if it is used so many times as often as its neighbours.
    pub fn hit_ratio(&self, line: u64, times: f64) -> f64 {
        let ratio = |extent: &Extent| match self.stay {
            Some(stay) => self.replacement.presence(extent.order, extent.uses * times * stay)[1],
            None => 1.0,
        };
        self.extent(line).map_or(0.0, ratio)
    }

    /// Whether a line that the run has yet to touch is still there, beside so many that it has touched.
    pub fn holds(&self, line: u64, own_lines: usize) -> bool {
        let Some(extent) = self.extent(line).filter(|_| (own_lines as u64) < self.capacity) else {
            return false;
        };
        let chance = match (self.stay, extent.order, self.replacement) {
            (Some(_), Order::Random, Replacement::Fifo) => self.hit_ratio(line, 1.0) * self.left(own_lines),
            (Some(_), Order::Random, _) => self.hit_ratio(line, self.left(own_lines)),
            _ => self.hit_ratio(line, 1.0),
        };
        Self::happens(line / extent.grain, chance)
    }

    /// Whether something with this chance happens to the thing with this number.
    pub fn happens(number: u64, chance: f64) -> bool {
        draw(number, 0) < chance
    }

    /// Whether a line was written at some time in its stay, in a cache that writes back only what it evicts.
    pub fn is_dirty(&self, line: u64) -> bool {
        self.extent(line).is_some_and(|extent| {
            let (reads, hits) = (1.0 - extent.writes / extent.uses, self.hit_ratio(line, 1.0));
            // A stay holds a miss, and hits: a Poisson number if it has a fixed length, and else a geometric one.
            let has_no_written_hit = match self.replacement {
                Replacement::Fifo => (-(1.0 - reads) * hits / (1.0 - hits)).exp(),
                Replacement::Lru | Replacement::Clock => (1.0 - hits) / (1.0 - reads * hits),
            };
            extent.writes > 0.0 && draw(line / extent.grain, 1) >= reads * has_no_written_hit
        })
    }

    /// The line of the past that a miss evicts, if the cache was full. Lines leave as often as they come, so it is one like it.
    pub fn victim(&self, missed: u64) -> Option<u64> {
        let Extent { lines, order, grain, .. } = self.extent(missed).filter(|_| self.stay.is_some())?;
        // A drive that starts in steady state expects a walk to write from its start.
        let (length, half) = (lines.end - lines.start, (lines.end - lines.start) / 2 / grain * grain);
        Some(if *order == Order::Cyclic {
            missed
        } else {
            lines.start + (missed - lines.start + half) % length
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;

    fn lines(range: Range<u64>, weight: f64, order: Order, write_share: f64) -> Traffic {
        Traffic { start: range.start, end: range.end, weight, request_bytes: 1, order, write_share }
    }

    fn share(range: Range<u64>, is_so: impl Fn(u64) -> bool) -> f64 {
        range.clone().filter(|&line| is_so(line)).count() as f64 / range.count() as f64
    }

    #[test]
    fn even_use_leaves_the_caches_share_of_the_lines_and_they_age_out_as_the_run_fills_it() {
        let past = OldLines::new(&[lines(0..400_000, 1.0, Order::Random, 0.0)], 1, 100_000, Replacement::Lru)
            .unwrap();
        for own in [0, 50_000, 100_000] {
            let (held, room) = (share(0..400_000, |line| past.holds(line, own)), 100_000 - own);
            assert!((held - room as f64 / (400_000 - own) as f64).abs() < 0.003, "{own}: {held}");
        }
    }

    #[test]
    fn a_walk_hits_only_if_all_of_it_fits() {
        let held = |capacity| {
            let past =
                OldLines::new(&[lines(0..1_000, 1.0, Order::Cyclic, 0.0)], 1, capacity, Replacement::Lru)
                    .unwrap();
            share(0..1_000, |line| past.holds(line, 0))
        };
        assert_eq!([held(999), held(1_000)], [0.0, 1.0]);
    }

    #[test]
    fn hits_and_dirty_victims_are_those_of_a_simulated_cache() {
        for replacement in [Replacement::Lru, Replacement::Clock, Replacement::Fifo] {
            struct Line {
                number: u64,
                is_dirty: bool,
                is_marked: bool,
            }
            let (mut cache, mut hits, mut written_back) = (VecDeque::<Line>::new(), 0.0, 0.0);
            let line_of =
                |n| if draw(n, 2) < 0.8 { 200.0 * draw(n, 3) } else { 200.0 + 1_800.0 * draw(n, 3) } as u64;
            for n in 0..60_000 {
                let (number, writes) = (line_of(n), draw(n, 4) < 0.3);
                if let Some(place) = cache.iter().position(|line| line.number == number) {
                    hits += 1.0;
                    cache[place].is_dirty |= writes;
                    cache[place].is_marked = replacement == Replacement::Clock;
                    if replacement == Replacement::Lru {
                        cache.make_contiguous()[place..].rotate_left(1);
                    }
                    continue;
                }
                while cache.len() == 250 {
                    match cache.pop_front().unwrap() {
                        line if line.is_marked => cache.push_back(Line { is_marked: false, ..line }),
                        line => written_back += f64::from(line.is_dirty),
                    }
                }
                cache.push_back(Line { number, is_dirty: writes, is_marked: false });
            }
            // A thousand times the lines, so that the hash's own chance evens out.
            let traffic = [
                lines(0..200_000, 0.8, Order::Random, 0.3),
                lines(200_000..2_000_000, 0.2, Order::Random, 0.3),
            ];
            let past = OldLines::new(&traffic, 1, 250_000, replacement).unwrap();
            let used = |n| line_of(n) * 1_000 + n % 1_000;
            let computed = share(0..60_000, |n| past.holds(used(n), 0));
            assert!((computed - hits / 60_000.0).abs() < 0.01, "{replacement:?}: {computed}, {hits}");
            let evicts_dirty = |n| !past.holds(used(n), 0) && past.is_dirty(past.victim(used(n)).unwrap());
            let computed = share(0..60_000, evicts_dirty);
            assert!(
                (computed - written_back / 60_000.0).abs() < 0.02,
                "{replacement:?}: {computed}, {written_back}"
            );
        }
    }
}
