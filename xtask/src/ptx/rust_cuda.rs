//! Looks in the device code for what Rust-CUDA's back end gets wrong, without having that back end.
//!
//! It reads LLVM IR that no pass has touched, which is what any back end is asked to compile. The
//! PTX would not do: LLVM works out a constant's bit count, which Rust-CUDA has got wrong by then.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use xshell::cmd;

use crate::workspace::{artifacts, root, shell};

const UNTOUCHED_IR: [&str; 3] = ["--emit=llvm-ir", "-Cno-prepopulate-passes", "-Ccodegen-units=1"];
/// As in `cuda_builder`.
const PANICS_TRAP: [&str; 2] = ["-Zunstable-options", "-Cpanic=immediate-abort"];

/// The library is generic, so its code appears only in kernels that call it.
const MANIFEST: &str = r#"
[package]
name = "rust-cuda-probe"
edition = "2024"

[dependencies]
warpheap = { path = "../../crates/warpheap", default-features = false, features = ["alloc"] }
warpheap-device-kernels = { path = "../../kernels/device" }
warpheap-test-kernels = { path = "../../kernels/tests", features = ["every_variant"] }

[workspace]
"#;
/// What the manual promises a `cuda_std` crate.
const SOURCE: &str = r#"
#![no_std]
extern crate alloc;
use alloc::{boxed::Box, collections::BTreeMap, vec::Vec};
use warpheap::device::AtomicBox;

warpheap::cuda_std_allocator!(warpheap::Scatter);

#[global_allocator]
static IN_PLACE_OF_CUDA_STD: warpheap::GlobalHeap<warpheap::Scatter> = warpheap::GlobalHeap::new();

#[unsafe(no_mangle)]
fn collections(map: &mut BTreeMap<u32, Vec<u32>>, shared: &AtomicBox<u32>) {
    let key = *shared.get_or_publish(|| Box::new(7));
    map.entry(key).or_default().push(key);
    map.remove(&!key);
}
"#;

pub fn check() -> Result<()> {
    let modules = compile()?;
    let program = Program::of(modules.iter().map(String::as_str));
    ensure!(
        ["malloc", "free"].iter().all(|name| program.0.contains_key(name))
            && modules.iter().any(|module| module.contains("\n@WARPHEAP_GLOBAL = global")),
        "cuda_std_allocator! does not define what cuda_std and the host look for"
    );
    let faults = program.faults();
    ensure!(faults.is_empty(), "Rust-CUDA would get these wrong (docs/rust-cuda.md): {faults:#?}");
    Ok(())
}

/// The IR of each crate.
fn compile() -> Result<Vec<String>> {
    let (sh, folder) = (shell()?, root().join("target/rust-cuda"));
    sh.write_file(folder.join("Cargo.toml"), MANIFEST)?;
    sh.write_file(folder.join("src/lib.rs"), SOURCE)?;
    sh.copy_file("Cargo.lock", &folder)?;
    let target = ["--target=nvptx64-nvidia-cuda", "-Zbuild-std=core,alloc"];
    let messages = cmd!(
        sh,
        "cargo build --release --manifest-path {folder}/Cargo.toml --target-dir {folder}/target
         {target...} --message-format=json-render-diagnostics"
    )
    .env("RUSTC_BOOTSTRAP", "1")
    .env("CARGO_ENCODED_RUSTFLAGS", [&UNTOUCHED_IR[..], &PANICS_TRAP].concat().join("\x1f"))
    .read()?;

    let mut modules = Vec::new();
    // That crate's exports would pass for entry points.
    for artifact in
        artifacts(messages.as_bytes()).filter(|it| it.target.name != "compiler_builtins")
    {
        // rustc writes the IR beside the metadata. What was compiled for the host has none.
        for file in artifact.filenames.iter().filter(|it| it.extension() == Some("rmeta")) {
            let name = file.file_stem().unwrap_or_default().replacen("lib", "", 1);
            modules.extend(sh.read_file(file.with_file_name(name + ".ll")));
        }
    }
    Ok(modules)
}

/// The lines that define each function.
struct Program<'a>(BTreeMap<&'a str, Vec<&'a str>>);

