//! What an application asks of the machine, as transfers.

use gpuiosim_sim_core::{Bytes, Duration, Time};

use super::classes::{Asker, Kind, Requests, Scatter, State};
use super::kernel::FluidKernel;
use super::run::{Event, Run};
use super::validity::{BULK_BYTES, too_small};
use crate::base::{BatchId, Leg, Op};
use crate::flow::Transfer;
use crate::hardware::host::PAGE_BYTES;
use crate::system::application;
use crate::system::tenants::Tenant;
use crate::workload::job::{JobEvent, Staging};
use crate::workload::{Access, Batch, Pieces, Runtime, TraceError};

/// Runs of more bytes than this are as good as sequential: read-ahead wastes little of them, and they cover the drives evenly.
const LONGEST_RUN: u64 = 64 << 20;

impl Run<'_> {
    /// The most that a source has in flight for the application.
    pub fn bytes_in_flight(&self, source: u16) -> f64 {
        let tenant = &self.tenants[usize::from(source)];
        tenant.depth() as f64 * application::staging(self.machine.scenario, tenant).1 as f64
    }

    /// That of one of a source's writes, if it has made any.
    pub fn write_latency(&mut self, source: u16) -> Option<Duration> {
        let (place, stream) = (usize::from(source), self.tenants[usize::from(source)].stream);
        let latency = self.fluid.prober().write_latency(stream, self.lanes.writing(place)?.0);
        latency.map_err(|error| self.outcome = Some(Err(error))).ok()
    }

    /// The lanes that each warp uses, if so many requests are dealt among all that a GPU can hold.
    fn lanes_for(&self, tenant: &Tenant, requests: u64, size: u64) -> Option<u32> {
        let gpu = self.machine.gpus[tenant.client.gpu.filter(|_| tenant.arch.is_on_gpu())?].params;
        let each =
            requests.div_ceil((gpu.sms * gpu.resident_warps(tenant.arch.gpu_code.registers)).max(1).into());
        Some(
            (each.next_power_of_two() * tenant.client.stripe.commands(size)).min(tenant.workers.lanes.into())
                as u32,
        )
    }

    /// Starts a batch's transfers: that of its hits, and that of the rest.
    fn transfer(&mut self, id: BatchId, requests: Requests, accesses: &[Access], most_depth: u64) {
        let (batch, kind) = (self.batches[id.0].0, Kind::Application(requests));
        let (place, all) = (usize::from(batch.source), accesses.iter().map(|access| access.bytes).sum());
        let hits = if requests.leg == Leg::Copy { 0 } else { self.hits(batch, accesses, all) };
        let hit = if requests.op == Op::Read {
            State::Cached
        } else {
            // A flush goes by a tenant's first lane of writes, which must be the one that fills reservoirs.
            self.lanes.lane(place, kind, State::Sustained, all as f64, &mut self.fluid);
            State::IntoBuffer
        };
        for (state, bytes) in
            [(State::Sustained, all - hits), (hit, hits)].into_iter().filter(|part| part.1 > 0)
        {
            let lane = self.lanes.lane(place, kind, state, bytes as f64, &mut self.fluid);
            let depth = bytes.div_ceil(requests.bytes).min(most_depth) as u32;
            let transfer = Transfer { bytes: bytes as f64, depth, done: Some(Event::Transferred(id)) };
            self.fluid.start(lane, transfer);
            if let Some(event) = self.on_first_request.take() {
                self.fluid.watch(lane, transfer, Event::Job(event));
            }
            self.batches[id.0].1 += 1;
        }
    }

    fn flush(&mut self, id: BatchId) {
        let place = usize::from(self.batches[id.0].0.source);
        let tenant = &self.tenants[place];
        let is_protected = |&drive: &usize| self.machine.drives[drive].params.power_loss_protection;
        let is_volatile = tenant.arch.has_page_cache() || !tenant.client.drives.iter().all(is_protected);
        self.batches[id.0].1 += 1;
        let Some((writes, lane)) = self.lanes.writing(place).filter(|_| is_volatile) else {
            return self.fluid.at(self.now(), Event::Transferred(id));
        };
        match self.fluid.prober().media_lag(tenant.stream, writes) {
            Ok(lag) => self.fluid.flush(lane, Event::Drained(id, lag)),
            Err(error) => self.outcome = Some(Err(error)),
        }
    }
}

