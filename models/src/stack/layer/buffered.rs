//! Buffered I/O: fills, read-ahead and write-back of the page cache.
//!
//! Read-ahead follows each run of reads, in a window that grows as Linux's does, up to the end of the file.

use std::collections::VecDeque;
use std::ops::Range;

use gpuiosim_sim_core::{Duration, Meter, Readings, Time};

use crate::base::{Op, Request, Stage};
use crate::hardware::host::{BufferPool, PAGE_BYTES};
use crate::stack::cache::Lookup;
use crate::stack::cache::pmem::PmemParams;
use crate::stack::executor::cpu::{AfterStep, Assembler, Code, Context, CpuWiring, Label, Step};
use crate::stack::plan::{DataRoute, Plan};

/// The most pages in one write-back request.
const WRITE_BACK_PAGES: u64 = 256;
pub(crate) const WRITE_BACK_BYTES: u64 = WRITE_BACK_PAGES * PAGE_BYTES;
/// What a fault on a mapped file maps: Linux's `fault_around_bytes`.
const FAULT_AROUND: u64 = 64 << 10;
/// The runs of reads that are remembered, besides one for each thread.
const FURTHER_RUNS: usize = 64;
/// The first window over the request, and each further one over the last (`mm/readahead.c`).
const GROWTH: u64 = 4;
const FILE_LOCK: Meter = Meter::slots("file_lock", "the lock that a file's buffered writers take in turn")
    .doubled_by(&["workload.files"]);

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
    /// Waits for persistent memory to read or write the request's bytes.
    Pmem(Op),
    /// Takes the lock on the thread's file, or gives it back.
    Lock,
    Unlock,
    /// The ends of a fill and of a write-back.
    Filled,
    Cleaned,
}

pub(crate) struct Buffered {
    cache: usize,
    pmem: Option<PmemParams>,
    fill: Label,
    write_back: Label,
    page_insert: Duration,
    /// The thread that writes back, and how many more requests it may have in flight.
    flusher: u32,
    write_back_room: u32,
    read_ahead_pages: u64,
    /// The latest first.
    runs: VecDeque<Run>,
    most_runs: usize,
    /// One for each file, if threads share files.
    file_locks: Vec<BufferPool>,
    /// What a reader then takes in turn. The files share one lock, each for its part of the time.
    shared_read: Option<Step>,
}

/// Reads that each start where the one before ended.
#[derive(Clone, Copy)]
struct Run {
    end: u64,
    /// The page after those that have been read ahead.
    ahead: u64,
    /// The pages that are read ahead next. None until a read has followed on, so that a chance neighbour starts nothing.
    window: Option<u64>,
}

fn on_pmem(plan: &Plan, op: Op) -> Code {
    plan.layers.pmem.map(|_| BufferedStep::Pmem(op).into()).unwrap_or_default()
}

