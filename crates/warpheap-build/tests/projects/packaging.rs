//! Packages crates that have kernels, and builds programs from the packages.

use std::fs;
use std::path::PathBuf;
use std::time::SystemTime;

use walkdir::WalkDir;

use crate::project::{
    BUILDER, PTX, Project, manifest, release, scratch, script, vendor, versioned_kernels,
    write_warpheap,
};

const ANY: &str = "warpheap = '0.1'";

/// `cargo package` builds what it has packed, too.
fn publish(project: &Project, name: &str) {
    project.succeeds(&format!("cargo package --allow-dirty --package {name}"), "Verifying");
    // Other tests read the vendor folder, so the package appears there at once, and then stays.
    let (name, folder) = (format!("{name}-0.1.0"), project.folder.join(".unpacked"));
    fs::create_dir_all(&folder).unwrap();
    let package = scratch().join(format!("target/package/{name}.crate"));
    project.succeeds(&format!("tar -xf \"{}\" -C .unpacked", package.display()), "");
    release(&folder.join(&name));
    if !vendor().join(&name).exists() {
        fs::rename(folder.join(&name), vendor().join(&name)).unwrap();
    }
}

fn files(package: &str) -> Vec<(PathBuf, SystemTime)> {
    let entries = WalkDir::new(vendor().join(format!("{package}-0.1.0"))).sort_by_file_name();
    let entries = entries.into_iter().map(Result::unwrap);
    entries.map(|it| (it.path().into(), it.metadata().unwrap().modified().unwrap())).collect()
}

/// A program on `library` has kernels with its own warpheap, whichever the packages were made with.
fn use_from_a_program(library: &str, kernels: &str) {
    let before = [library, kernels].map(files);
    let name = format!("uses-{library}");
    let program = Project::empty(&name);
    let tables = format!("[workspace]\n[dependencies]\n{ANY}\n{library} = '0.1'\n");
    program.write("Cargo.toml", &manifest(&name, &tables));
    program.write("src/main.rs", &format!("fn main() {{ print!(\"{{}}\", {library}::PTX) }}"));
    program.succeeds("cargo run", "warpheap_0_1_1");
    program.downgrade("Cargo.lock");
    assert!(program.succeeds("cargo run --frozen", "warpheap_0_1_0").contains("extra_on"));
    program.settles();

    write_warpheap(&program.folder.join("copy"), "0.1.0", "patched");
    let patch = "[patch.crates-io]\nwarpheap.path = 'copy'";
    program.write("Cargo.toml", &manifest(&name, &(tables + patch)));
    program.succeeds("cargo run", "warpheap_patched");
    assert_eq!([library, kernels].map(files), before, "the build wrote into a package");
}

fn library(name: &str, dependencies: &str, kernels: &str, source: &str) -> Project {
    let project = Project::empty(name);
    let tables = format!("[workspace]\n{BUILDER}[dependencies]\n{ANY}\n{dependencies}");
    project.write("Cargo.toml", &manifest(name, &tables));
    project.write("build.rs", &script(&format!("{kernels}.feature(\"extra\")")));
    project.write("src/lib.rs", &format!("{source}\npub const PTX: &str = {PTX};"));
    project
}

const FEATURE: &str = "[features]\nextra = []\n";
const EXTRA: &str = r#"#[cfg(feature = "extra")] #[unsafe(no_mangle)] pub fn extra_on() {}"#;

#[test]
fn a_package_can_be_its_own_kernel_crate() {
    let project = library("whole", FEATURE, "new(\".\")", &(versioned_kernels() + EXTRA));
    publish(&project, "whole");
    use_from_a_program("whole", "whole");
}

#[test]
fn a_package_can_have_its_kernels_in_a_dependency() {
    let dependency = "split-kernels = { path = 'kernels', version = '0.1' }";
    let project = library("split", dependency, "dependency(\"split-kernels\")", "");
    let tables = format!("{FEATURE}[dependencies]\n{ANY}");
    project.write("kernels/Cargo.toml", &manifest("split-kernels", &tables));
    project.write("kernels/src/lib.rs", &(versioned_kernels() + EXTRA));
    publish(&project, "split-kernels");
    publish(&project, "split");
    use_from_a_program("split", "split-kernels");
}

#[test]
fn a_dependency_can_be_for_the_gpu_alone() {
    let table = "[target.'cfg(target_arch = \"nvptx64\")'.dependencies]";
    let project = Project::new("lone", &format!("{table}\nlone-kernels.path = 'kernels'"), ANY);
    project.edit("kernels/Cargo.toml", "[workspace]", "");
    project.write("build.rs", &script("dependency(\"lone-kernels\")"));
    assert!(!project.succeeds("cargo run", "warpheap_0_1_1").contains("Compiling lone-kernels"));
}

#[test]
fn a_folder_that_the_package_leaves_out_is_an_error_with_advice() {
    let project = Project::new("left-out", "", ANY);
    project.fails("cargo package --allow-dirty", "Kernels::dependency");
}
