//! Runs each cell in a process of its own, so that a hung or crashed kernel ends only that cell.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result};

use crate::row::Row;
use crate::subject::Subject;
use crate::workload::Workload;

/// Beyond the cell's own limit, for starting CUDA and compiling the PTX.
const GRACE: Duration = Duration::from_secs(90);

/// Starts this program again as the worker for one cell, and collects its rows.
pub fn run_isolated(
    subject: &Subject,
    workload: &Workload,
    limit: Duration,
    libraries: &[PathBuf],
) -> Result<Vec<Row>> {
    let mut worker = Command::new(env::current_exe()?)
        .args(["--worker", "--allocator", subject.name, "--time-limit"])
        .args([&limit.as_secs_f64().to_string(), &workload.name])
        .args(libraries.iter().flat_map(|path| ["--library".as_ref(), path.as_os_str()]))
        .stdout(Stdio::piped())
        .spawn()?;
    let output = worker.stdout.take().context("the worker has no output")?;
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut reader = csv::ReaderBuilder::new().has_headers(false).from_reader(output);
        reader.deserialize::<Row>().map_while(Result::ok).try_for_each(|row| sender.send(row).ok())
    });

    let mut rows: Vec<Row> = Vec::new();
    let failure = loop {
        match receiver.recv_timeout(limit + GRACE) {
            Ok(row) if row.is_ok() => rows.push(row),
            Ok(row) => break Some(row),
            Err(mpsc::RecvTimeoutError::Timeout) => {
                break Some(Row::new(subject.name, &workload.name, "timeout:setup"));
            }
            Err(_) if worker.wait()?.success() => break None,
            Err(_) => break Some(Row::new(subject.name, &workload.name, "crashed")),
        }
    };
    worker.kill()?;
    worker.wait()?;
    rows.extend(failure);
    Ok(rows)
}
