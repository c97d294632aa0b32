//! One line of results.

use std::io;
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

macro_rules! row {
    ($($(#[$doc:meta])* $column:ident)*) => {
        /// What was not measured is `None`.
        #[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
        pub struct Row {
            pub allocator: String,
            pub workload: String,
            /// `ok`; `invalid`, after an overlap or an unexpected refusal; or what cut it short, and in
            /// which phase. Such a row still has what was measured until then.
            pub status: String,
            $($(#[$doc])* #[serde(serialize_with = "rounded")] pub $column: Option<f64>,)*
        }
    };
}

row! {
    heap_mib init_ms
    /// Device memory that was taken with the heap, beyond its size.
    extra_mib
    /// Device memory that was taken after that.
    grown_mib
    alloc_regs free_regs warm_rounds cold_alloc_us cold_free_us
    /// The median of the warm rounds. For a churn it is of the whole kernel.
    alloc_us
    free_us alloc_min_us alloc_max_us nulls overlaps wave_threads
    /// The share of the heap that holds requested bytes. For `reuse` it is of the second fill.
    utilisation
    first_fill waves wave50_us wave90_us
    /// The wave that had the first refusal.
    null_wave_us
    /// One more wave after that.
    full_wave_us
    /// The blocks that this still got.
    full_wave_got
    /// How long the step that timed out had run.
    stuck_s
    /// The time of a workload that is shaped like an application.
    figure_us
    refused_percent
}

fn rounded<S: serde::Serializer>(value: &Option<f64>, serializer: S) -> Result<S::Ok, S::Error> {
    value.map(|value| ((value * 1e4).round() / 1e4).to_string()).serialize(serializer)
}

impl Row {
    pub fn new(allocator: &str, workload: &str, status: &str) -> Self {
        Self {
            allocator: allocator.into(),
            workload: workload.into(),
            status: status.into(),
            ..Self::default()
        }
    }

    pub fn is_ok(&self) -> bool {
        self.status == "ok"
    }

    /// Allocating and freeing together.
    pub fn warm_us(&self) -> Option<f64> {
        Some(self.alloc_us? + self.free_us.unwrap_or(0.0))
    }

    pub fn cold_us(&self) -> Option<f64> {
        Some(self.cold_alloc_us? + self.cold_free_us.unwrap_or(0.0))
    }

    /// The number in a workload's name, if it is `family-NUMBER`.
    pub fn parameter(&self, family: &str) -> Option<f64> {
        self.workload.strip_prefix(family)?.strip_prefix('-')?.parse().ok()
    }
}

pub fn read(path: &Path) -> Result<Vec<Row>> {
    let rows = csv::Reader::from_path(path).and_then(|mut reader| reader.deserialize().collect());
    rows.with_context(|| format!("{} is not a table of results", path.display()))
}

pub fn write(rows: &[Row], into: impl io::Write) -> Result<()> {
    let mut writer = csv::Writer::from_writer(into);
    for mut row in rows.iter().cloned() {
        for text in [&mut row.allocator, &mut row.workload, &mut row.status] {
            // A spreadsheet would run it as a formula.
            if text.starts_with(['=', '+', '-', '@', '\t', '\r']) {
                text.insert(0, '\'');
            }
        }
        writer.serialize(row)?;
    }
    Ok(writer.flush()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(row: Row) -> String {
        let mut text = Vec::new();
        write(&[row], &mut text).unwrap();
        String::from_utf8(text).unwrap()
    }

    #[test]
    fn a_table_without_the_later_columns_is_read() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "allocator,workload,status,heap_mib\na,mixed,ok,8\n").unwrap();
        let expected = Row { heap_mib: Some(8.0), ..Row::new("a", "mixed", "ok") };
        assert_eq!(read(file.path()).unwrap(), [expected]);
    }

    #[test]
    fn a_name_stays_text() {
        let row = Row {
            heap_mib: Some(8192.0),
            init_ms: Some(0.123456),
            ..Row::new("=a,\"b", "mixed", "ok")
        };
        assert!(written(row).contains("\n\"'=a,\"\"b\",mixed,ok,8192,0.1235,,"));
    }
}
