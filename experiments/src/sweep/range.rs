//! The values that one key takes: lists, and ranges such as `4KiB..1MiB:x2`.

use gpuiosim_configs::Error;
use gpuiosim_configs::vary::{Place, Quantity};
use gpuiosim_sim_core::random_stream;
use rand::Rng;
use rand::seq::SliceRandom;

/// In a whole sweep. Its index takes about 100 B a point.
pub(crate) const MOST_POINTS: usize = 1_000_000;
const FORMS: &str = "write FROM..TO, then :+STEP, :xFACTOR, :linCOUNT or :logCOUNT; or FROM..TO or FROM..TO:log with `--samples`";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Spacing {
    Add(f64),
    Multiply(f64),
    /// So many, evenly or by equal factors. Without a count the range is open, to be sampled.
    Spread {
        is_log: bool,
        count: Option<usize>,
    },
}

#[derive(Clone, Copy, Debug)]
struct Range {
    quantity: Quantity,
    from: f64,
    to: f64,
    spacing: Spacing,
}

/// What a key's list stands for.
#[derive(Clone, Debug)]
pub(crate) struct Values {
    pub texts: Vec<String>,
    /// Those that need checking: a range's values are good if its ends are.
    pub given: Vec<String>,
    pub is_sampled: bool,
}

impl Values {
    /// `samples` is how many to draw from an open range, and the seed to draw them with.
    pub fn new(
        key: &str,
        items: &[String],
        samples: Option<(usize, u64)>,
        place: &Place,
    ) -> Result<Self, Error> {
        let mut values = Self { texts: Vec::new(), given: Vec::new(), is_sampled: false };
        if items.is_empty() || items.iter().any(|item| item.trim().is_empty()) {
            return Err(place.refuse(format!("a value of `{key}` is missing"), format!("write {key}=A,B,C")));
        }
        for item in items {
            let refuse =
                |problem: String| place.refuse(format!("bad range `{item}` for `{key}`: {problem}"), FORMS);
            let Some(quantity) = Quantity::of(key).filter(|_| item.contains("..")) else {
                values.texts.push(item.clone());
                values.given.push(item.clone());
                continue;
            };
            let range = Range::parse(quantity, item).map_err(refuse)?;
            values.given.extend([range.from, range.to].map(|end| quantity.text(end)));
            match (range.spacing, samples) {
                (Spacing::Spread { is_log, count: None }, Some((count, seed))) if items.len() == 1 => {
                    (values.texts, values.is_sampled) = (range.sample(is_log, count, seed, key), true);
                }
                _ => values.texts.extend(range.steps().map_err(refuse)?),
            }
            if values.texts.len() > MOST_POINTS {
                return Err(refuse(format!("it makes over {MOST_POINTS} values")));
            }
        }
        Ok(values)
    }
}

impl Range {
    fn parse(quantity: Quantity, text: &str) -> Result<Self, String> {
        let (ends, spacing) =
            text.split_once(':').map_or((text, "lin"), |(ends, spacing)| (ends, spacing.trim()));
        let (from, to) = ends
            .split_once("..")
            .filter(|(_, to)| !to.starts_with('.'))
            .ok_or("its ends need two dots between them")?;
        let (from, to) = (quantity.parse(from)?, quantity.parse(to.trim_start_matches('='))?);
        let count = |text: &str| match text.trim() {
            "" => Ok(None),
            text => text
                .parse()
                .ok()
                .filter(|count| (2..=MOST_POINTS).contains(count))
                .map(Some)
                .ok_or(format!("`{text}` is no count from 2 to {MOST_POINTS}")),
        };
        let spacing = match spacing.split_at_checked(3) {
            Some((kind @ ("lin" | "log"), rest)) => {
                Spacing::Spread { is_log: kind == "log", count: count(rest)? }
            }
            _ => match spacing.strip_prefix(['x', '*']) {
                Some(factor) => Spacing::Multiply(Quantity::Number.parse(factor)?),
                None => Spacing::Add(quantity.parse(spacing.trim_start_matches('+'))?),
            },
        };
        match spacing {
            _ if from > to => Err("it runs downwards".to_owned()),
            Spacing::Add(step) if step <= 0.0 => Err("its step must be above 0".to_owned()),
            Spacing::Multiply(factor) if factor <= 1.0 => Err("its factor must be above 1".to_owned()),
            Spacing::Multiply(_) | Spacing::Spread { is_log: true, .. } if from <= 0.0 => {
                Err("it must start above 0".to_owned())
            }
            _ => Ok(Self { quantity, from, to, spacing }),
        }
    }

