//! Buffered I/O: fills, read-ahead and write-back of the page cache.
//!
//! Read-ahead has a fixed window, where Linux's grows from a smaller one.

use std::ops::Range;

use gpuiosim_sim_core::Duration;

use crate::base::{Op, Request, Stage};
use crate::hardware::host::PAGE_BYTES;
use crate::stack::cache::Lookup;
use crate::stack::executor::cpu::{AfterStep, Assembler, Code, Context, Label};
use crate::stack::plan::Plan;

/// The most pages in one write-back request.
const WRITE_BACK_PAGES: u64 = 256;

/// The most pages that a source's writers and its write-back have under way together.
pub(crate) fn pages_in_flight(arch: &Plan, request_bytes: u64, is_sequential: bool, depth: u64) -> u64 {
    let each = request_bytes.div_ceil(PAGE_BYTES);
    let run = if is_sequential { WRITE_BACK_PAGES } else { each.min(WRITE_BACK_PAGES) };
    depth * each + u64::from(arch.queues.depth) * run
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum BufferedStep {
    /// Waits until the pages that the request needs are in the page cache.
    Fill,
    /// Dirties the request's pages, and waits if too many are dirty; a flush waits until none is.
    Dirty,
    /// The ends of a fill and of a write-back.
    Filled,
    Cleaned,
}

pub(crate) struct Buffered {
    cache: usize,
    fill: Label,
    write_back: Label,
    page_insert: Duration,
    /// The thread that writes back, and how many more requests it may have in flight.
    flusher: u32,
    write_back_room: u32,
    read_ahead_pages: u64,
    /// The byte after the last read, and the page after those that have been read ahead.
    last_end: Option<u64>,
    ahead: u64,
}

fn pages_of(request: &Request) -> Range<u64> {
    request.offset / PAGE_BYTES..(request.offset + request.bytes).div_ceil(PAGE_BYTES)
}

/// The bytes of a run of pages, the last of which may lie partly past the drives' end.
fn extent(pages: &Range<u64>, cpu: &Context) -> (u64, u64) {
    let offset = pages.start * PAGE_BYTES;
    (offset, (pages.end * PAGE_BYTES).min(cpu.stripe().capacity) - offset)
}

impl Buffered {
    /// `read` and `write` move pages from and to the drives.
    pub fn new(
        asm: &mut Assembler,
        plan: &Plan,
        cache: usize,
        flusher: u32,
        read: &Code,
        write: &Code,
    ) -> Self {
        let fill = asm.per_page(Stage::Cache, asm.host.page_insert).then(read.clone());
        Self {
            cache,
            fill: asm.routine_ending_in(fill, BufferedStep::Filled),
            write_back: asm.routine_ending_in(write.clone(), BufferedStep::Cleaned),
            page_insert: asm.time(asm.host.page_insert),
            flusher,
            write_back_room: plan.queues.depth,
            read_ahead_pages: asm.host.read_ahead.0 / PAGE_BYTES,
            last_end: None,
            ahead: 0,
        }
    }

    /// Between the cache and the caller's buffer.
    pub fn access(asm: &Assembler, op: Op) -> Code {
        let found =
            asm.per_page(Stage::Cache, asm.host.page_lookup).then(BufferedStep::Fill).then(asm.memcpy());
        if op == Op::Write { found.then(BufferedStep::Dirty) } else { found }
    }

    /// What a flush does before it goes to the drives.
    pub fn sync() -> Code {
        BufferedStep::Dirty.into()
    }

    pub fn act(&mut self, step: BufferedStep, cpu: &mut Context) -> AfterStep {
        let (id, pages) = (cpu.id, pages_of(cpu.request()));
        match step {
            BufferedStep::Fill => self.fill(pages, cpu),
            BufferedStep::Filled => {
                let readers = cpu.page_cache(self.cache).end_fill(pages, id);
                cpu.release(readers, Stage::Cache);
                cpu.end()
            }
            BufferedStep::Dirty => {
                let is_flush = cpu.request().op == Op::Flush;
                if !is_flush {
                    let absent = cpu.page_cache(self.cache).write(pages);
                    cpu.spend(Stage::Cache, self.page_insert * absent);
                }
                let waits = cpu.page_cache(self.cache).throttle(id, is_flush);
                self.write_back(cpu);
                if waits { AfterStep::Leave } else { AfterStep::Proceed }
            }
            BufferedStep::Cleaned => {
                self.write_back_room += 1;
                cpu.page_cache(self.cache).end_cleaning(pages);
                while let Some(writer) = cpu.page_cache(self.cache).unthrottle() {
                    cpu.wake_from(writer, Stage::Cache);
                }
                self.write_back(cpu);
                cpu.end()
            }
        }
    }

    /// A read needs all its pages. A write needs only those that it covers in part.
    fn fill(&mut self, pages: Range<u64>, cpu: &mut Context) -> AfterStep {
        let Request { op, offset: start, bytes, .. } = *cpu.request();
        if op == Op::Read {
            self.fill_pages(pages.clone(), true, cpu);
            if self.last_end.replace(start + bytes) != Some(start) {
                self.ahead = 0;
            } else if self.ahead < pages.end + self.read_ahead_pages {
                let from = self.ahead.max(pages.end);
                self.ahead = from + self.read_ahead_pages;
                self.fill_pages(from..self.ahead.min(cpu.stripe().capacity.div_ceil(PAGE_BYTES)), false, cpu);
            }
        } else {
            for edge in [start, start + bytes].into_iter().filter(|edge| !edge.is_multiple_of(PAGE_BYTES)) {
                self.fill_pages(edge / PAGE_BYTES..edge / PAGE_BYTES + 1, true, cpu);
            }
        }
        cpu.join()
    }

    /// Starts a fill for each run of absent pages. If `waits`, the request waits for those and for any in flight.
    fn fill_pages(&self, pages: Range<u64>, waits: bool, cpu: &mut Context) {
        let (id, is_demand) = (cpu.id, waits && cpu.request().op == Op::Read);
        let (mut absent, mut awaited) = (pages.start..pages.start, None);
        for page in pages {
            let found = cpu.page_cache(self.cache).look_up(page, is_demand);
            if found == Lookup::Absent {
                absent.end = page + 1;
                continue;
            }
            if let Lookup::Filling(fill) = found
                && waits
                && awaited.replace(fill) != Some(fill)
                && cpu.other(fill).parent != Some(id)
            {
                cpu.page_cache(self.cache).misses.wait_for(fill, id);
                cpu.depend();
            }
            self.start_fill(std::mem::replace(&mut absent, page + 1..page + 1), waits, cpu);
        }
        self.start_fill(absent, waits, cpu);
    }

    fn start_fill(&self, pages: Range<u64>, waits: bool, cpu: &mut Context) {
        if !pages.is_empty() {
            let (offset, bytes) = extent(&pages, cpu);
            let start = if waits { Context::spawn } else { Context::detach };
            let fill = start(cpu, self.fill, Op::Read, offset, bytes);
            cpu.page_cache(self.cache).start_fill(pages, fill);
        }
    }

    /// Has the flusher start on whatever is due.
    fn write_back(&mut self, cpu: &mut Context) {
        while self.write_back_room > 0
            && let Some(pages) = cpu.page_cache(self.cache).start_cleaning(WRITE_BACK_PAGES)
        {
            self.write_back_room -= 1;
            let (offset, bytes) = extent(&pages, cpu);
            let beside = cpu.request().beside(Op::Write, offset, bytes);
            cpu.hand_over(self.write_back, Request { worker: self.flusher, address: offset, ..beside });
        }
    }
}
