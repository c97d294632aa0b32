//! Builds every kernel crate into `target/ptx`, and checks the result.

mod convergence;
mod orderings;
mod registers;
mod rust_cuda;

use std::path::Path;

use anyhow::{Result, ensure};
use warpheap_build::{Kernels, Ptx};
use xshell::cmd;

use crate::{bindings, root, setup, shell};

/// Each kernel crate's folder, and the features that give it entry points.
pub const CRATES: [(&str, &[&str]); 10] = [
    // As `warpheap.ptx`, and as the header.
    (bindings::CALLS, &[]),
    (bindings::CALLS, &["checked"]),
    ("kernels/bench", &["built-in"]),
    ("kernels/collections", &[]),
    ("kernels/device", &["alloc"]),
    ("kernels/graph", &["scatter", "checked", "driver_malloc"]),
    ("kernels/own-policy", &["bench"]),
    ("kernels/particles", &[]),
    ("kernels/tests", &["every_variant"]),
    ("kernels/words", &[]),
];

pub fn compile(folder: &str, features: &[&str]) -> Result<Ptx> {
    let kernels = Kernels::new(root().join(folder));
    let kernels = features.iter().copied().fold(kernels, Kernels::feature);
    Ok(kernels.compile(root().join("target/kernels"))?)
}

pub fn write_c_interface(folder: &Path) -> Result<()> {
    setup::library_sources()?;
    let sh = shell()?;
    sh.write_file(folder.join("warpheap.ptx"), compile(bindings::CALLS, &[])?.text())?;
    Ok(sh.copy_file(bindings::LINKED_HEADER, folder.join("warpheap.h"))?)
}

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
        // That kernel is there to test a stack that the driver cannot size.
        let is_meant = |warning: &str| warning.contains("`allocate_beside_a_large_frame` needs");
        let mut warnings = ptx.warnings().split("warning:").filter(|text| !text.is_empty());
        ensure!(warnings.all(is_meant), "{path}:\n{}", ptx.warnings());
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
        // As a whole program, each kernel would have its own copy of the rare paths compiled. An
        // object has them once, but leaves the search for undefined functions to us.
        cmd!(sh, "ptxas --gpu-name=sm_75 --compile-only --maxrregcount=64 {path} -o {object}")
            .run()?;
        let undefined = undefined_functions(ptx.text());
        ensure!(undefined.is_empty(), "{path} needs functions that no driver has: {undefined:?}");
    }
    orderings::check(&sh.read_file("target/ptx/device.ptx")?)?;
    rust_cuda::check()?;
    registers::check(&sh)
}

/// The functions that a module expects from outside, except those that the driver supplies.
fn undefined_functions(ptx: &str) -> Vec<&str> {
    let names = ptx.lines().filter(|line| line.starts_with(".extern")).filter_map(function_name);
    names.filter(|name| !["malloc", "free", "vprintf", "__assertfail"].contains(name)).collect()
}

/// The function whose declaration or definition starts on a line.
fn function_name(line: &str) -> Option<&str> {
    let mut words = line.split([' ', '\t', '(', ')']).filter(|word| !word.is_empty());
    words.find(|word| [".func", ".entry"].contains(word))?;
    words.next_back()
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

#[test]
fn only_the_functions_of_the_driver_may_be_undefined() {
    let ptx = ".extern .func  (.param .b64 func_retval0) malloc\n(\n.param .b64 size\n)\n;\n\
               .extern .func  (.param .b32 func_retval0) memcmp\n(\n)\n;\n.func own()\n;";
    assert_eq!(undefined_functions(ptx), ["memcmp"]);
}
