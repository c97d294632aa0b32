//! The host and its kernels have the same warpheap, or the build says what to do.

use crate::project::{Project, script, write_warpheap};

const ANY: &str = "warpheap = '0.1'";

#[test]
fn an_update_of_the_host_alone_is_an_error_whose_advice_works() {
    let project = Project::new("updated", ANY, ANY);
    project.succeeds("cargo generate-lockfile", "");
    project.downgrade("Cargo.lock");
    // The kernels have no lock file yet, and by themselves would take the newest.
    project.succeeds("cargo run", "warpheap_0_1_0");
    project.settles();

    project.succeeds("cargo update", "");
    project.follow(&project.fails("cargo run", "the host has warpheap 0.1.1"), "cargo update");
    project.succeeds("cargo run", "warpheap_0_1_1");

    project.downgrade("kernels/Cargo.lock");
    project.fails("cargo run", "its kernels have 0.1.0");
    project.downgrade("Cargo.lock");
    project.succeeds("cargo run --frozen", "warpheap_0_1_0");
}

#[test]
fn two_commits_of_one_version_differ() {
    let repository = Project::empty("warpheap-in-git");
    write_warpheap(&repository.folder, "0.1.0", "old");
    repository.commit();
    let dependency = format!("warpheap = {}", repository.as_git());
    let mut project = Project::new("commits", &dependency, &dependency);
    project.variables.push(("CARGO_NET_OFFLINE", "false"));
    project.succeeds("cargo run", "warpheap_old");

    write_warpheap(&repository.folder, "0.1.0", "new");
    let commit = repository.commit();
    project.succeeds("cargo update", "");
    project.follow(&project.fails("cargo run", &commit), "cargo update");
    project.succeeds("cargo run", "warpheap_new");
}

#[test]
fn two_folders_of_one_version_differ() {
    let project = Project::new("copies", "warpheap.path = 'a'", "warpheap.path = '../b'");
    for copy in ["a", "b"] {
        write_warpheap(&project.folder.join(copy), "0.1.0", copy);
    }
    let error = project.fails("cargo run", "ask for the same warpheap as the host");
    assert!(!error.contains("cargo update"));
    project.edit("kernels/Cargo.toml", "../b", "../a");
    project.succeeds("cargo run", "warpheap_a");
}

#[test]
fn kernels_in_the_hosts_workspace_move_with_it() {
    let dependencies = format!("{ANY}\nmember-kernels.path = 'kernels'");
    let project = Project::new("member", &dependencies, ANY);
    project.edit("kernels/Cargo.toml", "[workspace]", "");
    project.succeeds("cargo run", "warpheap_0_1_1");
    project.downgrade("Cargo.lock");
    project.succeeds("cargo run --frozen", "warpheap_0_1_0");
    assert!(!project.folder.join("kernels/Cargo.lock").exists());

    project.write("build.rs", &script("dependency(\"member-kernels\")"));
    project.succeeds("cargo run --frozen", "warpheap_0_1_0");
    project.settles();
    project.write("build.rs", &script("dependency(\"misspelt\")"));
    project.fails("cargo run", "`misspelt`: add it to this package's dependencies");
}

#[test]
fn a_host_that_cannot_be_read_is_a_warning() {
    let project = Project::new("hidden", ANY, ANY);
    write_warpheap(&project.folder.join("copy"), "0.1.2", "copy");
    // Cargo does not pass its command line on.
    let line = "cargo build --config patch.crates-io.warpheap.path='copy'";
    project.succeeds(line, "cannot tell which warpheap the host has");
}
