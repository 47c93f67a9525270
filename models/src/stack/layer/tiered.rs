//! A GPU's cache and the host tier behind it, where CPU threads keep them, as serving engines do for KV blocks.
//!
//! The thread looks each line up. Lines go to and from the tier by the copy engines, and come from the drives by the
//! plan's route. Writes go through, and keep the lines that they cover. A line that finds every slot filling goes past.

use gpuiosim_sim_core::Time;
use rustc_hash::FxHashMap;

use super::interface::{Layer, LayerContext, LayerIo, WorkCost};
use crate::base::{Leg, Op, RequestId};
use crate::stack::cache::lines::{Found, LineCache};

#[derive(Default)]
pub(crate) struct Tiered {
    /// CPU cycles for a line.
    pub lookup: u64,
    /// The slot that each part in flight is filling.
    pub fills: FxHashMap<RequestId, u32>,
}

fn cache<'a>(stack: &'a mut LayerContext) -> &'a mut LineCache {
    &mut stack.world.line_caches[stack.state.site.line_cache.expect("a tier is behind a cache")]
}

/// A slot's line is valid.
fn land(slot: u32, now: Time, stack: &mut LayerContext) {
    let cache = cache(stack);
    let waiters = cache.land(slot, cache.line_size, now).map(|(_, waiters)| waiters).unwrap_or_default();
    cache.release(slot, false, now);
    waiters.into_iter().for_each(|(_, request)| stack.release(RequestId(request)));
}

impl Tiered {
    fn take_line(&mut self, io: &LayerIo, line: u64, stack: &mut LayerContext) {
        let (now, size, is_read) = (stack.now(), cache(stack).line_size, io.op == Op::Read);
        let whole = line * size..stack.capacity().min((line + 1) * size);
        let start = |op, leg, stack: &mut LayerContext| {
            let part = stack.part(io.id, op, whole.clone(), leg);
            let id = part.id;
            stack.submit(part);
            id
        };
        let lines = cache(stack);
        lines.counts.lookups += u64::from(is_read);
        match lines.probe(line, now) {
            None if is_read => _ = start(Op::Read, Leg::Whole, stack),
            None => {}
            Some((slot, Found::Present { valid_at, .. })) => {
                lines.release(slot, false, now);
                lines.counts.hits += u64::from(is_read && valid_at.is_some());
                if is_read && valid_at.is_none() {
                    lines.counts.waits += 1;
                    lines.misses.wait_for(slot, (0, io.id.0));
                    stack.depend(io.id);
                }
            }
            Some((slot, Found::Absent { demotes, promotes, .. })) => {
                lines.counts.fills += u64::from(is_read && !promotes);
                if demotes {
                    start(Op::Write, Leg::Copy, stack);
                }
                match is_read {
                    true => {
                        _ = self.fills.insert(
                            start(Op::Read, if promotes { Leg::Copy } else { Leg::Whole }, stack),
                            slot,
                        )
                    }
                    false => land(slot, now, stack),
                }
            }
        }
    }
}

impl Layer for Tiered {
    fn submit(&mut self, io: LayerIo, stack: &mut LayerContext) {
        let (size, bytes) = (cache(stack).line_size, io.offset..io.offset + io.bytes);
        let lines = match io.op {
            Op::Read => bytes.start / size..bytes.end.div_ceil(size),
            Op::Write => bytes.start.div_ceil(size)..bytes.end / size,
            _ => return stack.submit(io),
        };
        stack.spend(
            &io,
            WorkCost { cpu_cycles: self.lookup * lines.clone().count() as u64, gpu_instructions: 0 },
        );
        if io.op == Op::Write {
            let through = stack.part(io.id, Op::Write, bytes, Leg::Whole);
            stack.submit(through);
        }
        lines.for_each(|line| self.take_line(&io, line, stack));
        stack.join(io);
    }

    fn complete(&mut self, io: LayerIo, stack: &mut LayerContext) {
        if let Some(slot) = self.fills.remove(&io.id) {
            land(slot, stack.now(), stack);
        }
        stack.complete(io);
    }
}