impl Runtime for Run<'_> {
    type Kernel = FluidKernel;

    const CUTS_REQUESTS: bool = false;

    fn now(&self) -> Time {
        self.fluid.now()
    }

    fn tell_job_at(&mut self, time: Time, event: JobEvent) {
        self.fluid.at(time, Event::Job(event));
    }

    fn tell_job(&mut self, event: JobEvent) {
        self.tell_job_at(self.now(), event);
    }

    fn open_batch(&mut self, batch: Batch) -> BatchId {
        BatchId(self.batches.insert((batch, 0)))
    }

    fn batch(&self, id: BatchId) -> &Batch {
        &self.batches[id.0].0
    }

    fn order(&mut self, id: BatchId, leg: Leg, requests: impl IntoIterator<Item = Access>) {
        let (Batch { op, source, .. }, accesses) = (self.batches[id.0].0, Vec::from_iter(requests));
        let (scenario, tenant) = (self.machine.scenario, &self.tenants[usize::from(source)]);
        if op == Op::Flush {
            return self.flush(id);
        }
        let (staging, grain) = application::staging(scenario, tenant);
        let grain = match tenant.arch.layers.staging {
            Some(staging) if leg == Leg::Copy => staging.piece.0,
            _ => grain,
        };
        let count: u64 = accesses.iter().map(|access| access.bytes.div_ceil(grain)).sum();
        let Some(size) = accesses.iter().map(|access| access.bytes).sum::<u64>().checked_div(count) else {
            return self.tell_job(JobEvent::Served(id));
        };
        // The last piece of an access may be any size.
        if size < BULK_BYTES && (grain < BULK_BYTES || count == accesses.len() as u64) {
            let mut invalid = too_small("the application", Bytes(size));
            if grain < BULK_BYTES {
                invalid.help += if tenant.arch.is_on_gpu() {
                    " by `workload.block_size`"
                } else {
                    " by `arch.request_size`"
                };
            }
            self.outcome = Some(Err(invalid.into()));
            return;
        }
        let runs = accesses.chunk_by(|a, b| a.end() == b.offset).count() as u64;
        let is_scattered = scenario.workload.draws_addresses(tenant.stream, op) || op == Op::Read && runs > 1;
        // To the nearest power of two, so that batches share their probes.
        let run_length = (count as f64 / runs as f64).log2().round().exp2() as u32;
        let scatter = (is_scattered && u64::from(run_length) * size <= LONGEST_RUN)
            .then_some(Scatter { span: self.extent, run_length });
        let requests = Requests {
            op,
            bytes: size.next_multiple_of(PAGE_BYTES),
            leg,
            asker: Asker::Steps(scatter),
            lanes: self.lanes_for(tenant, count, size).filter(|_| staging == Staging::None),
        };
        self.transfer(id, requests, &accesses, tenant.depth());
    }

    fn order_in_turn(&mut self, id: BatchId, pieces: Pieces, depth: u32) {
        let Batch { op, source, file, .. } = self.batches[id.0].0;
        let (tenant, bytes) = (&self.tenants[usize::from(source)], pieces.request_bytes);
        let singly = |span| Scatter { span, run_length: 1 };
        let asker = match file {
            Some(_) => Asker::Workers,
            None if tenant.is_blocking => Asker::Shards { threads: depth },
            None if !tenant.arch.has_drives() => Asker::Blocks(tenant.params.span.map(|span| singly(span.0))),
            None => Asker::Blocks((op == Op::Read && pieces.parts > 1).then_some(singly(self.extent))),
        };
        let lanes = self.lanes_for(tenant, 1, bytes).filter(|_| matches!(asker, Asker::Shards { .. }));
        match pieces.files.iter().any(|file| file.bytes > 0) {
            true => self.transfer(
                id,
                Requests { op, bytes, leg: Leg::Whole, asker, lanes },
                &pieces.files,
                depth.into(),
            ),
            false => self.tell_job(JobEvent::Served(id)),
        }
    }

    fn reduce_batch(&mut self, _: BatchId, _: f64) {
        unreachable!("a scenario whose drives reduce its reads is refused");
    }

    fn close_batch(&mut self, id: BatchId) {
        let batch = self.batches[id.0].0;
        self.batches.remove(id.0);
        self.moved[usize::from(batch.source)].record(&batch, self.fluid.now());
    }

    fn moved(&mut self, source: u16) -> &mut u64 {
        &mut self.moved[usize::from(source)].through_gpu
    }

    fn send(&mut self, _: usize, bytes: u64, done: JobEvent) {
        match self.fluid.prober().gathering_rate() {
            Ok(rate) => self.tell_job_at(self.now() + Duration::from_secs(bytes as f64 / rate), done),
            Err(error) => self.outcome = Some(Err(error)),
        }
    }

    fn all_reduce(&mut self) {
        self.start_all_reduce();
    }

    fn io_time(&self, _: usize) -> f64 {
        0.0
    }

    fn end_job(&mut self, outcome: Result<(), TraceError>) {
        self.outcome.get_or_insert(outcome.map_err(Into::into));
    }
}
