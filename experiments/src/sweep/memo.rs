//! What one command found out, so that the same command need not resolve and merge every point again.
//!
//! A memo is named by a hash of all that it depends on, this program included. One that is absent or damaged only costs time.

use std::collections::HashMap;
use std::path::PathBuf;

use gpuiosim_configs::Error;
use rayon::prelude::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::identity::is_id;
use super::run::Point;
use super::{Survey, Sweep};
use crate::digest::{digest, digest_of_file};
use crate::layout::{RESULTS, SUMMARY};
use crate::{Folder, Section};

const FOLDER: &str = "memos";

/// What resolving a point gave.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Known {
    pub id: String,
    pub route: String,
    pub request: String,
    /// A hash of the paths, sizes and times of its files.
    pub files: String,
    pub seal: Option<u64>,
}

#[derive(Serialize, Deserialize)]
struct Merged {
    /// The checksums of the files that it left.
    files: Vec<Option<PathBuf>>,
    shown: Vec<Section>,
}

impl Sweep {
    fn memo_path(&self, name: &str) -> PathBuf {
        self.store.folder().join(FOLDER).join(format!("{name}.json"))
    }

    fn recall<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(&std::fs::read(self.memo_path(name)).ok()?).ok()
    }

    fn remember(&self, name: &str, memo: &impl Serialize) -> Result<(), Error> {
        self.store.write(self.memo_path(name), &serde_json::to_string(memo).expect("a memo is plain data"))
    }

    fn name_of_points(&self, numbers: impl Iterator<Item = usize>) -> String {
        let values = numbers.flat_map(|number| self.space.values(number));
        let definition = serde_json::to_string(&self.definition).expect("a definition is plain data");
        digest([definition.as_str()].into_iter().chain(values.flat_map(|(key, text)| [&key.name, text])))
    }

    /// Each of these points that was fit to simulate, unless a file has changed since.
    pub(super) fn known_points(&self, numbers: &[usize]) -> Option<Vec<Option<Known>>> {
        let known: Vec<Option<Known>> = self.recall(&self.name_of_points(numbers.iter().copied()))?;
        // A point's id and request hold the content of its files, so one point vouches for all that have the same.
        let each = known.iter().zip(numbers).filter_map(|(known, &number)| Some((known.as_ref()?, number)));
        let witnesses: HashMap<_, _> = each.map(|(known, number)| (&known.files, (known, number))).collect();
        let holds = witnesses.par_iter().all(|(_, &(known, number))| {
            self.point(number).known() == Some(Known { seal: None, ..known.clone() })
        });
        (holds && known.len() == numbers.len() && known.iter().flatten().all(|own| is_id(&own.id)))
            .then_some(known)
    }

    pub(super) fn remember_points(&self, survey: &Survey) -> Result<(), Error> {
        let known: Vec<_> = survey.0.iter().map(Point::known).collect();
        if known.iter().all(Option::is_none) {
            return Ok(());
        }
        self.remember(&self.name_of_points(survey.0.iter().map(|point| point.number)), &known)
    }

    fn name_of_table(&self, table: &str) -> Option<String> {
        // Opening a pipe would wait for ever.
        let path = Some(self.path.join(table)).filter(|path| path.is_file())?;
        Some(digest([self.build(), digest_of_file(&path).ok()?]))
    }

    /// Whether this build wrote one of the folder's tables, as it now is.
    pub(super) fn has_written(&self, table: &str) -> bool {
        self.name_of_table(table).is_some_and(|name| self.recall::<()>(&name).is_some())
    }

    /// The name of a merge of these points' files, as they are now.
    pub(super) fn name_of_merge(&self, title: &str, survey: &Survey) -> String {
        let state = |Point { id, status, route, other_build, .. }: &Point| {
            digest([format!("{id} {status:?} {route:?} {other_build:?} {:?}", self.store.stamp(id))])
        };
        let whole =
            format!("{title} {:?} {} {}", self.pdf, self.has_parquet, self.name_of_points(0..survey.0.len()));
        digest(survey.0.par_iter().map(state).chain([whole]).collect::<Vec<_>>())
    }

    /// What that merge showed, if the folder still is as it left it.
    pub(super) fn known_merge(&self, name: &str, folder: &Folder) -> Option<Vec<Section>> {
        self.recall::<Merged>(name)
            .filter(|merged| merged.files == folder.checksums())
            .map(|merged| merged.shown)
    }

    pub(super) fn remember_merge(&self, name: &str, folder: &Folder, shown: &[Section]) -> Result<(), Error> {
        let mut tables = [RESULTS, SUMMARY].into_iter().filter_map(|table| self.name_of_table(table));
        tables.try_for_each(|name| self.remember(&name, &()))?;
        self.remember(name, &Merged { files: folder.checksums(), shown: shown.to_vec() })
    }
}
