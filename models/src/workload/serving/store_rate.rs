//! How fast a server will write its KV cache to the drives, told before it runs.

use gpuiosim_sim_core::Time;
use rustc_hash::FxHashMap;

use super::prompts::Prompts;
use super::{Admit, PromptTrace, Roofline, ServingParams};
use crate::workload::TraceError;

/// The first so many prompts stand for all.
const PROMPTS: usize = 4096;

/// The tokens a second that each replica stores, if I/O holds none up: those that no prompt had before, as fast as they
/// arrive and can be prefilled.
pub(crate) fn stored_tokens(
    params: &ServingParams,
    trace: Option<Box<dyn PromptTrace>>,
    (replicas, roofline): (usize, Roofline),
    seed: u64,
) -> Result<f64, TraceError> {
    let (mut prompts, mut sightings) = (Prompts::new(params, trace, seed), FxHashMap::default());
    let (entry, stored_at) =
        (prompts.grain.entry, 1 + u32::from(params.cache.admit == Some(Admit::SeenTwice)));
    let (mut stored, mut prefilling, mut last_arrival) = (0.0, 0.0, 0.0);
    for _ in 0..PROMPTS {
        let Some(prompt) = prompts.next()? else { break };
        let mut cached = 0;
        for id in prompt.entries {
            let seen = sightings.entry(id).or_insert(0);
            cached += if *seen > 0 { entry } else { 0 };
            *seen += 1;
            stored += if *seen == stored_at { f64::from(entry) } else { 0.0 };
        }
        prefilling += roofline.recomputing(prompt.input) - roofline.recomputing(cached.min(prompt.input));
        last_arrival = (prompt.arrival - Time::ZERO).as_secs();
    }
    Ok(if stored > 0.0 { stored / prefilling.max(last_arrival * replicas as f64) } else { 0.0 })
}
