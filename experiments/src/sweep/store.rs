//! The finished points of any number of sweeps, under `points/`.
//!
//! A point has `ID.toml`, its resolved config, and then `ID.json`, its report, or else `ID.error.json`. Each file takes
//! its name in one step, and two processes that run one point write the same result, so no lock is needed. The
//! first two digits of the id choose one of 256 folders.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use gpuiosim_configs::version::Newer;
use gpuiosim_models::Report;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::folder::{Draft, remove, remove_abandoned};
use crate::{Problem, SaveError};

pub(super) const POINTS: &str = "points";
const FORMAT: u32 = 1;

/// What became of a point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Status {
    Ok,
    /// The combination cannot work.
    Refused,
    Failed,
    Timeout,
    /// Not run yet.
    Missing,
    /// Kept by a later release, in a format that this one must neither read nor replace.
    #[serde(skip)]
    Newer,
}

impl Status {
    pub fn name(self) -> &'static str {
        ["ok", "refused", "failed", "timeout", "missing", "newer"][self as usize]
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

impl Failure {
    pub fn new(status: Status, error: String) -> Self {
        Self { format: FORMAT, status, error, time_limit_s: None }
    }

    pub fn timeout(limit: Duration) -> Self {
        let failure =
            Self::new(Status::Timeout, format!("it did not finish within the time limit of {limit:?}"));
        Self { time_limit_s: Some(limit.as_secs_f64()), ..failure }
    }
}

/// What every format of a point's files has.
#[derive(Deserialize)]
struct Stamp {
    format: f64,
}

#[derive(Debug)]
pub(super) struct Store(PathBuf);

impl Store {
    pub fn new(folder: &Path) -> Self {
        Self(folder.join(POINTS))
    }

    fn path(&self, id: &str, extension: &str) -> PathBuf {
        self.0.join(&id[1..3]).join(format!("{id}.{extension}"))
    }

    /// A file that is damaged counts as absent, so its point is run again.
    fn read<T: DeserializeOwned>(&self, id: &str, extension: &str) -> Option<T> {
        serde_json::from_slice(&fs::read(self.path(id, extension)).ok()?).ok()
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
            Some(stamp) if Newer::of(stamp.format, Report::FORMAT).is_none() => Status::Ok,
            Some(_) => Status::Newer,
            None if self.newer(id).is_some() => Status::Newer,
            None => self.failure(id, time_limit).map_or(Status::Missing, |failure| failure.status),
        }
    }

    /// The refusal of a point's file that is in a newer format.
    pub fn newer(&self, id: &str) -> Option<Problem> {
        [("json", Report::FORMAT), ("error.json", FORMAT)].into_iter().find_map(|(extension, newest)| {
            let newer = Newer::of(self.read::<Stamp>(id, extension)?.format, newest)?;
            Some(Problem::newer(&self.path(id, extension), &newer))
        })
    }

    fn write(&self, id: &str, extension: &str, text: &str) -> Result<(), SaveError> {
        Draft::new(&self.0.join("drafts"), self.path(id, extension))?.with(text.as_bytes())?.publish()
    }

    pub fn keep(&self, id: &str, config: &str, outcome: &Result<String, Failure>) -> Result<(), SaveError> {
        self.write(id, "toml", config)?;
        match outcome {
            Ok(report) => self.write(id, "json", report).and_then(|()| self.forget_failure(id)),
            Err(failure) => self.write(id, "error.json", &format!("{:#}\n", serde_json::json!(failure))),
        }
    }

    pub fn forget_failure(&self, id: &str) -> Result<(), SaveError> {
        remove(&self.path(id, "error.json"))
    }

    pub fn tidy(&self) {
        remove_abandoned(&self.0.join("drafts"));
    }
}
