//! Checks the registers, instructions and stack that ptxas gives some kernels.
//!
//! Scatter's rare paths stay small only while ptxas honours `use_standard_calls!`, which nothing promises.

use anyhow::{Context, Result, ensure};
use object::{Object, ObjectSection, SectionKind};
use xshell::{Shell, cmd};

use crate::kernels::compile;

const UNITS: [&str; 3] = ["registers", "bytes cumulative stack", "instructions"];
const INSTRUCTION_BYTES: u64 = 16;

/// A module, one of its kernels, and how many of each of the [`UNITS`] it may take.
const BUDGETS: [(&str, &str, [u64; 3]); 4] = [
    // With more registers, a processor runs fewer than three quarters of the threads that it could.
    ("scatter", "scatter_AllocateFixed", [40, 1280, 16_500]),
    // All of them.
    ("scatter", "scatter_FreeFixed", [32, 800, 5_000]),
    // Five eighths.
    ("scatter", "scatter_Churn", [48, 1280, 17_000]),
    // A growing `Vec` and the panic handler, in blocks of 1,024 threads. ptxas sizes only its own frame.
    ("device", "sum_vector", [64, 128, 24_500]),
];

pub fn check(sh: &Shell) -> Result<()> {
    // Beside other policies, a kernel would have copies of their functions too.
    sh.write_file("target/ptx/scatter.ptx", compile("kernels/bench", &["scatter"])?.text())?;
    for (module, kernel, budget) in BUDGETS {
        let path = format!("target/ptx/{module}.ptx");
        let assemble = cmd!(sh, "ptxas --gpu-name=sm_90 -v -e {kernel} {path} -o {path}.cubin");
        let report = assemble.read_stderr()?;
        let instructions = count_instructions(&sh.read_binary_file(format!("{path}.cubin"))?)?;
        let report = format!("{report}\n{instructions} instructions");
        println!("{kernel} takes {:?} of {UNITS:?}", within(budget, &report, kernel)?);
    }
    Ok(())
}

/// Those of the kernel, with all the functions that it has a copy of.
fn count_instructions(cubin: &[u8]) -> Result<u64> {
    let file = object::File::parse(cubin)?;
    let code = file.sections().filter(|section| section.kind() == SectionKind::Text);
    Ok(code.map(|section| section.size()).sum::<u64>() / INSTRUCTION_BYTES)
}

/// A kernel's figures, from what `ptxas -v` printed.
fn within(budget: [u64; 3], report: &str, kernel: &str) -> Result<Vec<u64>> {
    let figure = |(unit, most): (&str, u64)| {
        let count = || {
            let (_, rest) = report.split_once(&format!("Compiling entry function '{kernel}'"))?;
            rest.split_once(&format!(" {unit}"))?.0.rsplit([' ', '\n']).next()?.parse().ok()
        };
        let count = count().filter(|&count: &u64| count > 0);
        let count = count.with_context(|| format!("no count of {kernel}'s {unit}:\n{report}"))?;
        ensure!(
            count <= most,
            "{kernel} takes {count} {unit}, and may take {most}; \
             see `use_standard_calls!` in crates/warpheap/src/platform/in_memory.rs"
        );
        Ok(count)
    };
    UNITS.into_iter().zip(budget).map(figure).collect()
}

#[test]
fn a_kernel_fails_over_any_budget_or_without_a_count() {
    let report = "ptxas info    : Compiling entry function 'lean' for 'sm_90'\n\
                  ptxas info    : Used 40 registers, used 0 barriers, 512 bytes cumulative stack size\n\
                  7000 instructions";
    let failure = |budget, kernel| within(budget, report, kernel).unwrap_err().to_string();
    assert_eq!(within([40, 512, 7000], report, "lean").unwrap(), [40, 512, 7000]);
    assert!(failure([39, 512, 7000], "lean").contains("takes 40 registers"));
    assert!(failure([40, 511, 7000], "lean").contains("takes 512 bytes"));
    assert!(failure([40, 512, 6999], "lean").contains("takes 7000 instructions"));
    assert!(failure([40, 512, 7000], "lea").contains("no count"));
}