/// Where a byte of the drives lies in memory, apart from all buffers of requests.
pub(crate) fn address_in_cache(offset: u64) -> u64 {
    1 << 61 | offset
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
        wiring: &CpuWiring,
        read: &Code,
        write: &Code,
    ) -> Self {
        let fill = asm
            .per_page(Stage::Cache, asm.host.page_insert)
            .then(read.clone())
            .then(on_pmem(plan, Op::Write));
        let (threads, stripe) = (wiring.threads.len() as u32, wiring.volume.stripe);
        let shared_files = if wiring.shared_files.is_some() { wiring.files } else { 0 };
        // md asks for two rows (`drivers/md/raid0.c`), unless read-ahead is off.
        let rows = if asm.host.read_ahead.0 > 0 && plan.has_local_drives() { 2 * stripe.row() } else { 0 };
        Self {
            cache,
            pmem: plan.layers.pmem,
            fill: asm.routine_ending_in(fill, BufferedStep::Filled),
            write_back: asm
                .routine_ending_in(on_pmem(plan, Op::Read).then(write.clone()), BufferedStep::Cleaned),
            page_insert: asm.time(asm.host.page_insert),
            flusher: threads,
            write_back_room: plan.queues.depth,
            read_ahead_pages: asm.host.read_ahead.0.max(rows) / PAGE_BYTES,
            shared_read: wiring.shared_files.map(|lock| Step::Locked {
                stage: Stage::Cache,
                lock,
                work: asm.time(asm.host.shared_file) / u64::from(wiring.files),
            }),
            runs: VecDeque::new(),
            most_runs: threads as usize + FURTHER_RUNS,
            file_locks: (0..shared_files).map(|_| BufferPool::new("host".to_owned(), FILE_LOCK, 1)).collect(),
        }
    }

    /// Between the cache and the caller's buffer. A mapped file is that buffer itself, if it is pageable.
    pub fn access(&self, asm: &Assembler, plan: &Plan, op: Op) -> Code {
        let (host, folio) = (asm.host, asm.host.folio.0);
        let mut code = asm
            .per_unit(Stage::Cache, host.page_lookup, folio)
            .then(BufferedStep::Fill)
            .then(on_pmem(plan, op));
        if plan.maps_files() {
            code = code.then(asm.per_unit(Stage::Cache, host.page_fault, folio.max(FAULT_AROUND)));
        }
        if !(plan.maps_files() && plan.route == DataRoute::Pageable) {
            code = code.then(asm.memcpy());
        }
        match op {
            Op::Write if self.file_locks.is_empty() || plan.maps_files() => code.then(BufferedStep::Dirty),
            Op::Write => {
                Code::from(BufferedStep::Lock).then(code).then(BufferedStep::Dirty).then(BufferedStep::Unlock)
            }
            _ => {
                self.shared_read.filter(|_| !plan.maps_files()).map(Code::from).unwrap_or_default().then(code)
            }
        }
    }

    /// What a flush does before it goes to the drives.
    pub fn sync() -> Code {
        BufferedStep::Dirty.into()
    }

    pub fn act(&mut self, step: BufferedStep, cpu: &mut Context) -> AfterStep {
        let (id, pages) = (cpu.id, pages_of(cpu.request()));
        match step {
            BufferedStep::Fill => self.fill(pages, cpu),
            BufferedStep::Pmem(op) => {
                let (pmem, now) = (self.pmem.expect("only a plan that has it adds the step"), cpu.now());
                let extent = (cpu.request().offset, cpu.request().bytes);
                let end = pmem.access(cpu.host().pmem.get_or_insert_default(), now, op, extent);
                cpu.await_until(Stage::Cache, end)
            }
            BufferedStep::Lock if self.file_lock(cpu).acquire(id, cpu.now()) => AfterStep::Proceed,
            BufferedStep::Lock => AfterStep::Leave,
            BufferedStep::Unlock => {
                if let Some(next) = self.file_lock(cpu).release(cpu.now()) {
                    cpu.wake_from(next, Stage::Cache);
                }
                AfterStep::Proceed
            }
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

    fn file_lock(&mut self, cpu: &Context) -> &mut BufferPool {
        let files = self.file_locks.len();
        &mut self.file_locks[cpu.thread as usize % files]
    }

    pub fn read_meters(&self, now: Time, readings: &mut Readings) {
        self.file_locks.iter().for_each(|lock| lock.read_meters(now, readings));
    }

    /// Records a read, and reads ahead of it if it follows on from another.
    fn read_ahead(&mut self, read: Range<u64>, cpu: &mut Context) {
        let before =
            self.runs.iter().position(|run| run.end == read.start).and_then(|place| self.runs.remove(place));
        let (mut ahead, next) = (before.map_or(0, |run| run.ahead), read.end.div_ceil(PAGE_BYTES));
        let end_of_file = cpu.end_of_file().unwrap_or(u64::MAX);
        if read.end >= end_of_file {
            return;
        }
        let first = (GROWTH * (next - read.start / PAGE_BYTES)).min(self.read_ahead_pages);
        let mut window = before.map(|run| run.window.unwrap_or(first));
        if let Some(pages) = before.and_then(|run| run.window).filter(|pages| ahead < next + pages) {
            let from = ahead.max(next);
            (ahead, window) = (from + pages, Some((GROWTH * pages).min(self.read_ahead_pages)));
            self.fill_pages(
                from..ahead.min(cpu.stripe().capacity.min(end_of_file).div_ceil(PAGE_BYTES)),
                false,
                cpu,
            );
        }
        self.runs.truncate(self.most_runs - 1);
        self.runs.push_front(Run { end: read.end, ahead, window });
    }

    /// A read needs all its pages. A write needs only those that it covers in part.
    fn fill(&mut self, pages: Range<u64>, cpu: &mut Context) -> AfterStep {
        let Request { op, offset: start, bytes, .. } = *cpu.request();
        if op == Op::Read {
            self.fill_pages(pages, true, cpu);
            self.read_ahead(start..start + bytes, cpu);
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
            cpu.other(fill).address = address_in_cache(offset);
            cpu.page_cache(self.cache).start_fill(pages, fill, !waits);
        }
    }

    /// Has the flusher start on whatever is due.
    fn write_back(&mut self, cpu: &mut Context) {
        let last_page = cpu.stripe().capacity / PAGE_BYTES;
        while self.write_back_room > 0
            && let Some(pages) = cpu.page_cache(self.cache).start_cleaning(WRITE_BACK_PAGES, last_page)
        {
            self.write_back_room -= 1;
            let (offset, bytes) = extent(&pages, cpu);
            let beside = cpu.request().beside(Op::Write, offset, bytes);
            cpu.hand_over(
                self.write_back,
                Request { worker: self.flusher, address: address_in_cache(offset), ..beside },
            );
        }
    }
}
