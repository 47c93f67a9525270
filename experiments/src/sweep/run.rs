//! Finds which points are done, and runs the others on all cores.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use gpuiosim_configs::{Config, Error, Resolved, vary};
use gpuiosim_plots::Width;
use gpuiosim_validation::Progress;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::identity::{self, Identifier};
use super::memo::Known;
use super::store::{Failure, Status, Store};
use super::{Request, Space};
use crate::digest::digest;
use crate::workers::{Job, Outcome, Stop, simulate};
use crate::{Workers, build_name, report_json};

/// A sweep, and the folder that keeps its points.
#[derive(Debug)]
pub struct Sweep {
    pub(super) space: Space,
    pub(super) path: PathBuf,
    pub(super) store: Store,
    pub(super) identifier: Identifier,
    /// With a width, each plot is also saved as a PDF.
    pub pdf: Option<Width>,
    /// Whether `results.csv` is also saved as Parquet.
    pub has_parquet: bool,
    pub(super) definition: Definition,
}

/// What another process needs to have the same sweep.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Definition {
    config: OsString,
    request: Request,
    /// The hash of this program's file.
    program: String,
}

/// One of several parts of a sweep, which are about equal in size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    pub(super) index: usize,
    pub(super) count: usize,
}

/// A point, as it was last seen.
#[derive(Clone, Debug)]
pub(super) struct Point {
    pub number: usize,
    pub id: String,
    pub status: Status,
    /// The data route that it asks for, or why it cannot be simulated.
    pub route: Result<String, String>,
    /// The hash of what was asked for, by which a later build finds it.
    pub request: Option<String>,
    /// The build that ran it, unless that is this one.
    pub other_build: Option<String>,
    /// A hash of the paths, sizes and times of its files.
    files: String,
    /// The store's seal, if it had one when the point was found whole.
    seal: Option<u64>,
}

impl Point {
    pub fn known(&self) -> Option<Known> {
        let (route, request) = (self.route.clone().ok()?, self.request.clone()?);
        let known = Known { id: self.id.clone(), route, request, files: self.files.clone(), seal: self.seal };
        self.other_build.is_none().then_some(known)
    }
}

/// The points of a sweep or of a shard, in their order.
#[derive(Debug)]
pub struct Survey(pub(super) Vec<Point>);

/// How many points have each status.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Counts {
    /// All.
    pub points: usize,
    /// With a report.
    pub ok: usize,
    /// Combinations that cannot work.
    pub refused: usize,
    /// Simulations that ended in an error.
    pub failed: usize,
    /// Simulations that ran into the time limit.
    pub timeout: usize,
    /// Not run yet.
    pub missing: usize,
}

impl Shard {
    /// The whole sweep.
    pub const ALL: Self = Self { index: 0, count: 1 };

    /// The shard, out of `count`, that has a point. Each round starts one further on, so that no shard gets only the
    /// slow value of the last axis.
    pub(super) fn of(point: usize, count: usize) -> usize {
        (point + point / count) % count
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    /// Shard N is shard 0, so schedulers that count from 0 and from 1 both cover every point.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once('/').map(|(index, count)| (index.trim().parse::<usize>(), count.trim().parse()))
        {
            Some((Ok(index), Ok(count @ 1..))) if index <= count => Ok(Self { index: index % count, count }),
            _ => Err("write I/N, such as 3/8, with I from 1 to N, or from 0 to N-1"),
        }
    }
}

impl Survey {
    /// How many points have each status.
    pub fn counts(&self) -> Counts {
        let [ok, refused, failed, timeout, missing] =
            [Status::Ok, Status::Refused, Status::Failed, Status::Timeout, Status::Missing]
                .map(|status| self.0.iter().filter(|point| point.status == status).count());
        Counts { points: self.0.len(), ok, refused, failed, timeout, missing }
    }

    /// Why the first combination that cannot work was refused.
    pub fn first_refusal(&self) -> Option<&str> {
        self.0.iter().find_map(|point| point.route.as_ref().err()).map(String::as_str)
    }

    pub(super) fn missing(&self) -> impl Iterator<Item = &Point> {
        self.0.iter().filter(|point| point.status == Status::Missing)
    }
}

impl std::fmt::Display for Counts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} point{}: {} done", self.points, if self.points == 1 { "" } else { "s" }, self.ok)?;
        let others = [
            (self.refused, "refused"),
            (self.failed, "failed"),
            (self.timeout, "out of time"),
            (self.missing, "to run"),
        ];
        others
            .into_iter()
            .filter(|(count, _)| *count > 0)
            .try_for_each(|(count, word)| write!(f, ", {count} {word}"))
    }
}

impl Sweep {
    /// Refuses whatever is malformed, and writes nothing yet. Without a folder, every point is missing.
    pub fn new(config: &Path, request: Request, path: Option<&Path>) -> Result<Self, Error> {
        let program = build_name::digest()?.to_owned();
        Self::of(Definition { config: config.into(), request, program }, path)
    }

