//! Builds a host crate whose build script compiles kernels, and changes what they read.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const KERNELS: &str = r#"#![no_std]
#[panic_handler] fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }
#[unsafe(export_name = include_str!("../data folder/name"))] pub fn included() {}
#[unsafe(export_name = env!("PROBE_READ"))] pub fn read() {}
#[unsafe(export_name = env!("PASSED_ON"))] pub fn passed_on() {}"#;

const KERNELS_SCRIPT: &str = r#"fn main() {
    println!("cargo::rerun-if-env-changed=PROBE_SCRIPT");
    println!("cargo::rustc-env=PASSED_ON={}", std::env::var("PROBE_SCRIPT").unwrap());
}"#;

const HOST_SCRIPT: &str =
    r#"fn main() { warpheap_build::Kernels::new("kernels").write_to_out_dir("k.ptx") }"#;
const HOST: &str =
    r#"fn main() { print!("{}", include_str!(concat!(env!("OUT_DIR"), "/k.ptx"))) }"#;

fn project() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("rebuilt")
}

fn write(file: &str, text: &str) {
    let path = project().join(file);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

/// Returns whether Cargo compiled the host.
fn build_and_expect([included, read, script]: [&str; 3]) -> bool {
    let output = Command::new(env!("CARGO"))
        .current_dir(project())
        .args(["run", "--offline", "--color=never", "--target-dir=target"])
        .envs([("PROBE_READ", read), ("PROBE_SCRIPT", script)])
        .output()
        .unwrap();
    let [ptx, log] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    for name in [included, read, script] {
        assert!(ptx.contains(name), "the PTX lacks {name}:\n{ptx}\n{log}");
    }
    log.contains("Compiling host")
}

#[test]
fn the_ptx_follows_included_files_and_variables() {
    let manifest = |name| format!("[package]\nname = '{name}'\nedition = '2024'\n[workspace]\n");
    let builder = format!("warpheap-build.path = '{}'", env!("CARGO_MANIFEST_DIR"));
    write("Cargo.toml", &format!("{}[build-dependencies]\n{builder}", manifest("host")));
    write("build.rs", HOST_SCRIPT);
    write("src/main.rs", HOST);
    write("kernels/Cargo.toml", &manifest("kernels"));
    write("kernels/build.rs", KERNELS_SCRIPT);
    write("kernels/src/lib.rs", KERNELS);
    write("kernels/data folder/name", "file_1");
    build_and_expect(["file_1", "read_1", "script_1"]);

    write("kernels/data folder/name", "file_2");
    build_and_expect(["file_2", "read_1", "script_1"]);
    build_and_expect(["file_2", "read_2", "script_1"]);
    build_and_expect(["file_2", "read_2", "script_2"]);
    assert!(!build_and_expect(["file_2", "read_2", "script_2"]), "nothing had changed");
}
