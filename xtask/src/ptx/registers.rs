//! Checks what ptxas makes of some kernels' registers.
//!
//! Scatter's rare paths stay small only while ptxas honours `use_standard_calls!`, which nothing promises.

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

/// A module, one of its kernels, and the registers that this may take.
const BUDGETS: [(&str, &str, u32); 4] = [
    // With more, a processor runs fewer than three quarters of the threads that it could.
    ("bench", "scatter_AllocateFixed", 40),
    // All of them.
    ("bench", "scatter_FreeFixed", 32),
    // Five eighths.
    ("bench", "scatter_Churn", 48),
    // A growing `Vec` and the panic handler, in blocks of 1,024 threads.
    ("device", "sum_vector", 64),
];

pub fn check(sh: &Shell) -> Result<()> {
    for (module, kernel, most) in BUDGETS {
        let path = format!("target/ptx/{module}.ptx");
        let assemble = cmd!(sh, "ptxas --gpu-name=sm_90 -v -e {kernel} {path} -o {path}.cubin");
        let report = assemble.read_stderr()?;
        println!("{kernel} takes {} registers", within_limit(&report, kernel, most)?);
    }
    Ok(())
}

/// A kernel's registers, from what `ptxas -v` printed.
fn within_limit(report: &str, kernel: &str, most: u32) -> Result<u32> {
    let count = || {
        let (_, rest) = report.split_once(&format!("Compiling entry function '{kernel}'"))?;
        rest.split_once("Used ")?.1.split_once(" registers")?.0.parse().ok()
    };
    let count = count().with_context(|| format!("ptxas gave no count for {kernel}:\n{report}"))?;
    ensure!(
        count <= most,
        "{kernel} takes {count} registers, and may take {most}; \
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
    assert_eq!(within_limit(report, "lean", 40).unwrap(), 40);
    assert!(within_limit(report, "hungry", 40).unwrap_err().to_string().contains("takes 41"));
    assert!(within_limit(report, "lea", 40).unwrap_err().to_string().contains("no count"));
}
