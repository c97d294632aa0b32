//! Checks that the kernels behind the C++ and Python queries fit the stack that `warpheap_init` gives.

use anyhow::{Result, ensure};
use regex::Regex;
use xshell::{Shell, cmd};

use crate::kernels::{GROWTH, QUERIES, compile};

/// Only a checked heap has a report, and it has the larger limit.
const QUERY_LIMITS: [(&str, u32); 3] = [("usage", 3072), ("available", 3072), ("report", 5120)];
const GROWTH_LIMITS: [(&str, u32); 1] = [("warpheap_trim", 3072)];

pub fn check(sh: &Shell) -> Result<()> {
    check_crate(sh, QUERIES, &QUERY_LIMITS)?;
    check_crate(sh, GROWTH, &GROWTH_LIMITS)
}

fn check_crate(sh: &Shell, folder: &str, limits: &[(&str, u32)]) -> Result<()> {
    let path = "target/ptx/queries.ptx";
    sh.write_file(path, compile(folder, &[])?.text())?;
    let frame = Regex::new(r"properties for (\S+)\s+(\d+) bytes stack frame")?;
    for &(kernel, limit) in limits {
        let report = cmd!(sh, "ptxas --gpu-name=sm_90 -v -e {kernel} {path} -o {path}.cubin")
            .read_stderr()?;
        // All its functions at once, which leaves room for the few that formatting enters twice.
        // ptxas lists the formatters for any kernel that calls through a pointer, but only a report
        // has them: a panic in these kernels is a bare trap.
        let frames = frame.captures_iter(&report);
        let frames = frames.filter(|found| kernel == "report" || !found[1].ends_with("3fmt"));
        let bytes = frames.map(|found| found[2].parse::<u32>()).sum::<Result<u32, _>>()?;
        ensure!(
            (1..=limit).contains(&bytes),
            "the query {kernel} takes {bytes} of {limit} bytes of stack"
        );
    }
    Ok(())
}
