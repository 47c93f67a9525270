//! The FTL against a plain map, with a plain array for the flash.

use std::collections::HashMap;

use gpuiosim_sim_core::random_stream;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::Rng;

use super::{DataOrigin, FlashOp, Ftl};
use crate::hardware::ssd::WrittenRange;
use crate::hardware::ssd::geometry::Geometry;
use crate::hardware::ssd::rig::params;

/// Each write has a stamp of its own. The flash holds what the listed work puts there.
struct Shadow {
    flash: HashMap<u64, u64>,
    last_write: Vec<Option<u64>>,
}

impl Shadow {
    fn new(ftl: &Ftl) -> Self {
        let mut flash = HashMap::new();
        let stamp = |unit| {
            assert_eq!(flash.insert(ftl.locate(unit)?, unit), None, "two units start at one address");
            Some(unit)
        };
        let last_write = (0..ftl.geometry.logical_units).map(stamp).collect();
        Self { flash, last_write }
    }

    fn apply(&mut self, work: &mut Vec<FlashOp>, stamp: u64) {
        for item in work.drain(..) {
            let FlashOp::Store { at, origin, .. } = item else { continue };
            let data = match origin {
                DataOrigin::Host => stamp,
                DataOrigin::Moved { from } => self.flash[&from],
                DataOrigin::Padding => u64::MAX,
            };
            self.flash.insert(at, data);
        }
    }

    fn check(&self, ftl: &mut Ftl) {
        ftl.count_trims();
        let geometry = &ftl.geometry;
        let mut valid = vec![0; (geometry.superblocks + geometry.slc_superblocks) as usize];
        for (unit, &expected) in (0..).zip(&self.last_write) {
            let address = ftl.locate(unit);
            assert_eq!(address.map(|address| self.flash[&address]), expected, "unit {unit}");
            address.inspect(|address| valid[(address / geometry.superblock_units) as usize] += 1);
        }
        assert!((0..).zip(valid).all(|(superblock, valid)| ftl.superblocks.valid(superblock) == valid));
    }
}

fn drive() -> impl Strategy<Value = String> {
    let state = prop::sample::select(&["fresh", "filled", "steady", "steady"][..]);
    let policy = prop::sample::select(&["greedy", "cost-benefit", "fifo"][..]);
    let geometry = (1..1500u64, 0.01..0.6, 1..4u32, 1..4u32);
    (state, policy, geometry, any::<bool>(), 0..2u32, 1..6u32).prop_map(
        |(state, policy, (units, spare, channels, wordlines), apart, slc, gap)| {
            format!(
                "state='{state}' capacity={} spare={spare:.3} channels={channels} dies_per_channel=1 \
                 nand.planes=2 nand.page='4KiB' nand.wordlines={wordlines} ftl.collection='{policy}' \
                 ftl.separate_moves={apart} ftl.slc_cache={} ftl.wear_gap={gap}",
                units * 4096,
                slc * 100_000
            )
        },
    )
}

fn ranges() -> impl Strategy<Value = Vec<(f64, f64, f64, u64, bool)>> {
    prop::collection::vec((0.0..1.0, 0.0..1.0, -8.0..0.0, 1..80u64, any::<bool>()), 0..6)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 300,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_address_finds_its_last_write(settings in drive(), ranges in ranges(), rest: bool, seed: u64) {
        let params = params(&format!("{settings} rest='{}'", if rest { "filled" } else { "unwritten" }));
        params.check().unwrap();
        let byte = |share: f64| (share * params.capacity.0 as f64) as u64;
        let ranges: Vec<_> = ranges
            .into_iter()
            .map(|(a, b, weight, sectors, sequential)| WrittenRange {
                start: byte(a.min(b)),
                end: byte(a.max(b)),
                weight: weight.exp(),
                write_size: sectors * 512,
                sequential,
                is_paced: false, handle: 0, writer: 0, trimmed: (sectors % 3) as f64 / 4.0,
            })
            .collect();
        let geometry = Geometry::new(&params);
        let mut ftl = Ftl::new(&params, geometry, &ranges);
        let mut shadow = Shadow::new(&ftl);
        if rest && !settings.contains("fresh") && ranges.iter().all(|range| range.trimmed == 0.0) {
            prop_assert!(shadow.last_write.iter().all(Option::is_some));
        }

        let (mut random, mut work) = (random_stream(seed, "ftl"), Vec::new());
        let units = geometry.logical_units;
        for step in 0..6000 {
            if step % 1000 == 0 {
                shadow.check(&mut ftl);
            }
            let stamp = units + step;
            let span = if step / 1500 % 2 == 0 { units.div_ceil(8) } else { units };
            let unit = random.random_range(0..span);
            match random.random_range(0..100) {
                0 => ftl.pad(&mut work),
                1..5 => {
                    // Mostly a few units, and now and then most of the drive.
                    let (start, length) = if random.random_bool(0.02) { (unit / 4, units) } else { (unit, 4) };
                    let end = units.min(start + random.random_range(1..=length));
                    let covered = &mut shadow.last_write[start as usize..end as usize];
                    let (before, with_data) = (ftl.counts.trimmed, covered.iter().flatten().count() as u64);
                    ftl.trim(start..end);
                    prop_assert_eq!(ftl.counts.trimmed - before, with_data);
                    covered.fill(None);
                }
                5..20 => ftl.fold(&mut work),
                _ => {
                    ftl.write(unit, &mut work);
                    shadow.last_write[unit as usize] = Some(stamp);
                }
            }
            shadow.apply(&mut work, stamp);
        }
        shadow.check(&mut ftl);
        prop_assert!(ftl.counts.collections > 0);
    }
}
