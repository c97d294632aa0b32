//! Changes what the kernels are compiled from, and expects the PTX to follow.

use crate::project::{PANIC_HANDLER, Project, manifest};

/// A folder of its own, since one that the old layout has used would still have the old files.
const NEW_LAYOUT: [(&str, &str); 2] = [
    ("CARGO_UNSTABLE_BUILD_DIR_NEW_LAYOUT", "true"),
    ("WARPHEAP_TARGET_DIR", concat!(env!("CARGO_TARGET_TMPDIR"), "/kernels-in-the-new-layout")),
];

fn kernels(project: &Project, items: &str) {
    project.write("kernels/src/lib.rs", &format!("#![no_std]\n{PANIC_HANDLER}{items}"));
}

#[test]
fn the_ptx_follows_included_files_and_variables() {
    follows_included_files_and_variables("reads", &[]);
}

fn follows_included_files_and_variables(name: &str, settings: &[(&'static str, &'static str)]) {
    let mut project = Project::new(name, "", "");
    kernels(
        &project,
        r#"#[unsafe(export_name = include_str!("../data folder/name"))] pub fn included() {}
        #[unsafe(export_name = env!("PROBE_READ"))] pub fn read() {}
        #[unsafe(export_name = env!("PASSED_ON"))] pub fn passed_on() {}
        #[unsafe(export_name = env!("BUILT_IN"))] pub fn built_in() {}"#,
    );
    project.write(
        "kernels/build.rs",
        r#"fn main() {
            println!("cargo::rerun-if-env-changed=PROBE_SCRIPT");
            println!("cargo::rustc-env=PASSED_ON={}", std::env::var("PROBE_SCRIPT").unwrap());
            println!("cargo::rustc-env=BUILT_IN={}", env!("PROBE_BUILT"));
        }"#,
    );
    project.write("kernels/data folder/name", "file_1");
    project.variables =
        vec![("PROBE_READ", "read_1"), ("PROBE_SCRIPT", "script_1"), ("PROBE_BUILT", "built_1")];
    project.variables.extend(settings);
    project.settles();

    project.write("kernels/data folder/name", "file_2");
    project.succeeds("cargo run", "file_2");
    for change in
        [("PROBE_READ", "read_2"), ("PROBE_SCRIPT", "script_2"), ("PROBE_BUILT", "built_2")]
    {
        project.variables.push(change);
        project.succeeds("cargo run", change.1);
    }
    project.settles();
}

#[test]
fn a_script_that_names_no_input_depends_on_its_whole_package() {
    let project = Project::new("silent", "", "");
    kernels(&project, r#"#[unsafe(export_name = env!("NAME"))] pub fn named() {}"#);
    project.write(
        "kernels/build.rs",
        r#"fn main() { println!("cargo::rustc-env=NAME={}", std::fs::read_to_string("name").unwrap()) }"#,
    );
    project.write("kernels/name", "name_1");
    project.settles();
    project.write("kernels/name", "name_2");
    project.succeeds("cargo run", "name_2");
}

#[test]
fn the_ptx_follows_features_that_a_dependency_inherits() {
    let project = Project::new("inherits", "", "outer.path = '../other/outer'");
    kernels(&project, "extern crate outer;");
    let workspace =
        "[workspace]\n[workspace.dependencies]\ninner = { path = 'inner', features = [] }";
    project.write("other/Cargo.toml", workspace);
    let outer = manifest("outer", "[dependencies]\ninner.workspace = true");
    project.write("other/outer/Cargo.toml", &outer);
    project.write("other/outer/src/lib.rs", "#![no_std] extern crate inner;");
    project.write("other/inner/Cargo.toml", &manifest("inner", "[features]\nextra = []"));
    let inner = r#"#![no_std] #[cfg(feature = "extra")] #[unsafe(no_mangle)] pub fn extra_on() {}"#;
    project.write("other/inner/src/lib.rs", inner);
    project.settles();

    project.edit("other/Cargo.toml", "[]", "['extra']");
    project.succeeds("cargo run", "extra_on");
    // Cargo has this build already, and compiles nothing.
    project.edit("other/Cargo.toml", "['extra']", "[]");
    assert!(!project.succeeds("cargo run", ".target").contains("extra_on"));
}

#[test]
fn the_ptx_follows_cargos_configuration() {
    let project = Project::new("configured", "", "");
    kernels(&project, "#[cfg(debug_assertions)] #[unsafe(no_mangle)] pub fn asserting() {}");
    let setting = "profile.release.package.configured-kernels.debug-assertions = false";
    project.write(".cargo/config.toml", setting);
    project.settles();
    project.edit(".cargo/config.toml", "false", "true");
    project.succeeds("cargo run", "asserting");
}

#[test]
fn the_hosts_features_and_target_do_not_reach_the_kernels_script() {
    let project = Project::new("leaks", "[features]\nof-the-host = []", "");
    kernels(&project, "");
    project.write(
        "kernels/build.rs",
        r#"fn main() {
            for name in ["CARGO_FEATURE_OF_THE_HOST", "CARGO_CFG_UNIX", "CARGO_CFG_WINDOWS"] {
                assert!(std::env::var_os(name).is_none(), "{name}");
            }
        }"#,
    );
    project.succeeds("cargo run --features of-the-host", ".target");
}

#[test]
fn a_missing_function_is_a_warning_of_the_hosts_build() {
    let project = Project::new("warns", "", "");
    kernels(
        &project,
        r#"unsafe extern "C" { safe fn getpid() -> u32; }
        #[unsafe(no_mangle)] pub fn ask() -> u32 { getpid() }"#,
    );
    project.succeeds("cargo build", "calls `getpid`, which a GPU does not have");
}

#[test]
fn the_ptx_follows_its_inputs_in_the_layout_of_cargo_1_100() {
    follows_included_files_and_variables("reads-anew", &NEW_LAYOUT);
}
