//! Takes a fingerprint of the code that gives a heap's metadata its meaning.
//!
//! A list of the layout's constants could miss one, and would miss a change in how they are used.

use std::{fs, io};

use walkdir::WalkDir;

#[path = "src/policy/fingerprint.rs"]
mod fingerprint;
use fingerprint::Fingerprint;

const LAYOUT_SOURCES: [&str; 6] = [
    "src/adaptors",
    "src/creation",
    "src/heap/header.rs",
    "src/policy/fault.rs",
    "src/policy/plan.rs",
    "src/policy/track.rs",
];

fn main() -> io::Result<()> {
    println!("cargo::rustc-check-cfg=cfg(warpheap_build)");
    let mut layout = Fingerprint::of("");
    for source in LAYOUT_SOURCES {
        println!("cargo::rerun-if-changed={source}");
        let walk = WalkDir::new(source).sort_by_file_name().into_iter();
        for entry in walk.filter_entry(|entry| entry.file_name() != "model_checks") {
            let path = entry?.into_path();
            if path.extension().is_some_and(|extension| extension == "rs") {
                layout = layout.wrapping(of_code(&fs::read_to_string(path)?));
            }
        }
    }
    println!("cargo::rustc-env=WARPHEAP_LAYOUT={:016x}", layout.bits());
    Ok(())
}

/// Comments, indentation and line endings do not count.
fn of_code(source: &str) -> Fingerprint {
    let lines = source.lines().filter_map(|line| line.split("//").next()).map(str::trim);
    Fingerprint::of(&lines.collect::<String>())
}
