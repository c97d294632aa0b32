//! The Cargo command that turns a library crate into PTX.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use serde_json::Value;

use crate::root::{self, Root};
use crate::{Error, diagnostics, library, tools};

/// Cargo sets these for the host's build script. It would add the kernels' own, and remove none.
const HOST_VARIABLES: [&str; 2] = ["CARGO_FEATURE_", "CARGO_CFG_"];

pub struct Build<'a> {
    /// The kernel crate's.
    pub manifest: &'a Path,
    pub root: &'a Root,
    pub flags: &'a str,
    pub library: &'a Path,
    /// Where Cargo runs.
    pub folder: &'a Path,
    pub target_dir: &'a Path,
}

pub struct Built {
    pub assembly: String,
    /// The static library that came with it.
    pub archive: PathBuf,
    pub messages: Vec<Value>,
    pub warnings: String,
}

impl Build<'_> {
    pub fn run(&self) -> Result<Built, Error> {
        let output = tools::run(&mut self.command())?;
        let messages: Vec<Value> =
            serde_json::Deserializer::from_slice(&output.stdout).into_iter().flatten().collect();
        let warnings = diagnostics::render(&messages, &self.root.workspace);
        let Some(archive) = archive(&messages).filter(|_| output.status.success()) else {
            let stderr = tools::text(&output.stderr);
            return Err(diagnostics::failure(self.manifest, &messages, warnings, &stderr));
        };
        let file = assembly_of(&archive).map_err(Error::at(&archive))?;
        let assembly = fs::read_to_string(&file).map_err(Error::at(&file))?;
        Ok(Built { assembly, archive, messages, warnings })
    }

    fn command(&self) -> Command {
        let mut cargo = tools::cargo(self.folder);
        cargo
            .args(["rustc", "--lib", "--release", "--message-format=json"])
            .args(["--target", tools::TARGET, "-Zbuild-std=core,alloc", "-Zbuild-std-features="])
            // With fat LTO a static library is one module, so its assembly needs no linker.
            .arg("--crate-type=staticlib")
            .args(["--features", &self.root.features.join(",")])
            .args(self.root.is_locked.then_some("--locked"))
            .args([Path::new("--manifest-path"), &self.root.manifest])
            .args([Path::new("--target-dir"), self.target_dir])
            .args(["--", "--emit=asm"])
            // In a shared folder, Cargo takes two workspaces' crates of one name for the same. So the
            // kernel crate gets a flag of its own, and other crates are told apart by their contents.
            .arg(format!("--cfg=warpheap_{}", root::key(self.manifest)))
            .env("CARGO_UNSTABLE_CHECKSUM_FRESHNESS", "true")
            .env("CARGO_PROFILE_RELEASE_LTO", "fat")
            .env("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "1")
            .env("CARGO_PROFILE_RELEASE_PANIC", "abort")
            .env("CARGO_PROFILE_RELEASE_DEBUG", "false")
            .env("CARGO_ENCODED_RUSTFLAGS", self.flags)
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

/// The root package is compiled last.
fn archive(messages: &[Value]) -> Option<PathBuf> {
    let artifact = messages.iter().rfind(|message| message["reason"] == "compiler-artifact")?;
    artifact["filenames"][0].as_str().map(PathBuf::from)
}

/// Cargo keeps a build for each set of features, flags, dependencies and compiler, and names only a
/// copy of the current one's library. The original is `libNAME-HASH.a`, beside `NAME-HASH.s`.
fn assembly_of(archive: &Path) -> io::Result<PathBuf> {
    let current = fs::read(archive)?;
    for entry in fs::read_dir(archive.with_file_name("deps"))? {
        let entry = entry?;
        if let Some(name) = entry.file_name().to_str().and_then(|name| name.strip_prefix("lib"))
            && entry.metadata()?.len() == current.len() as u64
            && fs::read(entry.path())? == current
        {
            return Ok(entry.path().with_file_name(name).with_extension("s"));
        }
    }
    Err(io::Error::new(io::ErrorKind::NotFound, "Cargo kept no assembly for this library"))
}
