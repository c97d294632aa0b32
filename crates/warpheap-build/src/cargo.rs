//! The Cargo command that turns a library crate into bitcode.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use cargo_metadata::{Artifact, BuildScript, Message};

use crate::root::{self, Root};
use crate::{Error, diagnostics, library, tools};

/// Cargo sets these for the host's build script. It would add the kernels' own, and remove none.
const HOST_VARIABLES: [&str; 2] = ["CARGO_FEATURE_", "CARGO_CFG_"];

#[derive(Clone, Copy)]
pub struct Build<'a> {
    /// The kernel crate's.
    pub manifest: &'a Path,
    pub root: &'a Root,
    pub flags: &'a [&'a str],
    pub library: &'a Path,
    /// Where Cargo runs.
    pub folder: &'a Path,
    pub target_dir: &'a Path,
}

pub struct Built {
    /// The name of the crate that Cargo was asked for.
    pub name: String,
    /// Its static library.
    pub archive: PathBuf,
    pub artifacts: Vec<Artifact>,
    pub scripts: Vec<BuildScript>,
    pub warnings: String,
}

impl Build<'_> {
    pub fn run(&self) -> Result<Built, Error> {
        let output = tools::run(&mut self.command())?;
        let (mut artifacts, mut scripts, mut said) = (Vec::new(), Vec::new(), Vec::new());
        for message in Message::parse_stream(output.stdout.as_slice()).flatten() {
            match message {
                Message::CompilerArtifact(artifact) => artifacts.push(artifact),
                Message::BuildScriptExecuted(script) => scripts.push(script),
                Message::CompilerMessage(message) => said.push(message.message),
                _ => {}
            }
        }
        let warnings = diagnostics::render(&said, &self.root.workspace);
        // The root package is compiled last.
        let Some(root) = artifacts.last().filter(|_| output.status.success()) else {
            let has_compiled = !(artifacts.is_empty() && said.is_empty());
            let stderr = tools::text(&output.stderr);
            return Err(diagnostics::failure(self.manifest, has_compiled, warnings, &stderr));
        };
        let (name, archive) = (root.target.name.clone(), root.filenames[0].clone().into());
        Ok(Built { name, archive, artifacts, scripts, warnings })
    }

    fn command(&self) -> Command {
        let mut cargo = tools::cargo(self.folder);
        cargo
            .args(["rustc", "--lib", "--release", "--message-format=json"])
            .args(["--target", tools::TARGET, "-Zbuild-std=core,alloc", "-Zbuild-std-features="])
            // With fat LTO a static library is one module, so it needs no linker.
            .arg("--crate-type=staticlib")
            .args(["--features", &self.root.features.join(",")])
            .args(self.root.is_locked.then_some("--locked"))
            .args([Path::new("--manifest-path"), &self.root.manifest])
            .args([Path::new("--target-dir"), self.target_dir])
            // In a shared folder, Cargo takes two workspaces' crates of one name for the same. So the
            // kernel crate gets a flag of its own, and other crates are told apart by their contents.
            .args(["--", &format!("--cfg=warpheap_{}", root::key(self.manifest))])
            .env("CARGO_UNSTABLE_CHECKSUM_FRESHNESS", "true")
            .env("CARGO_BUILD_FINGERPRINT", "content")
            .env("CARGO_PROFILE_RELEASE_LTO", "fat")
            .env("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "1")
            .env("CARGO_PROFILE_RELEASE_PANIC", "abort")
            .env("CARGO_PROFILE_RELEASE_DEBUG", "false")
            .env("CARGO_ENCODED_RUSTFLAGS", self.flags.join("\x1f"))
            .env("RUSTC_BOOTSTRAP", "1")
            .env(library::VARIABLE, self.library)
            // The outer build holds a lock on its own folder, and may be running under Clippy.
            .env("CARGO_BUILD_BUILD_DIR", self.target_dir)
            .env_remove("RUSTC_WORKSPACE_WRAPPER");
        for (name, _) in env::vars_os() {
            if HOST_VARIABLES.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                cargo.env_remove(name);
            }
        }
        cargo
    }
}
