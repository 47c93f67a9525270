//! What each of a job's requests is, and how many it has in flight.

use super::engine::Engine;
use crate::Error;
use crate::fio::Job;
use crate::import::flow::{MOST_SIZES, range_of_sizes};
use crate::text::excerpt;

pub(super) const READ: usize = 0;
const WRITE: usize = 1;
pub(super) const TRIM: usize = 2;
const LARGEST_BLOCK: u64 = 1 << 32;
const LONGEST_RUN: u32 = 1 << 20;

#[derive(PartialEq)]
pub(super) struct Requests {
    pub engine: Engine,
    pub is_random: bool,
    pub run_length: Option<u32>,
    pub read_share: f64,
    /// The direction of those that are no reads.
    pub other: usize,
    /// The sizes of reads and of the others, each with its weight in percent.
    pub sizes: [Vec<(u64, f64)>; 2],
    /// The most a second of each, for one copy of the job.
    pub rates: [Option<f64>; 2],
    pub copies: u64,
    /// Of all copies together.
    pub depth: u64,
}

impl Requests {
    pub fn of(job: &Job, engine: Engine) -> Result<Self, Error> {
        let ((is_random, read_share, other), (copies, each)) = (pattern(job)?, copies_and_depth(job)?);
        // A direction that the job does not have is like the one that it has.
        let directions =
            [if read_share > 0.0 { READ } else { other }, if read_share < 1.0 { other } else { READ }];
        let sizes = [sizes(job, directions[0])?, sizes(job, directions[1])?];
        let rates = [rate(job, directions[0], &sizes[0])?, rate(job, directions[1], &sizes[1])?];
        let why = engine.why_it_blocks(job, other == TRIM);
        if let Some(why) = why.filter(|_| each > 1) {
            job.remark(format!("`{}` {why}, so its depth is 1 and not its `iodepth`.", excerpt(&job.name)));
        }
        let depth = copies * why.map_or(each, |_| 1);
        Ok(Self {
            engine,
            is_random,
            run_length: run_length(job, is_random),
            read_share,
            other,
            sizes,
            rates,
            copies,
            depth,
        })
    }

    pub fn all_sizes(&self) -> impl Iterator<Item = u64> {
        self.sizes.iter().flatten().map(|&(size, _)| size)
    }

    pub fn smallest(&self) -> u64 {
        self.all_sizes().min().unwrap_or(1)
    }
}

pub(super) fn copies_and_depth(job: &Job) -> Result<(u64, u64), Error> {
    Ok((job.within("numjobs", 1, 65_536)?.unwrap_or(1), job.within("iodepth", 1, 1 << 24)?.unwrap_or(1)))
}

pub(super) fn is_poisson(job: &Job) -> bool {
    job.text("rate_process").is_some_and(|name| name.eq_ignore_ascii_case("poisson"))
}

/// Whether a job is random, the share of it that is reads, and the direction of the rest.
fn pattern(job: &Job) -> Result<(bool, f64, usize), Error> {
    let text = job.text("rw").unwrap_or("read").to_lowercase();
    let name = text.split(':').next().unwrap_or_default();
    let (read_share, other) = match name.strip_prefix("rand").unwrap_or(name) {
        "read" => (1.0, WRITE),
        "write" | "trimwrite" => (0.0, WRITE),
        "trim" => (0.0, TRIM),
        "rw" | "readwrite" => (job.read_share()?, WRITE),
        _ => {
            return Err(job.error(
                "rw",
                "is no pattern",
                "use read, write, trim, rw or trimwrite, or one of them after `rand`",
            ));
        }
    };
    job.accept(&["rwmixread", "rwmixwrite"]);
    let random_percent =
        job.number_for("percentage_random", if read_share > 0.0 { READ } else { other })?.unwrap_or(100);
    let of_others = job.number_for("percentage_random", other)?.unwrap_or(100);
    if name.starts_with("rand")
        && ((1..100).contains(&random_percent) || read_share < 1.0 && of_others != random_percent)
    {
        job.remark("`percentage_random` was rounded to none or all, for reads and writes alike.".to_owned());
    }
    Ok((name.starts_with("rand") && random_percent >= 50, read_share, other))
}

