//! `dataset`: the files, and the sizes in which they are read.

use gpuiosim_sim_core::Bytes;

use super::fields::Fields;
use super::{BULK_BYTES, MOST_BYTES};
use crate::Error;
use crate::import::draft::{Draft, integer};
use crate::layer::Layer;
use crate::source::Source;
use crate::wording::size;

pub(super) const TABLE: &str = "workload.training.dataset";
const FORMATS: [&str; 10] = [
    "tfrecord",
    "npz",
    "npy",
    "jpeg",
    "png",
    "csv",
    "hdf5",
    "indexed_binary",
    "mmap_indexed_binary",
    "synthetic",
];
const LOADERS: [&str; 5] = ["tensorflow", "pytorch", "dali", "native_dali", "synthetic"];
/// The formats whose software's costs are known, and the presets that hold those.
const COSTS: [(&str, &str); 2] = [("npz", "workload/npz"), ("tfrecord", "workload/tfrecord")];
/// `arch.request_size`, where no preset knows better.
const USUAL_READ: u64 = 1 << 20;
/// Stands for a direct read of a whole file, which Linux cuts into commands that are all in flight at once.
const DIRECT_READ: u64 = 16 << 20;
const PAGE: u64 = 4 << 10;

pub(super) struct Dataset {
    pub format: &'static str,
    /// Whether tf.data reads it.
    pub is_streamed: bool,
    pub is_direct: bool,
    files: u64,
    pub samples_per_file: u64,
    sample: u64,
    spread: u64,
    transfer: Option<u64>,
}

/// The mean and the deviation of a sample's bytes.
fn sample_bytes(fields: &Fields) -> Result<(u64, u64), Error> {
    let length = fields.number("dataset.record_length_bytes", 1.0..=MOST_BYTES as f64)?.unwrap_or(65536.0);
    let deviation =
        fields.number("dataset.record_length_bytes_stdev", 0.0..=MOST_BYTES as f64)?.unwrap_or(0.0);
    let types = [
        "uint8", "int8", "uint16", "int16", "float16", "uint32", "int32", "float32", "uint64", "int64",
        "float64",
    ];
    let kind = fields.choice("dataset.record_element_type", &types)?;
    let element = kind.trim_start_matches(char::is_alphabetic).parse::<u64>().unwrap_or(8) / 8;
    let sides = fields.list("dataset.record_dims", MOST_BYTES)?;
    // Without dimensions, a sample is a rectangle whose two sides are drawn about the root of its length.
    let elements = sides.into_iter().reduce(u64::saturating_mul).unwrap_or((length as u64).isqrt().pow(2));
    let bytes = Some(elements.saturating_mul(element)).filter(|bytes| (1..=MOST_BYTES).contains(bytes));
    let bytes = bytes.ok_or_else(|| fields.error("dataset.record_dims", "give a sample from 1B to 1TiB"))?;
    Ok((bytes, (deviation / 2f64.sqrt()).round() as u64 * element))
}

/// The files, and the samples in each.
pub(super) fn counts(fields: &Fields) -> Result<[u64; 2], Error> {
    let files = fields.whole("dataset.num_files_train", 1..=1 << 32)?.unwrap_or(8);
    Ok([files, fields.whole("dataset.num_samples_per_file", 1..=1 << 24)?.unwrap_or(1)])
}

impl Dataset {
    /// None if the samples are made up in memory.
    pub fn read(fields: &Fields, draft: &mut Draft) -> Result<Option<Self>, Error> {
        let (format, loader) =
            (fields.choice("dataset.format", &FORMATS)?, fields.choice("reader.data_loader", &LOADERS)?);
        if [format, loader].contains(&"synthetic") {
            return Ok(None);
        }
        if format == "tfrecord" && matches!(loader, "pytorch" | "dali") {
            return Err(fields
                .error("reader.data_loader", "use `tensorflow`, or another `dataset.format` than tfrecord"));
        }
        let is_streamed = loader == "tensorflow" || format == "tfrecord";
        if loader.ends_with("dali") {
            let other = if is_streamed { "tf.data" } else { "PyTorch's loader" };
            draft.warn(format!(
                "`reader.data_loader` is {loader}, which is not modelled: {other} stands for it."
            ));
        }
        let is_direct = fields.flag("reader.odirect", false)?;
        if is_direct && !matches!(format, "npz" | "npy") {
            return Err(
                fields.error("reader.odirect", "set it to `False`: DLIO reads only npz and npy directly")
            );
        }
        let (sample, spread) = sample_bytes(fields)?;
        let [files, samples_per_file] = counts(fields)?;
        let files = draft.given_count(&format!("{TABLE}.files")).map_or(files, |given| given.min(1 << 32));
        Ok(Some(Self {
            format,
            is_streamed,
            is_direct,
            files,
            samples_per_file,
            sample,
            spread,
            transfer: fields.whole("reader.transfer_size", 0..=1 << 30)?.filter(|_| format == "tfrecord"),
        }))
    }

