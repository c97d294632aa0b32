//! Compiles a small kernel crate. It needs Rust's library sources, which `cargo xtask test` sets up.

use std::fs;
use std::path::Path;

use warpheap_build::{Error, Kernels};

const PRELUDE: &str = "#![no_std]\n#![feature(abi_ptx)]\n\
    #[panic_handler] fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }\n";

#[test]
fn a_crate_is_rebuilt_when_it_changes_and_its_errors_are_shown() {
    let scratch = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let folder = scratch.join("kernels with a space");
    fs::create_dir_all(folder.join("src")).unwrap();
    let manifest =
        "[package]\nname = 'probe'\nedition = '2024'\n[features]\nextra = []\n[workspace]\n";
    fs::write(folder.join("Cargo.toml"), manifest).unwrap();
    let write =
        |body: &str| fs::write(folder.join("src/lib.rs"), [PRELUDE, body].concat()).unwrap();
    let kernel =
        |name| format!("#[unsafe(no_mangle)] pub extern \"ptx-kernel\" fn {name}() {{}}\n");
    let (plain, target) = (Kernels::new(&folder), scratch.join("kernels"));

    write(&[&kernel("first"), "#[cfg(feature = \"extra\")]", &kernel("extra")].concat());
    for (kernels, has_extra) in
        [(&plain, false), (&plain.clone().feature("extra"), true), (&plain, false)]
    {
        let ptx = kernels.compile(&target).unwrap();
        assert!(ptx.text().contains(".entry first"));
        assert_eq!(ptx.warnings(), "");
        assert_eq!(ptx.text().contains(".entry extra"), has_extra);
        assert!(ptx.sources().any(|source| source.ends_with("kernels with a space/src")));
    }
    write(&[&kernel("second"), "fn idle() {}"].concat());
    let ptx = plain.compile(&target).unwrap();
    assert!(
        ptx.text().contains(".entry second") && ptx.warnings().contains("`idle` is never used")
    );

    write(
        "#[unsafe(no_mangle)] pub fn same(a: &[u8], b: &core::ffi::c_char) -> bool {
            a == unsafe { core::ffi::CStr::from_ptr(b) }.to_bytes()
        }",
    );
    let ptx = plain.compile(&target).unwrap();
    assert!(ptx.text().contains(") memcmp(") && ptx.text().contains(") strlen("));
    assert!(!ptx.text().contains(".extern"));

    write(
        "unsafe extern \"C\" { static WARPHEAP_GLOBAL: [u64; 1]; static WARPHEAP_GLOBAL_2: [u64; 1]; }
        #[unsafe(no_mangle)] pub fn read() -> u64 { unsafe { WARPHEAP_GLOBAL[0] + WARPHEAP_GLOBAL_2[0] } }",
    );
    let ptx = plain.compile(&target).unwrap();
    let declaration = |name| ptx.text().lines().find(|line| line.contains(name)).unwrap();
    assert!(declaration(" WARPHEAP_GLOBAL[8];").starts_with(".visible .global"));
    assert!(declaration(" WARPHEAP_GLOBAL_2[8];").starts_with(".extern .global"));

    write("extern crate std;");
    assert!(plain.compile(&target).unwrap_err().to_string().contains("default-features = false"));

    write("fn broken() -> u32 { missing_name }");
    let error = plain.compile(&target).unwrap_err();
    assert!(matches!(error, Error::Compile { .. }) && error.to_string().contains("missing_name"));
    let error = Kernels::new(scratch.join("nowhere")).compile(&target).unwrap_err();
    assert!(matches!(error, Error::Io { .. }) && error.to_string().contains("nowhere"));
}
