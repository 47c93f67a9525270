//! What a running application may ask of the machine. Each fidelity provides it, so that applications know none.

use gpuiosim_sim_core::{Readings, Time};

use super::job::{JobEvent, Load, RankSpec, Staging};
use super::{Access, Batch, JobStats, Pieces, PromptRecord, TraceError};
use crate::base::{BatchId, Leg, Note, Op};

pub(crate) trait Runtime: Sized {
    type Kernel: RunningKernel<Self>;

    /// Whether it is given requests of the size that are made. Otherwise it is given whole runs of them.
    const CUTS_REQUESTS: bool;

    fn now(&self) -> Time;

    /// Has the job told of `event` at `time`, or before anything else happens.
    fn tell_job_at(&mut self, time: Time, event: JobEvent);
    fn tell_job(&mut self, event: JobEvent);

    fn open_batch(&mut self, batch: Batch) -> BatchId;
    fn batch(&self, id: BatchId) -> &Batch;

    /// Has a batch's requests made. The job is told when the last has ended.
    fn order(&mut self, id: BatchId, leg: Leg, requests: impl IntoIterator<Item = Access>);

    /// The same for files, of whose requests so many are in flight at once.
    fn order_in_turn(&mut self, id: BatchId, pieces: Pieces, depth: u32);

    /// Leaves it to the drives to reduce a batch that has just been ordered, so that only `result` of it moves.
    fn reduce_batch(&mut self, id: BatchId, result: f64);

    /// Hands a batch's accesses to the application.
    fn close_batch(&mut self, id: BatchId);

    /// The bytes that a source has moved into and out of GPU memory.
    fn moved(&mut self, source: u16) -> &mut u64;

    /// Whether a batch's bytes count as `moved` at once. The GPU's own threads count theirs as they go, where they are simulated.
    fn counts_when_ordered(staging: Staging) -> bool {
        matches!(staging, Staging::Cpu { .. }) || !Self::CUTS_REQUESTS
    }

    /// Sends bytes from a GPU to the one that gathers for it, and then tells the job of `done`.
    fn send(&mut self, gpu: usize, bytes: u64, done: JobEvent);

    /// Runs one all-reduce, and tells the job when it has ended.
    fn all_reduce(&mut self);

    /// These three concern a GPU's cache of lines, which a fidelity may lack.
    fn dirty_lines(&self, _cache: usize) -> usize {
        0
    }

    /// Tells it that these reads are to come.
    fn expect_reads(&mut self, _cache: usize, _reads: &[Access]) {}

    /// Tells it that the first so many bytes are to be read from host memory.
    fn pin_in_host(&mut self, _cache: usize, _bytes: u64) {}

    /// The seconds of a GPU's issue slots that I/O code has taken.
    fn io_time(&self, gpu: usize) -> f64;

    /// Ends the run, because the job has ended or cannot go on.
    fn end_job(&mut self, outcome: Result<(), TraceError>);
}

pub(crate) trait RunningKernel<R>: Send {
    /// Takes the reads and writes that the load leaves to the kernel, and starts it.
    fn launch(spec: &RankSpec, load: &mut Load, runtime: &mut R) -> Self;

    /// One of its own batches has ended.
    fn served(&mut self, op: Op, tag: u32, runtime: &mut R);

    /// Compute on this SM may have ended.
    fn computed(&mut self, sm: u32, runtime: &mut R);

    /// Once it has ended: the seconds that it would have taken with its data at hand and no I/O beside it.
    fn ended(&self) -> Option<f64>;
}

/// An application as it runs.
pub(crate) trait Running<R>: Send {
    fn start(&mut self, time: Time, runtime: &mut R);

    fn handle(&mut self, event: JobEvent, runtime: &mut R);

    /// The end of its data in the striped space.
    fn extent(&self) -> u64;

    /// What its ranks wait for, if that is each other.
    fn waiting(&self) -> Option<String> {
        None
    }

    /// How much of it is done, if it knows that better than its bytes show.
    fn share_done(&self) -> Option<f64> {
        None
    }
    /// Has it keep a record of each prompt that it serves, and gives those.
    fn keep_prompts(&mut self) {}
    fn prompts(&self) -> &[PromptRecord] {
        &[]
    }
    fn notes(&self) -> Vec<Note> {
        Vec::new()
    }
    fn read_meters(&self, name_of_gpu: &dyn Fn(usize) -> String, readings: &mut Readings);

    /// The figures that only the job knows. Times are means over the ranks.
    fn stats(&self, runtime: &mut R) -> JobStats;
}
