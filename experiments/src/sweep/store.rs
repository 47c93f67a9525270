//! The finished points of any number of sweeps, under `points/`.
//!
//! A point has `ID.toml`, its resolved config, and then `ID.json`, its report, or else `ID.error.json`. Each file takes
//! its name in one step, and two processes that run one point write the same result, so no lock is needed. The
//! first two digits of the id choose one of 256 folders.

use std::fs;
use std::hash::BuildHasher;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use gpuiosim_configs::Error;
use gpuiosim_configs::version::Newer;
use gpuiosim_models::Report;
use rustc_hash::FxBuildHasher;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::identity::{self, is_id};
use crate::folder::{Draft, clear, entries, remove};
use crate::layout::{DRAFTS, POINTS};
use crate::workers::Stop;

const FORMAT: u32 = 1;
/// Linux writes a file to the disk within about 35 s. After that, a power cut no longer damages it.
const SETTLING: Duration = Duration::from_secs(60);

/// What became of a point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    Ok,
    /// The combination cannot work.
    Refused,
    Failed,
    Timeout,
    /// Not run yet.
    Missing,
    /// Left out by a search, whose answer it cannot be.
    #[serde(skip)]
    Pruned,
    /// Kept by a later release, in a format that this one must neither read nor replace.
    #[serde(skip)]
    Newer,
}

impl Status {
    pub fn name(self) -> &'static str {
        ["ok", "refused", "failed", "timeout", "missing", "pruned", "newer"][self as usize]
    }
}

/// Why a point that was run has no report.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Failure {
    format: u32,
    pub status: Status,
    pub error: String,
    /// The limit that it ran into.
    time_limit_s: Option<f64>,
}

impl From<Stop> for Failure {
    fn from(stop: Stop) -> Self {
        let (status, time_limit_s) = match &stop {
            Stop::OutOfTime(limit) => (Status::Timeout, Some(limit.as_secs_f64())),
            Stop::Error(problem) if problem.is_refusal() => (Status::Refused, None),
            Stop::Error(_) => (Status::Failed, None),
        };
        Self { format: FORMAT, status, error: Error::from(stop).one_line(), time_limit_s }
    }
}

/// What every format of the store's files has.
#[derive(Deserialize)]
pub(super) struct Stamp {
    pub format: f64,
}

/// A name to reserve in a sweep's folder, so that the store is known to be writable.
pub(super) fn reserved_name() -> String {
    format!("{POINTS}/{DRAFTS}/-")
}

#[derive(Debug)]
pub(super) struct Store(PathBuf);

impl Store {
    pub fn new(folder: &Path) -> Self {
        Self(folder.join(POINTS))
    }

    pub fn folder(&self) -> &Path {
        &self.0
    }

    /// The ids of the `wanted` points, the earliest first.
    pub fn ids(&self, wanted: impl Fn(&str) -> bool) -> Vec<String> {
        let names = entries(&self.0).flat_map(|folder| entries(&self.0.join(folder)));
        let ids = names.filter_map(|name| Some(name.strip_suffix(".toml")?.to_owned()));
        let mut ids: Vec<_> = ids.filter(|id| is_id(id) && wanted(id)).collect();
        let time = |id: &str| self.path(id, "toml").metadata().and_then(|file| file.modified()).ok();
        ids.sort_by_cached_key(|id| (time(id), id.clone()));
        ids
    }

    /// A point's resolved config.
    pub fn config(&self, id: &str) -> Option<String> {
        fs::read_to_string(self.path(id, "toml")).ok()
    }

    fn path(&self, id: &str, extension: &str) -> PathBuf {
        self.0.join([&id[1..3], "/", id, ".", extension].concat())
    }

    /// The size and time of the file that holds a point's outcome.
    pub fn stamp(&self, id: &str) -> Option<identity::Stamp> {
        ["json", "error.json"].into_iter().find_map(|extension| identity::stamp(&self.path(id, extension)))
    }

    /// A hash of the sizes and times of a point's report and config, once they have settled. While it stays the same, files
    /// that were whole are taken to be so still.
    pub fn seal(&self, id: &str) -> Option<u64> {
        let settled = |extension| {
            let stamp = identity::stamp(&self.path(id, extension))?;
            (stamp.1?.elapsed().ok()? >= SETTLING).then_some(stamp)
        };
        Some(FxBuildHasher.hash_one([settled("json")?, settled("toml")?]))
    }

    /// A file that is damaged counts as absent, so its point is run again.
    fn read<T: DeserializeOwned>(&self, id: &str, extension: &str) -> Option<T> {
        serde_json::from_slice(&fs::read(self.path(id, extension)).ok()?).ok()
    }

    /// A power cut may leave a file empty, or full of zeros.
    fn has_blank_config(&self, id: &str) -> bool {
        let (mut first, file) = ([0], fs::File::open(self.path(id, "toml")));
        file.and_then(|mut file| file.read(&mut first)).is_ok() && first == [0]
    }

    pub fn report<T: DeserializeOwned>(&self, id: &str) -> Option<T> {
        self.read(id, "json")
    }

    /// A point's failure, unless it was a timeout and it may now take longer.
    pub fn failure(&self, id: &str, time_limit: Option<Duration>) -> Option<Failure> {
        let allowed = time_limit.map_or(f64::INFINITY, |limit| limit.as_secs_f64());
        self.read(id, "error.json")
            .filter(|failure: &Failure| failure.time_limit_s.is_none_or(|had| allowed <= had))
    }

    pub fn status(&self, id: &str, time_limit: Option<Duration>) -> Status {
        match self.report::<Stamp>(id) {
            Some(stamp) if Newer::of(stamp.format, Report::FORMAT).is_some() => Status::Newer,
            Some(_) if self.has_blank_config(id) => Status::Missing,
            Some(_) => Status::Ok,
            None if self.newer(id).is_some() => Status::Newer,
            None => self.failure(id, time_limit).map_or(Status::Missing, |failure| failure.status),
        }
    }

    /// The refusal of a point's file that is in a newer format.
    pub fn newer(&self, id: &str) -> Option<Error> {
        [("json", Report::FORMAT), ("error.json", FORMAT)].into_iter().find_map(|(extension, newest)| {
            let newer = Newer::of(self.read::<Stamp>(id, extension)?.format, newest)?;
            Some(newer.refusal_of(&self.path(id, extension)))
        })
    }

    fn draft(&self, path: PathBuf, text: &str) -> Result<Draft, Error> {
        Draft::new(&self.0.join(DRAFTS), path)?.with(text.as_bytes())
    }

    pub fn write(&self, path: PathBuf, text: &str) -> Result<(), Error> {
        self.draft(path, text)?.publish()
    }

    pub fn keep(&self, id: &str, config: &str, outcome: &Result<String, Failure>) -> Result<(), Error> {
        // Waiting for the disk would cost more than a small point. One that a power cut damages is run again.
        let write = |extension, text: &str| self.draft(self.path(id, extension), text)?.name();
        write("toml", config)?;
        match outcome {
            Ok(report) => write("json", report).and_then(|()| self.forget_failure(id)),
            Err(failure) => write("error.json", &format!("{:#}\n", serde_json::json!(failure))),
        }
    }

    pub fn forget_failure(&self, id: &str) -> Result<(), Error> {
        remove(&self.path(id, "error.json"))
    }

    pub fn tidy(&self) {
        clear(&self.0.join(DRAFTS));
    }
}
