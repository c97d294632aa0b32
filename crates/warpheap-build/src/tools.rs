//! Starts Cargo and the compiler: those of the outer build, if there is one.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, io};

use crate::Error;

pub const TARGET: &str = "nvptx64-nvidia-cuda";

/// `folder` decides which of Cargo's configuration files apply.
pub fn cargo(folder: &Path) -> Command {
    let mut cargo = tool("CARGO", "cargo");
    cargo.current_dir(folder).args(["--quiet", "--color=never"]);
    cargo
}

pub fn run(command: &mut Command) -> Result<Output, Error> {
    command.output().map_err(Error::at(command.get_program()))
}

/// The compiler's answer to `--print`.
pub fn rustc_print(what: &str) -> Result<String, Error> {
    let output = run(tool("RUSTC", "rustc").args(["--target", TARGET, "--print", what]))?;
    Ok(text(&output.stdout))
}

/// The shared library that the compiler has LLVM from, wherever its distribution has put that.
pub fn llvm_library() -> Result<PathBuf, Box<dyn std::error::Error>> {
    let compiler = Path::new(&rustc_print("sysroot")?).join("bin/rustc");
    let listing = text(&run(Command::new("ldd").arg(&compiler))?.stdout);
    let path = listing.lines().find_map(|line| {
        let (_, place) = line.trim().strip_prefix("libLLVM")?.split_once(" => ")?;
        Some(place.rsplit_once(" (")?.0.into())
    });
    Ok(path.ok_or_else(|| format!("{} links to no libLLVM", compiler.display()))?)
}

/// The manifest in `folder`, without `..` or links, and in a form that Cargo takes on Windows too.
pub fn manifest(folder: &Path) -> Result<PathBuf, Error> {
    locate(&folder.join("Cargo.toml"), &[])
}

/// The root manifest of a package's workspace.
pub fn workspace(manifest: &Path) -> Result<PathBuf, Error> {
    locate(manifest, &["--workspace"])
}

fn locate(manifest: &Path, flags: &[&str]) -> Result<PathBuf, Error> {
    // Cargo would go on to the folders above.
    manifest.metadata().map_err(Error::at(manifest))?;
    let mut command = cargo(&manifest.with_file_name("."));
    let output = run(command.args(["locate-project", "--message-format=plain"]).args(flags))?;
    if !output.status.success() {
        return Err(Error::Compile { manifest: manifest.into(), output: text(&output.stderr) });
    }
    Ok(text(&output.stdout).into())
}

/// Locks a file, until the result is dropped.
pub fn wait_for_turn(path: &Path) -> Result<File, Error> {
    let file = File::create(path).map_err(Error::at(path))?;
    match file.lock() {
        Err(error) if error.kind() != io::ErrorKind::Unsupported => Err(Error::at(path)(error)),
        _ => Ok(file),
    }
}

pub fn text(output: &[u8]) -> String {
    String::from_utf8_lossy(output).trim_end().to_owned()
}

fn tool(variable: &str, default: &str) -> Command {
    Command::new(env::var_os(variable).unwrap_or_else(|| default.into()))
}
