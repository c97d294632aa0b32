//! Measures cells in this process, and prints each row as it is finished.

use std::io::{self, Write};
use std::process;
use std::time::Duration;

use anyhow::Result;

use crate::cell::{Cell, Modules};
use crate::row::Row;
use crate::subject::Subject;
use crate::workload::{Capacity, Kind, Workload};
use crate::{applications, capacity, summary, timed};

pub struct Worker {
    pub limit: Duration,
    /// Lines for people, in place of CSV rows.
    pub is_brief: bool,
    pub modules: Modules,
}

impl Worker {
    /// Returns the last row. A failure ends the process, since the device may be stuck.
    pub fn work(&mut self, subject: &Subject, workload: &Workload) -> Result<Row> {
        let slots = match workload.kind {
            Kind::Timed(timed) => timed::slots(timed, workload.heap_bytes),
            Kind::Capacity(capacity) => capacity::slots(capacity, workload.heap_bytes),
            Kind::Application(application) => applications::slots(application, workload.heap_bytes),
        };
        let cell = &mut match Cell::open(subject, workload, slots, self.limit, &mut self.modules) {
            Ok(cell) => cell,
            Err(error) => {
                return self.print(Row::new(
                    subject.name,
                    &workload.name,
                    &format!("{error}:setup"),
                ));
            }
        };
        let outcome = match workload.kind {
            Kind::Timed(timed) => timed::measure(cell, timed),
            Kind::Application(application) => applications::measure(cell, application),
            Kind::Capacity(Capacity::Fill { bytes }) => capacity::fill_and_overfill(cell, bytes),
            Kind::Capacity(Capacity::Reuse) => capacity::reuse(cell),
            Kind::Capacity(Capacity::Aged) => capacity::aged(cell),
            Kind::Capacity(Capacity::SmallHeap) => capacity::small_heap(cell),
            Kind::Capacity(Capacity::Sweep) => return self.sweep(cell, subject),
        };
        self.report(cell, outcome)
    }

    /// One row for each size.
    fn sweep(&self, cell: &mut Cell, subject: &Subject) -> Result<Row> {
        let blank = cell.row.clone();
        capacity::sweep_sizes().into_iter().try_fold(blank.clone(), |_, bytes| {
            let workload = blank.workload.replace("sweep", &format!("sweep-{bytes}"));
            cell.row = Row { workload, ..blank.clone() };
            let outcome = capacity::fill_and_overfill(cell, bytes)
                .and_then(|()| cell.renew(subject, self.limit));
            self.report(cell, outcome)
        })
    }

    fn report(&self, cell: &mut Cell, outcome: Result<()>) -> Result<Row> {
        let row = self.print(cell.conclude(&outcome))?;
        if outcome.is_err() {
            process::exit(1);
        }
        Ok(row)
    }

    fn print(&self, row: Row) -> Result<Row> {
        if self.is_brief {
            writeln!(io::stdout(), "{}", summary::line(&row))?;
        } else {
            let mut writer = csv::WriterBuilder::new().has_headers(false).from_writer(io::stdout());
            writer.serialize(&row)?;
            writer.flush()?;
        }
        Ok(row)
    }
}
