//! What is built, and when.

use std::fs;

use warpheap_build::{Error, Kernels};

use crate::probe::{MANIFEST, compile, folder, kernel, write};

#[test]
fn a_crate_is_rebuilt_when_it_or_its_features_change() {
    let name = "kernels with a space";
    let extra = format!("#[cfg(feature = \"extra\")] {}", kernel("extra", "", ""));
    let plain = write(name, &(kernel("first", "", "") + &extra));
    for (kernels, has_extra) in
        [(&plain, false), (&plain.clone().feature("extra"), true), (&plain, false)]
    {
        let ptx = compile(kernels).unwrap();
        assert!(ptx.text().contains(".entry first"));
        assert_eq!(ptx.warnings(), "");
        assert_eq!(ptx.text().contains(".entry extra"), has_extra);
        assert!(ptx.sources().any(|source| source.ends_with("kernels with a space/src")));
    }
    let ptx = compile(&write(name, &(kernel("second", "", "") + "fn idle() {}"))).unwrap();
    assert!(ptx.text().contains(".entry second"));
    assert!(ptx.warnings().contains("`idle` is never used"));
}

#[test]
fn a_target_folder_may_be_named_by_way_of_its_parent() {
    let kernels = write("roundabout", &kernel("first", "", ""));
    let ptx = kernels.compile(folder("roundabout/../kernels")).unwrap();
    assert!(ptx.text().contains(".entry first"));
}

#[test]
fn each_kernel_and_no_other_function_is_held_to_the_registers_asked_for() {
    let function = "#[unsafe(no_mangle)] pub fn helper() {}";
    let kernels = write(
        "limited",
        &[&kernel("bare", "", ""), function, &kernel("fed", "_: u32, _: u64", "")].concat(),
    );
    for (kernels, limit) in [
        (kernels.clone(), 64),
        (kernels.clone().max_registers(200), 200),
        (kernels.max_registers(0), 24),
    ] {
        let ptx = compile(&kernels).unwrap();
        assert_eq!(ptx.text().matches(".maxnreg").count(), 2);
        assert_eq!(ptx.text().matches(&format!(".maxnreg {limit}\n{{")).count(), 2);
    }
}

#[test]
fn two_crates_of_one_name_are_kept_apart() {
    let crates = ["left", "right"].map(|name| (name, write(name, &kernel(name, "", ""))));
    for (name, kernels) in crates {
        assert!(compile(&kernels).unwrap().text().contains(&format!(".entry {name}")));
    }
}

#[test]
fn two_workspaces_members_of_one_name_are_kept_apart() {
    let crates = ["first_copy", "other_copy"].map(|name| {
        let kernels = write(name, "extern crate helper;");
        let (manifest, helper) = (folder(name).join("Cargo.toml"), folder(name).join("helper"));
        fs::write(manifest, format!("{MANIFEST}[dependencies]\nhelper.path = 'helper'")).unwrap();
        fs::create_dir_all(helper.join("src")).unwrap();
        fs::write(helper.join("Cargo.toml"), "package = { name = 'helper', edition = '2024' }")
            .unwrap();
        let source = format!("#![no_std] #[unsafe(no_mangle)] pub fn {name}() {{}}");
        fs::write(helper.join("src/lib.rs"), source).unwrap();
        (name, kernels)
    });
    for (name, kernels) in [&crates[0], &crates[1], &crates[0]] {
        assert!(compile(kernels).unwrap().text().contains(&format!(".func {name}")));
    }
}

#[test]
fn the_c_functions_that_core_calls_are_defined() {
    let body = "#[unsafe(no_mangle)] pub fn same(a: &[u8], b: &core::ffi::c_char) -> bool {
        a == unsafe { core::ffi::CStr::from_ptr(b) }.to_bytes()
    }";
    let ptx = compile(&write("functions", body)).unwrap();
    assert!(ptx.text().contains(") memcmp(") && ptx.text().contains(") strlen("));
    assert!(!ptx.text().contains(".extern"));
}

#[test]
fn the_global_handle_is_defined_if_it_is_only_declared() {
    let body = r#"use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
        unsafe extern "C" { static WARPHEAP_GLOBAL: AtomicU64; static WARPHEAP_GLOBAL_2: AtomicU64; }
        #[unsafe(no_mangle)] pub fn read() -> u64 {
            unsafe { WARPHEAP_GLOBAL.load(Relaxed) + WARPHEAP_GLOBAL_2.load(Relaxed) }
        }"#;
    let ptx = compile(&write("global", body)).unwrap();
    let declaration = |name| ptx.text().lines().find(|line| line.contains(name)).unwrap();
    assert!(declaration(" WARPHEAP_GLOBAL[8];").starts_with(".visible .global"));
    assert!(declaration(" WARPHEAP_GLOBAL_2[8];").starts_with(".extern .global"));
    assert!(ptx.text().contains("WARPHEAP_HAS_GLOBAL = 1;"));
}

