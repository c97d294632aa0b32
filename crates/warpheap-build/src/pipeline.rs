//! The steps from a kernel crate to a finished module.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::{env, io};

use crate::cargo::Build;
use crate::host::Host;
use crate::inputs::Inputs;
use crate::root::{self, Root};
use crate::stack::Shortage;
use crate::{Error, Kernels, Ptx, Source};
use crate::{agreement, architecture, atomics, builtins, library, registers, tools, traps};

pub fn compile(kernels: &Kernels, target_dir: &Path) -> Result<Ptx, Error> {
    // A package that is its own kernel crate has its script run for the GPU too.
    if env::var_os("CARGO_CFG_TARGET_ARCH").is_some_and(|it| it == "nvptx64") {
        return Ok(Ptx { text: String::new(), inputs: Inputs::default(), warnings: String::new() });
    }
    let flags = &architecture::flags(&kernels.architecture)?;
    let search = Host::find();
    let host = search.as_ref().and_then(|search| search.as_ref().ok());
    let manifest = &match &kernels.source {
        Source::Folder(folder) => in_folder(folder)?,
        Source::Dependency(name) => dependency(name, search.as_ref())?,
    };
    let folder = &match host {
        Some(host) => host.folder.clone(),
        None => env::current_dir().map_err(Error::at("."))?,
    };

    // Cargo takes a workspace whose path has `..` in it for another one.
    let target_dir = &fs::create_dir_all(target_dir)
        .and_then(|()| dunce::canonicalize(target_dir))
        .map_err(Error::at(target_dir))?;
    let _turn = wait_for_turn(target_dir)?;
    let library = &library::prepare(target_dir)?;
    let root = &Root::of(manifest, &kernels.features, host, target_dir)?;
    let built = Build { manifest, root, flags, library, folder, target_dir }.run()?;

    let mut warnings = built.warnings.clone() + &atomics::warnings(&built.assembly);
    match &search {
        Some(Ok(host)) => agreement::check(host, manifest, &built.messages)?,
        Some(Err(reason)) if agreement::compiled(&built.messages).next().is_some() => {
            warnings += &format!("warning: cannot tell which warpheap the host has: {reason}\n");
        }
        _ => {}
    }
    let mut inputs = Inputs::of(root, &built, folder, target_dir)?;
    if let Some(lock) = host.map(Host::lock_file) {
        inputs.paths.extend([lock.with_extension("toml"), lock]);
    }
    let mut text = traps::defer_blame(&builtins::define(&built.assembly));
    if let Some(shortage) = Shortage::find(&built.assembly) {
        text += &shortage.note();
        if host.is_none_or(|host| host.dependencies("warpheap-launch").is_empty()) {
            warnings += &shortage.warning();
        }
    }
    Ok(Ptx { text: registers::limit(&text, kernels.max_registers), inputs, warnings })
}

fn in_folder(folder: &Path) -> Result<PathBuf, Error> {
    if root::is_packaged(Path::new("Cargo.toml")) && !folder.exists() {
        let reason = "`cargo package` leaves out a folder that has a Cargo.toml. Publish the kernel \
                      crate, depend on it, and name it with `Kernels::dependency`";
        return Err(Error::UnknownPackage {
            name: folder.display().to_string(),
            reason: reason.into(),
        });
    }
    tools::manifest(folder)
}

/// The manifest of the host's dependency `name`.
fn dependency(name: &str, search: Option<&Result<Host, String>>) -> Result<PathBuf, Error> {
    let reason = match search {
        Some(Ok(host)) => match host.dependencies(name).first() {
            Some(package) => return Ok(package.manifest().into()),
            None => "add it to this package's dependencies",
        },
        Some(Err(reason)) => reason,
        None => "only a build script has dependencies to look in",
    };
    Err(Error::UnknownPackage { name: name.into(), reason: reason.into() })
}

/// Cargo's own lock ends before its output has been read, and another build would replace that.
fn wait_for_turn(target_dir: &Path) -> Result<File, Error> {
    let path = target_dir.join("warpheap-build.lock");
    let file = File::create(&path).map_err(Error::at(&path))?;
    match file.lock() {
        Err(error) if error.kind() != io::ErrorKind::Unsupported => Err(Error::at(path)(error)),
        _ => Ok(file),
    }
}