impl<'a> Program<'a> {
    fn of(modules: impl Iterator<Item = &'a str>) -> Self {
        let (mut definitions, mut current) = (BTreeMap::<_, Vec<_>>::new(), None);
        for line in modules.flat_map(str::lines) {
            if line.starts_with("define ") {
                current = functions(line).next();
            } else if !line.starts_with(' ') {
                continue;
            }
            definitions.entry(current.unwrap_or_default()).or_default().push(line);
        }
        Self(definitions)
    }

    /// Each fault that an entry point can reach, with the calls that lead to it.
    fn faults(&self) -> BTreeSet<String> {
        let is_mangled = |name: &str| name.starts_with("_R") || name.starts_with("_ZN");
        let mut seen: BTreeSet<&str> =
            self.0.keys().copied().filter(|name| !is_mangled(name)).collect();
        let mut pending: Vec<_> = seen.iter().map(|&name| (name, name.to_owned())).collect();
        let mut faults = BTreeSet::new();
        while let Some((name, calls)) = pending.pop() {
            let Some(lines) = self.0.get(name) else {
                faults.extend(is_mangled(name).then(|| format!("no body for {calls}")));
                continue;
            };
            for line in lines {
                faults.extend(fault(line).map(|fault| format!("{fault} in {calls}")));
                for callee in functions(line).filter(|callee| seen.insert(callee)) {
                    pending.push((callee, format!("{callee}, from {calls}")));
                }
            }
        }
        faults
    }
}

/// The functions that a line defines or calls. Those whose address it takes are left out: they are
/// the formatters of a panic's message, which is never written.
fn functions(line: &str) -> impl Iterator<Item = &str> {
    let names = line.split('@').skip(1).filter_map(|rest| Some(rest.split_once('(')?.0));
    names.filter(|name| !name.contains(' ')).map(|name| name.trim_matches('"'))
}

fn fault(instruction: &str) -> Option<&'static str> {
    let is_bad_count = |callee: &str| {
        let counts = ["llvm.ctpop.", "llvm.ctlz.", "llvm.cttz."];
        counts.iter().any(|count| callee.strip_prefix(count).is_some_and(|width| width != "i32"))
    };
    let mut words = instruction.split_whitespace().skip_while(|word| word.starts_with(['%', '=']));
    match (words.next()?, words.next()?) {
        ("fence" | "atomicrmw" | "cmpxchg", _) | ("load" | "store", "atomic") => {
            Some("an atomic or fence of `core`")
        }
        _ => functions(instruction).any(is_bad_count).then_some("a bit count that is not 32 wide"),
    }
}

#[test]
fn faults_are_found_in_callees_and_in_constants_but_not_in_dead_code() {
    let faults = |body: &str| {
        let source = format!(
            "#![no_std] use core::sync::atomic::{{Ordering::*, *}};
             pub fn dead(n: u64) -> u32 {{ n.count_ones() }}
             #[inline(never)] fn callee(n: u64, word: &AtomicU32) -> u32 {{ {body} }}
             #[unsafe(no_mangle)] fn kernel(n: u64, word: &AtomicU32) -> u32 {{ callee(n, word) }}"
        );
        let sh = shell().unwrap();
        let rustc = cmd!(sh, "rustc - -O -Awarnings --crate-type=lib {UNTOUCHED_IR...} -o -");
        let ir = rustc.stdin(source).read().unwrap();
        Vec::from_iter(Program::of([&*ir].into_iter()).faults())
    };
    assert_eq!(faults("(n as u32).count_ones() + (n as u32).leading_zeros()"), [""; 0]);
    for (body, expected) in [
        ("n.trailing_zeros()", "a bit count"),
        ("(n as u8).leading_zeros()", "a bit count"),
        ("core::alloc::Layout::from_size_align(n as usize, 8).is_ok() as u32", "a bit count"),
        ("fence(Acquire); 0", "an atomic"),
        ("word.load(Acquire)", "an atomic"),
        ("word.fetch_add(1, Relaxed)", "an atomic"),
        ("panic!()", "no body"),
    ] {
        let found = faults(body);
        assert!(found.iter().any(|fault| fault.starts_with(expected)), "{body}: {found:?}");
    }
}
