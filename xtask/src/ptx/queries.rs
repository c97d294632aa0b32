//! Checks that the kernels behind the C++ and Python queries fit the stack that `warpheap_init` gives.

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::kernels::{QUERIES, compile};

/// Only a checked heap has a report, and it has the larger limit.
const LIMITS: [(&str, u32); 3] = [("usage", 3072), ("available", 3072), ("report", 5120)];

pub fn check(sh: &Shell) -> Result<()> {
    let path = "target/ptx/queries.ptx";
    sh.write_file(path, compile(QUERIES, &[])?.text())?;
    for (kernel, limit) in LIMITS {
        let report = cmd!(sh, "ptxas --gpu-name=sm_90 -v -e {kernel} {path} -o {path}.cubin")
            .read_stderr()?;
        // All its functions at once, which leaves room for the few that formatting enters twice.
        let frames = report.lines().filter_map(|line| line.trim().split_once(" bytes stack frame"));
        let bytes = frames.map(|(bytes, _)| bytes.parse::<u32>()).sum::<Result<u32, _>>()?;
        ensure!(
            (1..=limit).contains(&bytes),
            "the query {kernel} takes {bytes} of {limit} bytes of stack"
        );
    }
    Ok(())
}