    fn of(definition: Definition, path: Option<&Path>) -> Result<Self, Error> {
        let space = Space::new(Config::load(&definition.config)?, &definition.request)?;
        let (path, identifier) =
            (path.unwrap_or(Path::new("/dev/null")), Identifier::new(definition.program.clone()));
        Ok(Self {
            space,
            path: path.to_owned(),
            store: Store::new(path),
            identifier,
            pdf: None,
            has_parquet: false,
            definition,
        })
    }

    /// The sweep in a worker. None if its config cannot be read again, as a pipe cannot.
    pub(crate) fn rebuilt(definition: Definition) -> Option<Self> {
        let is_pipe =
            Path::new(&definition.config).metadata().is_ok_and(|file| !file.is_file() && !file.is_dir());
        (!is_pipe).then(|| Self::of(definition, None).ok())?
    }

    pub(super) fn workers(&self) -> Workers {
        Workers::for_sweep(serde_json::json!(self.definition))
    }

    /// The name of this build.
    pub(super) fn build(&self) -> String {
        build_name::name(&self.definition.program)
    }

    pub(crate) fn resolve(&self, number: usize) -> Result<(Resolved, String), String> {
        let resolved = self
            .space
            .config(number)
            .and_then(|config| config.resolve())
            .map_err(|error| error.one_line())?;
        let id = self
            .identifier
            .identify(&resolved)
            .map_err(|cause| format!("cannot read an input file: {cause}"))?;
        Ok((resolved, id))
    }

    pub(super) fn point(&self, number: usize) -> Point {
        match self.resolve(number) {
            Ok((resolved, id)) => {
                let route = vary::typed_values(&resolved).find(|(key, _)| *key == "arch.route");
                let route = Ok(route.map(|(_, route)| vary::spelling(route)).unwrap_or_default());
                let files = digest(
                    resolved.files().iter().map(|path| format!("{path:?} {:?}", identity::stamp(path))),
                );
                let (status, request) =
                    (self.store.status(&id, self.space.time_limit), self.request(number, &resolved));
                Point { number, id, status, route, request, other_build: None, files, seal: None }
            }
            Err(error) => {
                let id = identity::id(
                    self.space
                        .values(number)
                        .flat_map(|(key, text)| [&key.name, text])
                        .chain([error.as_str()]),
                );
                Point {
                    number,
                    id,
                    status: Status::Refused,
                    route: Err(error),
                    request: None,
                    other_build: None,
                    files: String::new(),
                    seal: None,
                }
            }
        }
    }

    fn request(&self, number: usize, resolved: &Resolved) -> Option<String> {
        let Definition { config, request, .. } = &self.definition;
        let is_file = resolved.files().iter().any(|file| file == config);
        let set = request.set.iter().filter_map(|set| set.split_once('='));
        let varied = self.space.values(number).map(|(key, text)| (key.name.as_str(), text));
        self.identifier.request(if is_file { "" } else { config.to_str()? }, set.chain(varied), resolved)
    }

    /// Looks each point of a shard up in the store.
    pub fn survey(&self, shard: Shard, progress: Progress) -> Survey {
        self.look_up(&self.numbers(shard), progress)
    }

    /// Refuses a survey that found a point in a newer format.
    pub fn refuse_newer(&self, survey: &Survey) -> Result<(), Error> {
        let mut newer = survey.0.iter().filter(|point| point.status == Status::Newer);
        newer.find_map(|point| self.store.newer(&point.id)).map_or(Ok(()), Err)
    }

    pub(super) fn numbers(&self, shard: Shard) -> Vec<usize> {
        (0..self.space.points()).filter(|&number| Shard::of(number, shard.count) == shard.index).collect()
    }

    pub(super) fn look_up(&self, numbers: &[usize], progress: Progress) -> Survey {
        let done = AtomicUsize::new(0);
        let known = self.known_points(numbers).unwrap_or_else(|| vec![None; numbers.len()]);
        let look = |(&number, known): (&usize, Option<Known>)| {
            let point = match known {
                Some(Known { id, route, request, files, seal }) => {
                    let seal = seal.filter(|&seal| self.store.seal(&id) == Some(seal));
                    let status =
                        seal.map_or_else(|| self.store.status(&id, self.space.time_limit), |_| Status::Ok);
                    Point {
                        number,
                        id,
                        status,
                        route: Ok(route),
                        request: Some(request),
                        other_build: None,
                        files,
                        seal,
                    }
                }
                None => self.point(number),
            };
            progress(done.fetch_add(1, Ordering::Relaxed) + 1, numbers.len());
            point
        };
        Survey(numbers.par_iter().zip(known).map(look).collect())
    }

