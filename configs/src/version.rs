//! The format version that every stored file has, and the refusal of a newer one.

/// The column of a CSV file that has the version, in every row, so that it survives sorting and joining.
pub const COLUMN: &str = "format";

/// Why a file from a later release cannot be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Newer {
    /// The rest of a sentence that starts with the file: "is in format 2".
    pub problem: String,
    /// The remedy.
    pub help: String,
}

impl Newer {
    /// None if this release reads that format.
    pub fn of(format: f64, newest: u32) -> Option<Self> {
        (format > f64::from(newest)).then(|| Self {
            problem: format!("is in format {format}"),
            help: format!("this release reads up to format {newest}: use a newer gpuiosim"),
        })
    }

    /// The same for a cell, which a spreadsheet may have saved as `2.0`. Any other text is no version of ours.
    pub fn of_cell(cell: &str, newest: u32) -> Option<Self> {
        Self::of(cell.replace(',', ".").parse().ok()?, newest)
    }
}
