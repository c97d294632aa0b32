//! Writes and compiles small kernel crates.

use std::fs;
use std::path::{Path, PathBuf};

use warpheap_build::{Error, Kernels, Ptx};

pub const MANIFEST: &str =
    "[package]\nname = 'probe'\nedition = '2024'\n[features]\nextra = []\n[workspace]\n";
const PRELUDE: &str = "#![no_std]\n#![allow(unused_features, internal_features)]\n\
    #![feature(abi_ptx, stdarch_nvptx, link_llvm_intrinsics, asm_experimental_arch)]\n\
    #[panic_handler] fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }\n";

pub fn folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

pub fn write(name: &str, body: &str) -> Kernels {
    let folder = folder(name);
    fs::create_dir_all(folder.join("src")).unwrap();
    fs::write(folder.join("Cargo.toml"), MANIFEST).unwrap();
    fs::write(folder.join("src/lib.rs"), [PRELUDE, body].concat()).unwrap();
    Kernels::new(folder)
}

/// Every test has the same target folder, so that `core` is compiled once for each architecture.
pub fn compile(kernels: &Kernels) -> Result<Ptx, Error> {
    kernels.compile(folder("kernels"))
}

pub fn kernel(name: &str, parameters: &str, body: &str) -> String {
    format!("#[unsafe(no_mangle)] pub extern \"ptx-kernel\" fn {name}({parameters}) {{ {body} }}\n")
}

/// The instructions of a function, without their operands.
pub fn instructions<'a>(ptx: &'a Ptx, function: &str) -> impl Iterator<Item = &'a str> {
    body(ptx, function)
        .lines()
        .filter_map(|line| line.split([' ', '\t', ';']).find(|it| !it.is_empty()))
}

pub fn body<'a>(ptx: &'a Ptx, function: &str) -> &'a str {
    let (_, rest) = ptx.text().rsplit_once(&format!(" {function}(")).expect(function);
    rest.split_once("\n{\n").unwrap().1.split_once("\n}\n").unwrap().0
}
