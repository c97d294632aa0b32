//! Checks that Scatter's rare paths cost a plain kernel no more registers than they should.
//!
//! They stay small only while ptxas honours `use_standard_calls!`, which nothing promises.

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

const KERNELS: [&str; 2] = ["scatter_AllocateFixed", "scatter_FreeFixed"];
/// With more, a processor runs fewer than three quarters of the threads that it could.
const MOST_REGISTERS: u32 = 40;

/// `path` names the PTX of the benchmark kernels.
pub fn check(sh: &Shell, path: &str) -> Result<()> {
    for kernel in KERNELS {
        let assemble = cmd!(sh, "ptxas --gpu-name=sm_90 -v -e {kernel} {path} -o {path}.cubin");
        let report = assemble.read_stderr()?;
        println!("{kernel} takes {} registers", within_limit(&report, kernel)?);
    }
    Ok(())
}

/// A kernel's registers, from what `ptxas -v` printed.
fn within_limit(report: &str, kernel: &str) -> Result<u32> {
    let count = || {
        let (_, rest) = report.split_once(&format!("Compiling entry function '{kernel}'"))?;
        rest.split_once("Used ")?.1.split_once(" registers")?.0.parse().ok()
    };
    let count = count().with_context(|| format!("ptxas gave no count for {kernel}:\n{report}"))?;
    ensure!(
        count <= MOST_REGISTERS,
        "{kernel} takes {count} registers, and may take {MOST_REGISTERS}; \
         see `use_standard_calls!` in crates/warpheap/src/platform/in_memory.rs"
    );
    Ok(count)
}

#[test]
fn a_kernel_fails_with_too_many_registers_or_without_a_count() {
    let report = "ptxas info    : Compiling entry function 'hungry' for 'sm_90'\n\
                  ptxas info    : Used 41 registers, used 0 barriers\n\
                  ptxas info    : Compiling entry function 'lean' for 'sm_90'\n\
                  ptxas info    : Used 40 registers, used 0 barriers\n";
    assert_eq!(within_limit(report, "lean").unwrap(), 40);
    assert!(within_limit(report, "hungry").unwrap_err().to_string().contains("takes 41"));
    assert!(within_limit(report, "lea").unwrap_err().to_string().contains("no count"));
}
