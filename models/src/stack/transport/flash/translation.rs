//! Finds an address's place in the flash, where the GPU does that and the module has no cores for it.
//!
//! The drive's own map still places the data; this is the time that the lookup takes, and where.

use gpuiosim_sim_core::{Clock, Duration, Meter, Pool, Readings, Time};

use super::params::{FlashParams, Translation};
use crate::hardware::gpu::{GpuModel, GpuParams, WarpOps};

const WALKERS: Meter = Meter::server("walkers", "the MMU's walkers")
    .doubled_by(&["arch.flash.walkers", "arch.flash.tlb_entries"]);

/// Besides its lookups, code on an SM takes a place in the channel's queue and publishes a command there.
const DISPATCH: WarpOps = WarpOps { atomics: 2, stores: 2, fences: 1, ..WarpOps::NONE };

pub(super) enum Translator {
    Module,
    Sm(WarpOps),
    Mmu { tlb: Vec<Option<u64>>, reach: u64, walkers: Pool, walk: Duration, misses: u64 },
}

impl Translator {
    pub fn new(params: &FlashParams, gpu: &GpuParams) -> Self {
        match params.translation {
            Translation::Module => Self::Module,
            Translation::Sm => Self::Sm(WarpOps { misses: params.lookups, ..DISPATCH }),
            Translation::Mmu => Self::Mmu {
                tlb: vec![None; params.tlb_entries as usize],
                reach: params.tlb_reach.0,
                walkers: Pool::new(params.walkers),
                walk: Clock::new(gpu.clock).time(gpu.hbm_latency) * params.lookups.into(),
                misses: 0,
            },
        }
    }

    /// When the address's place is known.
    pub fn translate(&mut self, now: Time, address: u64, gpu: &mut GpuModel, sm: u32) -> Time {
        match self {
            Self::Module => now,
            Self::Sm(ops) => now + gpu.run(now, sm, 1, *ops),
            Self::Mmu { tlb, reach, walkers, walk, misses } => {
                let (region, entries) = (address / *reach, tlb.len() as u64);
                // Modules differ only in the high bits, which are folded in so that they do not share entries.
                let entry = &mut tlb[((region + (region >> 24) * 0x9e37) % entries) as usize];
                if entry.replace(region) == Some(region) {
                    return now;
                }
                *misses += 1;
                walkers.serve(now, *walk)
            }
        }
    }

    pub fn read_meters(&self, name: &str, now: Time, readings: &mut Readings) {
        if let Self::Mmu { walkers, misses, .. } = self {
            readings.busy(name, WALKERS, walkers.busy(now));
            readings.count("flash.tlb_misses", *misses as f64);
        }
    }
}