#[test]
fn a_module_says_that_it_has_no_global_handle() {
    let ptx =
        compile(&write("no_global", "#[unsafe(no_mangle)] pub fn one() -> u64 { 1 }")).unwrap();
    assert!(ptx.text().contains("WARPHEAP_HAS_GLOBAL = 0;"));
}

#[test]
fn errors_say_what_and_where() {
    let error = compile(&write("errors", "extern crate std;")).unwrap_err();
    assert!(error.to_string().contains("default-features = false"));

    let error = compile(&write("errors", "fn broken() -> u32 { missing_name }")).unwrap_err();
    let Error::Compile { output, .. } = error else { panic!("{error}") };
    let place = output.split_once("--> ").unwrap().1.split_once(":5:").unwrap().0;
    assert!(output.contains("missing_name"));
    assert!(same_file::is_same_file(place, folder("errors/src/lib.rs")).unwrap());

    let error = compile(&Kernels::new(folder("nowhere"))).unwrap_err();
    assert!(matches!(error, Error::Io { .. }) && error.to_string().contains("nowhere"));
    let error = compile(&Kernels::dependency("probe")).unwrap_err();
    assert!(matches!(error, Error::UnknownPackage { .. }), "{error}");
}

#[test]
fn the_architecture_can_be_chosen_and_chosen_back() {
    let plain = write("architectures", &kernel("work", "", ""));
    let newer = plain.clone().architecture("sm_90");
    for (kernels, header) in [(&plain, "sm_75"), (&newer, "sm_90"), (&plain, "sm_75")] {
        assert!(compile(kernels).unwrap().text().contains(&format!(".target {header}\n")));
    }
    for name in ["", "90", "sm_61", "sm_91", "sm_90z", "compute_90", "sm_90 "] {
        let error = compile(&plain.clone().architecture(name)).unwrap_err();
        assert!(matches!(error, Error::UnknownArchitecture { .. }), "{name}: {error}");
        assert!(error.to_string().contains("sm_70, sm_72, sm_75, sm_80"));
    }
}

/// A kernel that calls `helper::inner::trouble`, which has this body and is inlined.
fn with_a_dependency(name: &str, body: &str) -> Kernels {
    let kernels =
        write(name, &kernel("work", "place: &mut u32", "*place = helper::inner::trouble(*place)"));
    let (manifest, helper) = (folder(name).join("Cargo.toml"), folder(name).join("helper"));
    fs::write(manifest, format!("{MANIFEST}[dependencies]\nhelper.path = 'helper'")).unwrap();
    fs::create_dir_all(helper.join("src")).unwrap();
    fs::write(helper.join("Cargo.toml"), "package = { name = 'helper', edition = '2024' }")
        .unwrap();
    let source = format!(
        "#![no_std] #![allow(unused_features, internal_features)] #![feature(link_llvm_intrinsics)]
         pub mod inner {{ #[inline] pub fn trouble(n: u32) -> u32 {{ {body} }} }}"
    );
    fs::write(helper.join("src/lib.rs"), source).unwrap();
    kernels
}

#[test]
fn what_llvm_cannot_compile_is_an_error_that_names_the_crate_and_the_function() {
    let needs_sm_80 = r#"unsafe extern "C" { #[link_name = "llvm.nvvm.redux.sync.add"] fn sum(n: u32, lanes: u32) -> u32; }
        unsafe { sum(n, !0) }"#;
    let error = compile(&with_a_dependency("too_new", needs_sm_80)).unwrap_err();
    let Error::Unsupported { crate_name, function, reason, .. } = &error else { panic!("{error}") };
    assert_eq!((crate_name.as_str(), function.as_str()), ("helper", "helper::inner::trouble"));
    assert!(reason.contains("redux"), "{reason}");
    // LLVM still works in this process.
    assert!(
        compile(&with_a_dependency("too_new", "n + 1")).unwrap().text().contains(".entry work")
    );
}

#[test]
fn a_function_that_nothing_defines_is_a_warning_that_names_its_caller() {
    let calls = r#"unsafe extern "C" { fn getpid() -> u32; fn malloc(size: usize) -> *mut u8; }
        unsafe { getpid() + malloc(n as usize) as u32 }"#;
    let ptx = compile(&with_a_dependency("undefined", calls)).unwrap();
    assert_eq!(ptx.warnings().lines().count(), 1, "{}", ptx.warnings());
    assert!(
        ptx.warnings().contains("`work` of the crate `probe`")
            && ptx.warnings().contains("`getpid`")
    );
}