    /// The whole sweep, if no point is missing. It gives up early, so every shard can afford to ask.
    pub fn survey_if_complete(&self) -> Option<Survey> {
        let finished = |number| Some(self.point(number)).filter(|point| point.status != Status::Missing);
        // From the end, where each shard has the points that it runs last.
        let mut points: Vec<_> =
            (0..self.space.points()).into_par_iter().rev().map(finished).collect::<Option<_>>()?;
        points.reverse();
        Some(Survey(points))
    }

    /// Looks again at the points that were missing.
    pub fn refresh(&self, survey: &mut Survey) {
        let missing = survey.0.par_iter_mut().filter(|point| point.status == Status::Missing);
        missing.for_each(|point| point.status = self.store.status(&point.id, self.space.time_limit));
    }

    /// Makes the points that were run and gave no report missing again.
    pub fn forget_failures(&self, survey: &mut Survey) -> Result<(), Error> {
        for point in survey.0.iter_mut().filter(|point| point.status != Status::Ok && point.route.is_ok()) {
            self.store.forget_failure(&point.id)?;
            point.status = Status::Missing;
        }
        Ok(())
    }

    /// Runs the missing points, and keeps each as soon as it ends. It stops if one cannot be kept.
    pub fn run(&self, survey: &mut Survey, progress: Progress) -> Result<(), Error> {
        let (all, done) = (survey.missing().count(), AtomicUsize::new(0));
        progress(0, all);
        let workers = self.prepare(survey)?;
        // One at a time and in order, so that no core is left with a long run of slow points.
        survey.0.iter_mut().filter(|point| point.status == Status::Missing).par_bridge().try_for_each(
            |point| {
                point.status = self.run_point(&workers, point)?;
                progress(done.fetch_add(1, Ordering::Relaxed) + 1, all);
                Ok::<_, Error>(())
            },
        )?;
        self.seal(survey)
    }

    /// Spares the next command the reading of the points that have settled since the last.
    fn seal(&self, survey: &mut Survey) -> Result<(), Error> {
        let unsealed =
            survey.0.par_iter_mut().filter(|point| point.status == Status::Ok && point.seal.is_none());
        let sealed =
            unsealed.filter_map(|point| self.store.seal(&point.id).map(|seal| point.seal = Some(seal)));
        if sealed.count() == 0 { Ok(()) } else { self.remember_points(survey).map_err(not_kept) }
    }

    /// Readies the store for a survey's points, and gives the workers to run them.
    pub(super) fn prepare(&self, survey: &Survey) -> Result<Workers, Error> {
        self.store.tidy();
        self.record_build(survey).and_then(|()| self.remember_points(survey)).map_err(not_kept)?;
        Ok(self.workers())
    }

    pub(super) fn run_point(&self, workers: &Workers, point: &Point) -> Result<Status, Error> {
        // Another process may have run it meanwhile.
        let status = self.store.status(&point.id, self.space.time_limit);
        if status != Status::Missing {
            return Ok(status);
        }
        let (config, outcome) = self.simulate(workers, point, self.space.time_limit)?;
        self.store.keep(&point.id, &config, &outcome).map_err(not_kept)?;
        Ok(outcome.map_or_else(|failure| failure.status, |_| Status::Ok))
    }

    /// A point's resolved config, and its report as JSON or why it has none.
    pub(super) fn simulate(
        &self,
        workers: &Workers,
        &Point { number, ref id, .. }: &Point,
        time_limit: Option<Duration>,
    ) -> Result<(String, Result<String, Failure>), Error> {
        let own = || {
            self.unchanged(number, id).ok_or_else(|| {
                Error::failed("an input file changed while the sweep was running")
                    .help("run the same command again")
            })
        };
        let (config, outcome) =
            match workers.ask(&Job::Point { number, id: id.clone(), time_limit }, &|_| ())? {
                Ok(Some(done)) => done,
                Err(crash) => (own()?.to_toml(), Err(Stop::Error(crash))),
                // The worker has another config than this process, which read it earlier or from a pipe.
                Ok(None) => {
                    let (outcome, _) = workers.run_within(&own()?, time_limit, false)?;
                    (own()?.to_toml(), outcome)
                }
            };
        Ok((config, outcome.map(|report| report_json(&report)).map_err(Failure::from)))
    }

    /// A worker's part of that. None unless the point has this `id` here too, both before its run and after.
    pub(crate) fn simulate_here(
        &self,
        number: usize,
        id: &str,
        time_limit: Option<Duration>,
    ) -> Option<(String, Outcome)> {
        let resolved = self.unchanged(number, id)?;
        let outcome = simulate(&resolved, time_limit, None, &|_| ());
        (resolved.files().is_empty() || self.identifier.identify(&resolved).ok()? == id)
            .then(|| (resolved.to_toml(), outcome))
    }

    fn unchanged(&self, number: usize, id: &str) -> Option<Resolved> {
        self.resolve(number).ok().filter(|point| point.1 == id).map(|point| point.0)
    }
}

fn not_kept(cause: Error) -> Error {
    cause.help("the finished points are kept: put that right, and run the same command again")
}
