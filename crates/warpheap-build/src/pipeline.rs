//! The steps from a kernel crate to a finished module.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use crate::architecture::Architecture;
use crate::backend::{Backend, Compiled};
use crate::cargo::{Build, Built};
use crate::host::Host;
use crate::inputs::Inputs;
use crate::kernels::Source;
use crate::root::{self, Root};
use crate::{Error, Kernels, Ptx};
use crate::{agreement, facts, library, link, machine_code, registers, thread_local, tools, traps};

/// Turns on the parts of warpheap that only this crate's back end can use.
const OWN_BACKEND: &str = "--cfg=warpheap_build";
const NO_INLINING: [&str; 2] = ["-Zinline-llvm=no", "-Zinline-mir=no"];

pub fn compile(kernels: &Kernels, target_dir: &Path) -> Result<Ptx, Error> {
    // A package that is its own kernel crate has its script run for the GPU too.
    if env::var_os("CARGO_CFG_TARGET_ARCH").is_some_and(|it| it == "nvptx64") {
        return Ok(Ptx::default());
    }
    let architecture = Architecture::named(&kernels.architecture)?;
    kernels.gpus.iter().try_for_each(|name| Architecture::named(name).map(drop))?;
    let flags = &[&format!("-Ctarget-cpu={}", architecture.name), OWN_BACKEND];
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
    // Cargo's own lock ends before its output has been read, and another build would replace that.
    let turn = tools::wait_for_turn(&target_dir.join("warpheap-build.lock"))?;
    let library = &library::prepare(target_dir)?;
    let root = &Root::of(manifest, &kernels.features, host, target_dir)?;
    let build = Build { manifest, root, flags, library, folder, target_dir };
    let built = build.run()?;
    let translate = |built: &Built| translate(built, &architecture, kernels.spare_stack);
    let Compiled { ptx, stack, has_global, warnings } = translate(&built).map_err(|error| {
        // The function that LLVM blames may only have had the cause inlined.
        let is_blame = |error: &Error| matches!(error, Error::Unsupported { .. });
        let apart = Build { flags: &[&flags[..], &NO_INLINING].concat(), ..build };
        let exact = || apart.run().and_then(|built| translate(&built)).err().filter(is_blame);
        is_blame(&error).then(exact).flatten().unwrap_or(error)
    })?;

    let mut warnings = built.warnings.clone() + &warnings;
    match &search {
        Some(Ok(host)) => agreement::check(host, manifest, &built.artifacts)?,
        Some(Err(reason)) if agreement::compiled(&built.artifacts).next().is_some() => {
            warnings += &format!("warning: cannot tell which warpheap the host has: {reason}\n");
        }
        _ => {}
    }
    let mut inputs = Inputs::of(root, &built, folder, target_dir)?;
    if let Some(lock) = host.map(Host::lock_file) {
        inputs.paths.extend([lock.with_extension("toml"), lock]);
    }
    drop(turn);

    let mut text =
        registers::limit(&thread_local::declare(&traps::defer_blame(&ptx)), kernels.max_registers);
    if let Some(need) = &stack {
        text = need.write_into(&text);
        if host.is_none_or(|host| host.dependencies("warpheap-launch").is_empty()) {
            warnings.extend(need.warning());
        }
    }
    let stack_bytes = stack.map(|need| need.bytes());
    text += &facts::declarations(stack_bytes.unwrap_or(0), has_global);
    let mut fatbin = None;
    if !kernels.gpus.is_empty() {
        let folder = target_dir.join("machine-code").join(root::key((manifest, &kernels.features)));
        fatbin = Some(machine_code::pack(&text, &architecture.name, &kernels.gpus, &folder)?);
        inputs.variables.insert(machine_code::TOOLKIT_VARIABLE.into());
    }
    Ok(Ptx { text, fatbin, stack_bytes, inputs, warnings })
}

fn translate(
    built: &Built,
    architecture: &Architecture,
    spare_stack: Option<usize>,
) -> Result<Compiled, Error> {
    let members =
        fs::read(&built.archive).and_then(|it| link::members(&it).map_err(io::Error::other));
    let bitcode = members.map_err(Error::at(&built.archive))?.into();
    let (kernel_crate, architecture) = (built.name.clone(), architecture.clone());
    Backend { bitcode, kernel_crate, architecture, spare_stack }.run()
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
            Some(package) => return Ok(package.manifest_path.clone().into()),
            None => "add it to this package's dependencies",
        },
        Some(Err(reason)) => reason,
        None => "only a build script has dependencies to look in",
    };
    Err(Error::UnknownPackage { name: name.into(), reason: reason.into() })
}
