//! The event loop of the `flow` fidelity, and its synthetic streams: one long transfer for each tenant.

use gpuiosim_sim_core::{Duration, Slab, Time};

use super::classes::{Kind, State};
use super::exchanges::AllReduces;
use super::lanes::Lanes;
use super::model::ScaleModel;
use super::probes::Probes;
use super::report::Moved;
use super::rounds::{self, Corrections};
use crate::base::BatchId;
use crate::flow::{Carried, Fluid, Transfer};
use crate::stack::plan::CacheStart;
use crate::system::machine::Machine;
use crate::system::progress::application_bytes;
use crate::system::tenants::{Tenant, apportion};
use crate::system::{Observer, Report, SimError, serving};
use crate::workload::job::JobEvent;
use crate::workload::training::TrainingEvent;
use crate::workload::{Batch, MAIN_STREAM, Running, Traces};

/// The window of a run that asks only for a steady rate.
const STEADY_WINDOW: Duration = Duration::from_us(1_000_000);
/// More bytes than any stream moves in the longest run.
const ENDLESS: f64 = 1e24;
/// To solve for a lane takes about as long as so many events of a probe.
const LANE_EVENTS: f64 = 3.0;
/// Events between calls on the observer.
const STRIDE: u64 = 4096;

#[derive(Clone, Copy, Debug)]
pub(super) enum Event {
    Job(JobEvent),
    /// One of a batch's transfers has ended.
    Transferred(BatchId),
    /// A flush has emptied its buffer, whose last bytes reach the media so much later.
    Drained(BatchId, Duration),
    /// A tenant of a synthetic stream starts, or has run out of requests or of time.
    Starts(usize),
    Ends(usize),
    /// A node has sent its part of an all-reduce.
    NodeReduced,
    WindowOpens,
    WindowCloses,
}

pub(super) struct Run<'a> {
    pub machine: &'a Machine<'a>,
    pub tenants: &'a [Tenant<'a>],
    pub fluid: Fluid<Probes<'a>, Event>,
    pub lanes: Lanes<'a>,
    /// Each with its transfers that have not ended.
    pub batches: Slab<(Batch, usize)>,
    /// What the job hears when the first request of the next transfer to start has ended.
    pub on_first_request: Option<JobEvent>,
    pub moved: Vec<Moved>,
    pub all_reduces: Option<AllReduces>,
    /// The end of the application's data.
    pub extent: u64,
    pub opened: (Time, Carried),
    pub outcome: Option<Result<(), SimError>>,
    /// Tenants that must still run out before a counted run ends.
    unfinished: usize,
}

pub(in crate::system) fn simulate(
    machine: &Machine,
    tenants: &[Tenant],
    traces: &dyn Traces,
    observer: &mut dyn Observer,
) -> Result<Report, SimError> {
    let model = ScaleModel::of(machine)?;
    let mut job = machine.job(tenants, traces)?;
    let extent = job.as_ref().map_or(0, |job| job.extent());
    let (corrections, events) = rounds::corrections(machine, tenants, &model, extent, observer)?;
    let mut run = Run::new(machine, tenants, &model, extent, corrections)?;
    let job_bytes =
        job.as_ref().map(|_| application_bytes(machine.scenario, tenants, 0.0).0).filter(|&all| all > 0.0);
    job.iter_mut().filter(|_| observer.wants_prompts()).for_each(|job| job.keep_prompts());
    run.go(job.as_deref_mut(), job_bytes, observer)?;
    run.fluid.prober().events += events;
    job.iter().for_each(|job| observer.prompts(job.prompts()));
    Ok(run.report(job.as_deref()))
}

