//! Builds every kernel crate into `target/ptx`, and checks the result.

mod convergence;
mod orderings;
mod queries;
mod rust_cuda;
mod weight;

use anyhow::{Result, ensure};
use warpheap_build::Ptx;
use xshell::{Shell, cmd};

use crate::kernels::{CRATES, ORDINARY_CRATES, compile};
use crate::workspace::shell;

pub fn build_and_check() -> Result<()> {
    let sh = shell()?;
    for (folder, features) in CRATES {
        let (ptx, name) = (compile(folder, features)?, folder.rsplit('/').next().unwrap_or(folder));
        let (path, object) = (format!("target/ptx/{name}.ptx"), format!("target/ptx/{name}.cubin"));
        sh.write_file(&path, ptx.text())?;

        ensure!(
            ptx.text().contains("atom."),
            "{path} has no atomics, so the allocator is not in it"
        );
        ensure_no_warning(&path, &ptx)?;
        let narrow = narrow_atomics(ptx.text());
        ensure!(narrow.is_empty(), "{path} has atomics without a device-wide scope: {narrow:?}");
        ensure!(
            name != "collections"
                || ptx.text().contains("st.release.gpu.global.u64 [warpheap_refused]"),
            "{path} blames the heap for any later trap: warpheap-build has not found the store"
        );
        let hazards = convergence::hazards(ptx.text());
        ensure!(
            hazards.is_empty(),
            "{path} reuses a mask register across a call, which ptxas compiles wrongly; \
             read the mask from memory again: {hazards:#?}"
        );
        // As a whole program, each kernel would have its own copy of the rare paths compiled.
        cmd!(sh, "ptxas --gpu-name=sm_75 --compile-only --maxrregcount=64 {path} -o {object}")
            .run()?;
    }
    check_ordinary_crates(&sh)?;
    queries::check(&sh)?;
    orderings::check(&sh.read_file("target/ptx/device.ptx")?)?;
    rust_cuda::check()?;
    weight::check(&sh)
}

/// The programs that the bundle compares with a CPU, in one module.
fn check_ordinary_crates(sh: &Shell) -> Result<()> {
    let (ptx, path) = (compile(ORDINARY_CRATES, &["every_program"])?, "target/ptx/crates.ptx");
    sh.write_file(path, ptx.text())?;
    ensure_no_warning(path, &ptx)?;
    // Optimising it would take minutes.
    Ok(cmd!(sh, "ptxas --gpu-name=sm_75 --compile-only --maxrregcount=64 -O0 {path} -o {path}.o")
        .run()?)
}

/// But for the stack limit, which the launcher sets.
fn ensure_no_warning(path: &str, ptx: &Ptx) -> Result<()> {
    let mut warnings = ptx.warnings().split("warning:").filter(|text| !text.is_empty());
    ensure!(warnings.all(|it| it.contains("CU_LIMIT_STACK_SIZE")), "{path}:\n{}", ptx.warnings());
    Ok(())
}

/// The atomics that do not name the whole device as their scope.
fn narrow_atomics(ptx: &str) -> Vec<&str> {
    let is_atomic = |word: &&str| word.starts_with("atom.") || word.starts_with("red.");
    let all = ptx.split(|c: char| c.is_whitespace() || "{};".contains(c)).filter(is_atomic);
    all.filter(|word| !word.contains(".gpu.") && !word.contains(".sys.")).collect()
}

#[test]
fn an_atomic_needs_a_device_wide_scope() {
    let ptx = "atom.acquire.gpu.global.or.b64 %rd1, [%rd2], 1;\n\tatom.global.add.u32 %r1, [%rd1], 1;\n\
               @%p1 red.sys.add.u32 [a], 1;{atom.release.cta.and.b32 a, [b], 1;} ld.shared.b32 a, [b];";
    assert_eq!(narrow_atomics(ptx), ["atom.global.add.u32", "atom.release.cta.and.b32"]);
}