    /// What the values are multiples of. Sizes keep the alignment of the ends, so that requests stay whole blocks.
    fn grain(self) -> Option<f64> {
        let is_shared = |grain: &f64| self.from % grain == 0.0 && self.to % grain == 0.0;
        let aligned = [4096.0, 512.0].into_iter().find(is_shared).filter(|_| self.quantity == Quantity::Size);
        aligned.or(self.quantity.is_whole().then_some(1.0))
    }

    fn rounded(self, value: f64) -> String {
        let six_digits = || format!("{value:.5e}").parse().unwrap_or(value);
        self.quantity.text(
            self.grain()
                .map_or_else(six_digits, |grain| (value / grain).round() * grain)
                .clamp(self.from, self.to),
        )
    }

    /// The value that lies a `share` of the way to `to`.
    fn between(self, to: f64, is_log: bool, share: f64) -> f64 {
        if is_log { self.from * (to / self.from).powf(share) } else { self.from + (to - self.from) * share }
    }

    fn steps(self) -> Result<Vec<String>, String> {
        let Self { quantity, from, to, .. } = self;
        // The margin keeps an end that rounding would lose.
        let indices = |steps: f64| match steps + 1e-9 {
            steps if steps < MOST_POINTS as f64 => Ok(0..=steps as i32),
            _ => Err(format!("it makes over {MOST_POINTS} values")),
        };
        let mut texts: Vec<_> = match self.spacing {
            Spacing::Add(step) => {
                indices((to - from) / step)?.map(|n| quantity.text(from + f64::from(n) * step)).collect()
            }
            Spacing::Multiply(factor) => indices((to / from).log(factor))?
                .map(|n| from * factor.powi(n))
                .map(|value| if factor.fract() == 0.0 { quantity.text(value) } else { self.rounded(value) })
                .collect(),
            Spacing::Spread { is_log, count: Some(count) } => (0..count)
                .map(|n| self.rounded(self.between(to, is_log, n as f64 / (count - 1) as f64)))
                .collect(),
            Spacing::Spread { is_log: false, count: None } if quantity == Quantity::Count => {
                return Self { spacing: Spacing::Add(1.0), ..self }.steps();
            }
            Spacing::Spread { .. } => return Err("it has no step".to_owned()),
        };
        texts.dedup();
        Ok(texts)
    }

    /// One value from each of `count` equal strata, in random order. Zipped, such columns make a Latin hypercube.
    fn sample(self, is_log: bool, count: usize, seed: u64, key: &str) -> Vec<String> {
        let mut random = random_stream(seed, &format!("sweep.{key}"));
        let mut strata: Vec<_> = (0..count).collect();
        strata.shuffle(&mut random);
        // A whole value stands for all up to the next, so that the ends are drawn as often as the others.
        let grain = self.grain().unwrap_or(0.0);
        let value = |stratum: usize| {
            let share = (stratum as f64 + random.random::<f64>()) / count as f64;
            self.rounded(self.between(self.to + grain, is_log, share) - grain / 2.0)
        };
        strata.into_iter().map(value).collect()
    }
}

#[cfg(test)]
mod tests {
    use gpuiosim_configs::vary::split;

    use super::*;

    fn values(key: &str, text: &str, samples: Option<usize>) -> Result<Vec<String>, Error> {
        Ok(Values::new(key, &split(text), samples.map(|count| (count, 1)), &Place::argument(text))?.texts)
    }

