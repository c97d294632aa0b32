//! Uses warpheap as a user does: from projects outside the checkout.

use std::path::Path;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::snapshot::snapshot;
use crate::workspace::{root, shell};
use crate::{lint, setup, two_builds};

const CRATES: [&str; 4] = ["warpheap", "warpheap-build", "warpheap-cuda", "warpheap-launch"];
const FOUR_TRIANGLES: &str = "1 2\n1 3\n1 4\n2 3\n2 4\n3 4\n4 1\n";

/// With `keep`, the GPU versions are built and copied there, for another machine to run.
pub fn check(has_gpu: bool, keep: Option<&Path>) -> Result<()> {
    let sh = shell()?;
    let scratch = sh.create_temp_dir()?;
    let (scratch, programs) = (scratch.path(), root().join("target/outside/debug"));
    let sources = [("packages", from_packages(&sh, scratch)?), ("git", from_git(scratch)?)];
    keep.map(|folder| sh.create_dir(folder)).transpose()?;
    sh.set_var("CARGO_TARGET_DIR", root().join("target/outside"));
    sh.set_var("CARGO_PROFILE_DEV_DEBUG", "false");

    for (name, patches) in &sources {
        let project = scratch.join(format!("graph-from-{name}"));
        copy_graph_example(&sh, &project, patches)?;
        let _inside = sh.push_dir(project);
        let features = if has_gpu || keep.is_some() { "cuda" } else { "" };
        cmd!(sh, "cargo build --package warpheap-graph --features={features}").run()?;
        if let Some(folder) = keep {
            sh.copy_file(programs.join("graph"), folder.join(format!("graph-from-{name}")))?;
            continue;
        }
        sh.write_file("edges.txt", FOUR_TRIANGLES)?;
        let printed = cmd!(sh, "{programs}/graph edges.txt").read()?;
        ensure!(printed.contains("vertices 4\nedges 6\ntriangles 4\n"), "from {name}:\n{printed}");
    }

    two_builds::check(&sh, &scratch.join("crates/warpheap"), scratch)?;

    let starter = scratch.join("starter");
    copy_starter(&sh, &starter, scratch)?;
    let _inside = sh.push_dir(starter);
    cmd!(sh, "cargo clippy --workspace --all-targets -- -D warnings").run()?;
    cmd!(sh, "cargo test --package starter-kernels").env_remove("CUDA_LIBRARY_PATH").run()?;
    lint::clippy_for_the_gpu(&sh, "kernels/Cargo.toml")?;
    cmd!(sh, "cargo build").run()?;
    if let Some(folder) = keep {
        sh.copy_file(programs.join("starter"), folder)?;
    } else if has_gpu {
        let printed = cmd!(sh, "{programs}/starter").read()?;
        ensure!(
            printed == "28 has the divisors [1, 2, 4, 7, 14, 28]",
            "the starter printed {printed}"
        );
    }
    with_other_toolchains(&sh, scratch)
}

/// Builds the current folder's project in the layout that Cargo has from 1.100 on, and with the newest Rust.
fn with_other_toolchains(sh: &Shell, scratch: &Path) -> Result<()> {
    let build = |cargo: &Path, name: &str| {
        cmd!(sh, "{cargo} build")
            .env("CARGO_TARGET_DIR", scratch.join(name))
            .env_remove("WARPHEAP_TARGET_DIR")
    };
    build(Path::new("cargo"), "new-layout")
        .env("RUSTC_BOOTSTRAP", "1")
        .env("CARGO_UNSTABLE_BUILD_DIR_NEW_LAYOUT", "true")
        .run()?;
    let programs = setup::newest_rust()?;
    cmd!(sh, "{programs}/rustc --version").run()?;
    let newest = build(&programs.join("cargo"), "newest").env("RUSTC", programs.join("rustc"));
    Ok(newest.env_remove(setup::SOURCES_VARIABLE).env_remove("CARGO").run()?)
}

/// Unpacks each crate's package into `scratch/crates`, and returns a manifest's patches to them.
fn from_packages(sh: &Shell, scratch: &Path) -> Result<String> {
    let packages = CRATES.map(|name| format!("--package={name}"));
    cmd!(sh, "cargo package --quiet --allow-dirty --no-verify {packages...} --target-dir target")
        .run()?;
    let unpack = |name: &str| {
        let folder = sh.create_dir(scratch.join("crates").join(name))?;
        let package = format!("target/package/{name}-{}.crate", env!("CARGO_PKG_VERSION"));
        cmd!(sh, "tar -xmf {package} --strip-components=1 -C {folder}").quiet().run()?;
        Ok(format!("{name} = {{ path = {folder:?} }}\n"))
    };
    CRATES.into_iter().map(unpack).collect()
}

/// A manifest's patches to a [`snapshot`].
fn from_git(scratch: &Path) -> Result<String> {
    let url = snapshot(scratch)?;
    Ok(CRATES.map(|name| format!("{name} = {{ git = {url:?} }}\n")).concat())
}

/// The example and its kernels, with warpheap as a dependency by version.
fn copy_graph_example(sh: &Shell, project: &Path, patches: &str) -> Result<()> {
    let members = ["examples/graph", "kernels/graph"];
    for member in members {
        let parent = sh.create_dir(project.join(member).with_file_name(""))?;
        cmd!(sh, "cp -r {member} {parent}").quiet().run()?;
    }
    let original = sh.read_file("Cargo.toml")?;
    let shared = &original[original.find("[workspace.package]").unwrap_or(0)..];
    let without_paths =
        |text: String, name| text.replace(&format!("path = \"crates/{name}\", "), "");
    let shared = CRATES.into_iter().fold(shared.to_owned(), without_paths);
    let manifest = format!(
        "[workspace]\nresolver = \"3\"\nmembers = {members:?}\n{shared}\n[patch.crates-io]\n{patches}"
    );
    Ok(sh.write_file(project.join("Cargo.toml"), manifest)?)
}

/// The starter, pointed at the unpacked packages.
fn copy_starter(sh: &Shell, project: &Path, scratch: &Path) -> Result<()> {
    let files = ["Cargo.toml", "build.rs", "src/main.rs"];
    let kernel_files = ["kernels/Cargo.toml", "kernels/src/lib.rs", "kernels/tests/on_cpu.rs"];
    for file in files.into_iter().chain(kernel_files) {
        let text = sh.read_file(root().join("examples/starter").join(file))?;
        sh.write_file(project.join(file), text.replace("../../crates", "../crates"))?;
    }
    // The packaged crates ask for these by version.
    let line = |name| format!("{name} = {{ path = {:?} }}\n", scratch.join("crates").join(name));
    let patch = format!("[patch.crates-io]\n{}", ["warpheap", "warpheap-cuda"].map(line).concat());
    let manifest = project.join("Cargo.toml");
    Ok(sh.write_file(&manifest, sh.read_file(&manifest)? + &patch)?)
}