/// The N of `rw=randread:N`. After a sequential pattern it is a gap, and with another sequencer a count of repeats.
fn run_length(job: &Job, is_random: bool) -> Option<u32> {
    let (_, modifier) = job.text("rw")?.split_once(':').filter(|(_, modifier)| !modifier.is_empty())?;
    let goes_on = job.text("rw_sequencer").is_none_or(|how| how.eq_ignore_ascii_case("sequential"));
    let length = modifier
        .trim()
        .parse()
        .ok()
        .filter(|length| is_random && goes_on && (1..=LONGEST_RUN).contains(length));
    if length.is_none() {
        job.remark(format!("The `:{}` of `rw` is not honoured.", excerpt(modifier)));
    }
    length
}

/// The sizes of one direction's requests, each with its weight in percent.
fn sizes(job: &Job, direction: usize) -> Result<Vec<(u64, f64)>, Error> {
    let block = |name, text: &str| match job.number_in(name, text)? {
        size @ 1..=LARGEST_BLOCK => Ok(size),
        _ => Err(job.error(name, "has a size that is out of range", "use 1 byte to 4g")),
    };
    let [split, range, fixed] = ["bssplit", "bsrange", "bs"].map(|name| job.by_direction(name)[direction]);
    if let Some(split) = split {
        let mut parts = Vec::new();
        for part in split.split(':').filter(|part| !part.is_empty()) {
            let (size, percent) = part.split_once('/').unwrap_or((part, ""));
            let percent =
                (!percent.trim().is_empty()).then(|| job.number_in("bssplit", percent)).transpose()?;
            parts.push((block("bssplit", size)?, percent.map(|percent| percent as f64)));
        }
        let (given, blanks) = (
            parts.iter().filter_map(|part| part.1).sum::<f64>(),
            parts.iter().filter(|part| part.1.is_none()).count(),
        );
        if given > 100.0 || !(1..=MOST_SIZES).contains(&(parts.len() as u64)) {
            return Err(job.error(
                "bssplit",
                "adds up to over 100 %, or has no size or over 64",
                "write sizes and percentages, such as 4k/80:64k/20",
            ));
        }
        let mut sizes: Vec<_> = parts
            .iter()
            .map(|&(size, percent)| (size, percent.unwrap_or((100.0 - given) / blanks.max(1) as f64)))
            .collect();
        // fio gives what is left to the size with the largest share.
        if let Some(largest) = sizes.iter_mut().max_by(|a, b| a.1.total_cmp(&b.1)).filter(|_| blanks == 0) {
            largest.1 += 100.0 - given;
        }
        // It rounds each size down to a multiple of the smallest.
        let smallest = parts.iter().map(|part| part.0).min().unwrap_or(1);
        let step = if job.flag("bs_unaligned")? { 1 } else { smallest };
        let mut rounded: Vec<(u64, f64)> = Vec::new();
        for (size, weight) in sizes.into_iter().filter(|&(_, weight)| weight > 0.0) {
            match rounded.iter_mut().find(|known| known.0 == size / step * step) {
                Some(known) => known.1 += weight,
                None => rounded.push((size / step * step, weight)),
            }
        }
        return Ok(rounded);
    }
    let Some(range) = range else {
        return Ok(vec![(fixed.map_or(Ok(4096), |text| block("bs", text))?, 100.0)]);
    };
    let (low, high) = range.split_once(['-', ':']).unwrap_or((range, range));
    let (low, high) = (block("bsrange", low)?, block("bsrange", high)?);
    let step = if job.flag("bs_unaligned")? { 1 } else { low.min(high) };
    Ok(range_of_sizes(low.min(high), low.max(high), step))
}

/// One direction's limit in requests a second.
fn rate(job: &Job, direction: usize, sizes: &[(u64, f64)]) -> Result<Option<f64>, Error> {
    let limit = |name| -> Result<_, Error> {
        Ok(job.number_for(name, direction)?.filter(|&limit| limit > 0).map(|limit| limit as f64))
    };
    // fio turns `rate_iops` into bytes a second by the smallest size, and for Poisson arrivals turns it back so.
    let smallest = sizes.iter().map(|&(size, _)| size).min().unwrap_or(1) as f64;
    let mean: f64 = sizes.iter().map(|&(size, percent)| size as f64 * percent / 100.0).sum();
    let (iops, is_by_count) = (limit("rate_iops")?, is_poisson(job) || sizes.len() == 1);
    if iops.is_some() && !is_by_count && job.has("bssplit") {
        job.remark(
            "With `bssplit`, `rate_iops` limits bytes as if each request had the smallest size, here as in fio before 3.42."
                .to_owned(),
        );
    }
    let bytes = limit("rate")?.or(iops.map(|iops| iops * smallest));
    Ok(bytes.map(|bytes| bytes / if is_by_count { smallest } else { mean }))
}