    #[test]
    fn ranges_keep_their_units_and_their_ends() {
        for (key, text, expected) in [
            ("ssd.count", "1..3,8", "1 2 3 8"),
            ("ssd.count", "1..4:log9", "1 2 3 4"),
            ("workload.block_size", "512..8k:x4", "512B 2KiB 8KiB"),
            ("workload.block_size", "4KiB..64KiB:lin3", "4KiB 36KiB 64KiB"),
            ("ssd.latency", "0..1.5ms:+500us", "0s 500us 1ms 1.5ms"),
            ("ssd.latency", "1us..1ms:log4", "1us 10us 100us 1ms"),
            ("ssd.spare", "0.1..0.3:+0.1", "0.1 0.2 0.3"),
            ("nic.rate", "100Gb/s..400Gb/s:x2", "12.5GB/s 25GB/s 50GB/s"),
            ("workload.trace", "../a,b", "../a b"),
        ] {
            assert_eq!(values(key, text, None).unwrap().join(" "), expected);
        }
    }

    #[test]
    fn a_range_that_is_endless_or_unclear_is_refused() {
        for text in [
            "",
            "1,,2",
            "4..1",
            "1..4:+0",
            "1..4:x1",
            "0..4:x2",
            "1..4:lin1",
            "1..4:log",
            "1...4",
            "1..",
            "1..1e12",
            "1..4:é",
        ] {
            assert!(values("ssd.count", text, None).is_err(), "{text}");
        }
        assert!(values("ssd.latency", "1us..2us", None).unwrap_err().to_string().contains("no step"));
    }

    #[test]
    fn a_range_of_random_parts_is_refused_or_gives_values_that_its_key_can_read() {
        use rand::seq::IndexedRandom;
        let keys = [
            ("ssd.count", ""),
            ("ssd.spare", ""),
            ("workload.block_size", "KiB"),
            ("ssd.latency", "us"),
            ("nic.rate", "GB/s"),
        ];
        let numbers =
            ["0", "1", "2", "3", "64", "0.5", "-1", "1e-320", "1e19", "1e308", "NaN", "inf", "", "µ", "."];
        let (mut random, mut accepted) = (random_stream(1, "ranges"), 0);
        for _ in 0..3000 {
            let (key, unit) = *keys.choose(&mut random).unwrap();
            // Half of the numbers are plain ones, so that many cases get past the parser.
            let [from, to, step] = [(); 3].map(|()| {
                let choices = if random.random() { &numbers[..5] } else { &numbers };
                *choices.choose(&mut random).unwrap()
            });
            let spacings = [
                String::new(),
                ":log".to_owned(),
                format!(":+{step}{unit}"),
                format!(":x{step}"),
                format!(":lin{step}"),
                format!(":log{step}"),
            ];
            let text = format!("{from}{unit}..{to}{unit}{}", spacings.choose(&mut random).unwrap());
            match values(key, &text, random.random::<bool>().then_some(4)) {
                Ok(texts) => {
                    let is_read = |text: &String| Quantity::of(key).unwrap().parse(text).is_ok();
                    assert!(!texts.is_empty() && texts.iter().all(is_read), "{key}={text}: {texts:?}");
                    accepted += 1;
                }
                Err(error) => assert!(error.to_string().contains(&format!("--> {text}")), "{error}"),
            }
        }
        assert!((100..2900).contains(&accepted), "{accepted}");
    }

    #[test]
    fn samples_fall_one_to_a_stratum_in_an_order_of_their_keys_own() {
        let numbers = |key, text| {
            values(key, text, Some(20))
                .unwrap()
                .iter()
                .map(|text| text.parse().unwrap())
                .collect::<Vec<f64>>()
        };
        let tenths: Vec<_> =
            numbers("ssd.spare", "0..2").into_iter().map(|spare| (spare * 10.0).floor()).collect();
        let counts = numbers("ssd.count", "0..19");
        assert_ne!(tenths, counts);
        for mut strata in [tenths, counts] {
            strata.sort_by(f64::total_cmp);
            assert_eq!(strata, (0..20).map(f64::from).collect::<Vec<_>>());
        }
    }
}
