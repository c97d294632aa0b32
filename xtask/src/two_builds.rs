//! Opens one build's heap with other builds of warpheap, as a separately compiled kernel does.

use std::path::Path;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

const CLASSES: &str = "src/creation/scatter/constants.rs";

/// Each build's name, and its edit to the size classes.
const BUILDS: [(&str, &str, &str); 2] = [
    ("commented", "pub const FEWEST_SLOTS", "// A remark.\npub const FEWEST_SLOTS"),
    ("changed", "const STEPS_PER_DOUBLING: u32 = 32", "const STEPS_PER_DOUBLING: u32 = 16"),
];

const PROGRAM: &str = r#"fn main() {
    let heap = warpheap::Allocator::<warpheap::Scatter, _>::new(warpheap::HostPool::default(), 1 << 20).unwrap();
    let bits = heap.handle().to_bits();
    let commented = unsafe { commented::Handle::<commented::Scatter>::from_bits(bits).heap() };
    print!("{} {} ", commented.is_ok(), heap.synchronize().is_ok());
    let changed = unsafe { changed::Handle::<changed::Scatter>::from_bits(bits).heap() };
    print!("{} {}", changed.is_ok(), heap.synchronize().is_ok());
}"#;

/// `package` is the unpacked crate. A new version number is no mismatch, and a new layout is.
pub fn check(sh: &Shell, package: &Path, scratch: &Path) -> Result<()> {
    let mut manifest = format!(
        "[package]\nname = \"two-builds\"\nedition = \"2024\"\n[dependencies]\nwarpheap.path = {package:?}\n"
    );
    let version = concat!("\nversion = \"", env!("CARGO_PKG_VERSION"), "\"");
    for (major, (name, before, after)) in (100..).zip(BUILDS) {
        let copy = scratch.join(name);
        cmd!(sh, "cp -r {package} {copy}").quiet().run()?;
        replace(sh, &copy.join("Cargo.toml"), version, &format!("\nversion = \"{major}.0.0\""))?;
        replace(sh, &copy.join(CLASSES), before, after)?;
        manifest += &format!("{name} = {{ package = \"warpheap\", path = {copy:?} }}\n");
    }
    let _inside = sh.push_dir(sh.create_dir(scratch.join("two-builds"))?);
    sh.write_file("Cargo.toml", manifest)?;
    sh.write_file("src/main.rs", PROGRAM)?;
    let printed = cmd!(sh, "cargo run --quiet").read()?;
    ensure!(printed == "true true false false", "opened and synchronized: {printed}");
    Ok(())
}

fn replace(sh: &Shell, file: &Path, before: &str, after: &str) -> Result<()> {
    let text = sh.read_file(file)?;
    ensure!(text.contains(before), "{} no longer has `{before}`", file.display());
    Ok(sh.write_file(file, text.replacen(before, after, 1))?)
}