    pub fn samples(&self) -> u64 {
        self.files * self.samples_per_file
    }

    pub fn bytes(&self) -> f64 {
        self.samples() as f64 * self.sample as f64
    }

    /// The room that the files take, each in whole pages.
    pub fn room(&self) -> f64 {
        self.bytes() + (self.files + 1) as f64 * 2.0 * PAGE as f64 + self.bytes() / self.files as f64
    }

    fn preset(&self) -> Option<&'static str> {
        COSTS.iter().find(|(format, _)| *format == self.format && !self.is_direct).map(|(_, preset)| *preset)
    }

    /// One of the software's costs.
    pub fn cost<T: std::str::FromStr>(&self, name: &str) -> Option<T> {
        let settings = Layer::load(&Source::Preset(self.preset()?)).ok()?.settings;
        settings.iter().find(|own| own.key == format!("{TABLE}.{name}"))?.text()?.parse().ok()
    }

    /// The size of a worker's reads and why, where that is not the preset's.
    fn own_read_size(&self) -> Option<(u64, &'static str)> {
        let (bytes, why) = match self.transfer {
            _ if self.is_direct => (DIRECT_READ, "assumed: a direct read takes a whole file at once"),
            None => return None,
            Some(0) => (self.sample.min(1 << 30), "transfer_size is 0, so each record is read by itself"),
            Some(bytes) => (bytes, "transfer_size"),
        };
        let ahead = "the page cache reads ahead by this much, though the loader's own reads are smaller";
        Some(if bytes < BULK_BYTES { (BULK_BYTES, ahead) } else { (bytes.next_multiple_of(PAGE), why) })
    }

    /// Whether its requests are large enough for `flow`.
    pub fn is_bulk(&self) -> bool {
        let preset = self.cost::<Bytes>("read_size").map_or(USUAL_READ, |size| size.0);
        let most = self.own_read_size().map_or(preset, |(bytes, _)| bytes);
        let run = self.sample.saturating_mul(if self.is_streamed { self.samples_per_file } else { 1 });
        most.min(run.next_multiple_of(PAGE)) >= BULK_BYTES
    }

    pub fn write(&self, draft: &mut Draft) {
        let key = |name: &str| format!("{TABLE}.{name}");
        match self.preset() {
            Some(preset) => draft.set("workload.preset", self.format, format!("`show {preset}` has the loader's costs")),
            None if self.format == "npy" && !self.is_direct => {}
            None => draft.warn(format!(
                "The time to decode `dataset.format` {} in this way is not known, and is taken to be none. `{TABLE}.decode_bandwidth` sets it.",
                self.format
            )),
        }
        draft.set(&key("files"), integer(self.files), "num_files_train");
        draft.set(&key("samples_per_file"), integer(self.samples_per_file), "");
        draft.set(&key("sample_size"), size(self.sample), "as DLIO rounds the record's length");
        if self.spread > self.sample {
            draft.warn("`dataset.record_length_bytes_stdev` is cut down, so that sizes spread by no more than their mean.");
        }
        if self.spread > 0 {
            draft.set(
                &key("sample_spread"),
                size(self.spread.min(self.sample)),
                "its stdev over the root of 2",
            );
        }
        if let Some((bytes, why)) = self.own_read_size() {
            draft.set(&key("read_size"), size(bytes), why);
        }
        if !self.is_streamed && self.samples_per_file > 1 && matches!(self.format, "npz" | "npy" | "csv") {
            draft.warn("`dataset.num_samples_per_file` is over 1. DLIO then loads a whole file for each sample, but here only the sample is read.");
        }
    }
}