impl<'a> Run<'a> {
    pub fn new(
        machine: &'a Machine<'a>,
        tenants: &'a [Tenant<'a>],
        model: &'a ScaleModel,
        extent: u64,
        corrections: Corrections,
    ) -> Result<Self, SimError> {
        Ok(Self {
            machine,
            tenants,
            fluid: Fluid::new(Probes::new(machine, tenants, model)?),
            lanes: Lanes::new(machine, tenants, corrections),
            batches: Slab::default(),
            on_first_request: None,
            moved: vec![Moved::default(); tenants.len()],
            all_reduces: None,
            extent,
            opened: Default::default(),
            outcome: None,
            unfinished: 0,
        })
    }

    /// Runs to the end. Progress is by the job's own count, or else by `job_bytes`.
    pub fn go(
        &mut self,
        mut job: Option<&mut (dyn Running<Self> + 'a)>,
        job_bytes: Option<f64>,
        observer: &mut dyn Observer,
    ) -> Result<(), SimError> {
        self.warm_page_caches();
        self.start_streams();
        job.iter_mut().for_each(|job| job.start(Time::ZERO + self.machine.scenario.arch.startup, self));
        for count in 0u64.. {
            if self.outcome.is_some() {
                break;
            }
            if count.is_multiple_of(STRIDE) {
                let moved = || job_bytes.map(|all| self.fluid.ledger.total().bytes / all);
                let share = job.as_ref().and_then(|job| job.share_done()).or_else(moved);
                share.into_iter().for_each(|share| observer.progress(self.share_of_effort(share.min(1.0))));
                if observer.wants_to_stop() {
                    return Err(SimError::Stopped);
                }
            }
            let Some(event) = self.fluid.next()? else {
                let why = job.and_then(|job| job.waiting());
                return Err(SimError::Stuck(
                    why.unwrap_or("its transfers would take over three months".to_owned()),
                ));
            };
            if let Some((event, job)) = self.handle(event).zip(job.as_mut()) {
                job.handle(event, self);
            }
        }
        self.outcome.take().unwrap_or(Ok(()))
    }

    /// Once this share of the job is done. Probes come early and do not grow with the job, so only the rest is scaled up.
    fn share_of_effort(&mut self, moved: f64) -> f64 {
        let (probing, flowing) = (self.fluid.prober().events as f64, LANE_EVENTS * self.fluid.work as f64);
        if moved > 0.0 { (probing + flowing) / (probing + flowing / moved) } else { 0.0 }
    }

    /// Under a warm start they have a model's weights, if those fit.
    fn warm_page_caches(&mut self) {
        let scenario = self.machine.scenario;
        let served =
            scenario.workload.serving.iter().filter(|_| scenario.arch.cache_start == Some(CacheStart::Warm));
        for (source, weights) in
            served.flat_map(|params| serving::weights(self.machine, self.tenants, params))
        {
            self.lanes.page_cache(source).map(|cache| cache.objects.touch(weights.offset, weights.bytes));
        }
    }

    fn start_streams(&mut self) {
        let main = &self.machine.scenario.workload;
        // Without a warm-up of its own, a timed run starts as long use would leave it.
        let opens = Time::ZERO + main.warmup.unwrap_or(self.machine.scenario.arch.startup);
        if main.is_timed() {
            self.fluid.at(opens, Event::WindowOpens);
            self.fluid.at(opens + main.duration.unwrap_or(STEADY_WINDOW), Event::WindowCloses);
        }
        for (place, tenant) in
            self.tenants.iter().enumerate().filter(|(_, tenant)| !tenant.serves_application)
        {
            let params = tenant.params;
            self.fluid.at(Time::ZERO + tenant.arch.startup, Event::Starts(place));
            if let Some(duration) = params.duration.filter(|_| tenant.stream != MAIN_STREAM) {
                self.fluid.at(Time::ZERO + duration + params.warmup.unwrap_or_default(), Event::Ends(place));
            }
            self.unfinished += usize::from(self.is_awaited(tenant));
        }
    }

    fn is_awaited(&self, tenant: &Tenant) -> bool {
        let main = &self.machine.scenario.workload;
        !main.is_timed() && !main.is_application() && tenant.params.has_an_end()
    }

    fn start_stream(&mut self, place: usize) {
        let (tenant, params) = (&self.tenants[place], self.tenants[place].params);
        let requests = params.requests.map(|requests| apportion(requests, &tenant.shares, tenant.place));
        if requests == Some(0) {
            return self.end_stream(place);
        }
        let bytes = requests.map_or(ENDLESS, |requests| requests as f64 * params.bytes_per_request());
        // How much a timed run moves is not known, and only one with a warm-up of its own can feel a buffer.
        let expected = requests.map_or(0.0, |_| bytes);
        let lane = self.lanes.lane(place, Kind::Pattern, State::Sustained, expected, &mut self.fluid);
        let depth = tenant.depth().min(requests.unwrap_or(u64::MAX)) as u32;
        self.fluid.start(lane, Transfer { bytes, depth, done: Some(Event::Ends(place)) });
    }

    fn end_stream(&mut self, place: usize) {
        if self.moved[place].ended.is_some() {
            return;
        }
        self.moved[place].ended = Some(self.fluid.now());
        self.lanes.of(place).for_each(|(_, lane)| self.fluid.stop(lane));
        if self.is_awaited(&self.tenants[place]) {
            self.unfinished -= 1;
            self.outcome = (self.unfinished == 0).then_some(Ok(()));
        }
    }

    /// Gives what the job must hear of.
    fn handle(&mut self, event: Event) -> Option<JobEvent> {
        match event {
            Event::Job(event) => return Some(event),
            Event::Transferred(batch) => {
                let left = &mut self.batches[batch.0].1;
                *left -= 1;
                return (*left == 0).then_some(JobEvent::Served(batch));
            }
            Event::Drained(batch, lag) => self.fluid.at(self.fluid.now() + lag, Event::Transferred(batch)),
            Event::NodeReduced => {
                let has_ended = self.all_reduces.as_mut().is_some_and(|all| all.end_part(self.fluid.now()));
                return has_ended.then_some(TrainingEvent::Reduced.into());
            }
            Event::Starts(place) => self.start_stream(place),
            Event::Ends(place) => self.end_stream(place),
            Event::WindowOpens => {
                self.opened = (self.fluid.now(), self.fluid.ledger.total());
                (0..self.tenants.len())
                    .for_each(|place| self.moved[place].at_opening = self.moved_in_lanes(place));
            }
            Event::WindowCloses => self.outcome = Some(Ok(())),
        }
        None
    }

    /// A tenant's bytes, and the seconds that its requests have been in flight.
    pub fn moved_in_lanes(&self, place: usize) -> (f64, f64) {
        let each = self.lanes.of(place).map(|(_, lane)| self.fluid.moved(lane));
        each.fold((0.0, 0.0), |sum, own| (sum.0 + own.0, sum.1 + own.1))
    }
}
