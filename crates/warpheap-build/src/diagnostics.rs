//! Turns what Cargo and the compiler said into warnings, or into an error.

use std::path::Path;

use cargo_metadata::diagnostic::{Diagnostic, DiagnosticLevel};

use crate::Error;

/// How Cargo says that it could not get a dependency.
const FETCH_FAILURES: [&str; 6] = [
    "offline mode",
    "--offline",
    "failed to download",
    "network",
    "no matching package",
    "forgotten to be re-vendored",
];

/// Errors, and warnings about source code. The rest are about this crate's choice of flags.
pub fn render(diagnostics: &[Diagnostic], workspace: &Path) -> String {
    diagnostics
        .iter()
        .filter(|it| it.level != DiagnosticLevel::Warning || !it.spans.is_empty())
        .filter_map(|diagnostic| diagnostic.rendered.as_deref())
        .flat_map(|rendered| rendered.split_inclusive('\n'))
        .map(|line| with_full_path(line, workspace))
        .collect()
}

/// The compiler's paths start at the kernels' workspace, and the reader is in the host's.
fn with_full_path(line: &str, workspace: &Path) -> String {
    let text = line.trim_start();
    match text.strip_prefix("--> ").or_else(|| text.strip_prefix("::: ")) {
        Some(place) if !place.starts_with('<') => {
            format!("{}{}", &line[..line.len() - place.len()], workspace.join(place).display())
        }
        _ => line.to_owned(),
    }
}

/// Why Cargo failed. `rendered` has the compiler's part, and `stderr` Cargo's own.
pub fn failure(manifest: &Path, has_compiled: bool, rendered: String, stderr: &str) -> Error {
    let (manifest, mut output) = (manifest.to_owned(), rendered + stderr);
    if !has_compiled && FETCH_FAILURES.iter().any(|it| stderr.contains(it)) {
        return Error::MissingDependency { manifest, output };
    }
    if output.contains("can't find crate for `std`") {
        output +=
            "\nA GPU has no `std`: use `#![no_std]`, and `default-features = false` for warpheap.";
    }
    Error::Compile { manifest, output }
}
