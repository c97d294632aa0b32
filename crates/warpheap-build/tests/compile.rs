//! Compiles small kernel crates. It needs Rust's library sources, which `cargo xtask test` sets up.

use std::fs;
use std::path::{Path, PathBuf};

use warpheap_build::{Error, Kernels, Ptx};

const MANIFEST: &str =
    "[package]\nname = 'probe'\nedition = '2024'\n[features]\nextra = []\n[workspace]\n";
const PRELUDE: &str = "#![no_std]\n#![allow(unused_features)]\n\
    #![feature(abi_ptx, asm_experimental_arch)]\n\
    #[panic_handler] fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }\n";

fn folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

fn write(name: &str, body: &str) -> Kernels {
    let folder = folder(name);
    fs::create_dir_all(folder.join("src")).unwrap();
    fs::write(folder.join("Cargo.toml"), MANIFEST).unwrap();
    fs::write(folder.join("src/lib.rs"), [PRELUDE, body].concat()).unwrap();
    Kernels::new(folder)
}

/// Every test has the same target folder, so that `core` is compiled once for each architecture.
fn compile(kernels: &Kernels) -> Result<Ptx, Error> {
    kernels.compile(folder("kernels"))
}

fn kernel(name: &str, parameters: &str, body: &str) -> String {
    format!("#[unsafe(no_mangle)] pub extern \"ptx-kernel\" fn {name}({parameters}) {{ {body} }}\n")
}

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

#[test]
fn an_atomic_that_lost_its_ordering_is_named() {
    let support = "extern crate alloc;
        use core::sync::atomic::{AtomicU32, Ordering::*};
        struct Stub;
        unsafe impl core::alloc::GlobalAlloc for Stub {
            unsafe fn alloc(&self, _: core::alloc::Layout) -> *mut u8 { core::ptr::null_mut() }
            unsafe fn dealloc(&self, _: *mut u8, _: core::alloc::Layout) {}
        }
        #[global_allocator] static STUB: Stub = Stub;
        #[inline(never)] fn count(a: &AtomicU32) -> u32 { a.fetch_sub(1, Release) }";
    let inline = |ptx| format!("unsafe {{ core::arch::asm!(\"{ptx}\", in(reg64) a) }}");
    let kernels = [
        ("swaps", "a.swap(1, AcqRel);".into()),
        ("calls", "a.store(count(a), Release);".into()),
        ("drops", "drop(unsafe { alloc::sync::Arc::from_raw(a) });".into()),
        ("unnamed", inline("{{red.add.u32 [{}], 1;}}")),
        ("named", inline("red.release.gpu.add.u32 [{}], 1; // not atom.add.u32")),
        ("compares", "_ = a.compare_exchange(1, 2, AcqRel, Acquire);".into()),
    ];
    let kernels = kernels.map(|(name, body)| kernel(name, "a: &AtomicU32", &body)).concat();
    let kernels = write("atomics", &[support, &kernels].concat());
    for architecture in ["sm_75", "sm_90"] {
        let ptx = compile(&kernels.clone().architecture(architecture)).unwrap();
        let warnings = ptx.warnings().lines().filter(|line| line.starts_with("warning"));
        let places: Vec<_> = warnings.filter_map(|line| line.split('`').nth(1)).collect();
        for place in ["swaps", "drops", "unnamed", "probe::count"] {
            assert!(places.contains(&place), "{place} is not in\n{}", ptx.warnings());
        }
        assert!(!places.iter().any(|place| ["calls", "named", "compares"].contains(place)));
        assert!(ptx.warnings().contains("kernel `swaps`"));
        assert!(ptx.warnings().contains("warpheap::device::{AtomicU32"));
    }
}

#[test]
fn a_stack_that_ptxas_cannot_size_is_worked_out_and_asked_for() {
    let needs = |bytes: usize, last_call: &str| {
        let helpers = format!(
            "use core::hint::black_box;
             #[inline(never)] fn plain(_: u32) {{ black_box(0); }}
             #[inline(never)] fn again(n: u32) {{ if n > 0 {{ again(n - 1); black_box(n); }} }}
             #[inline(never)] fn large() {{ black_box(&mut [0u8; {bytes}]); }}
             #[allow(unused)] fn all() {{ plain(0); again(0); }}\n"
        );
        let body = format!("black_box(&mut [0u8; {bytes}]); large(); large(); {last_call}");
        let ptx = compile(&write("stack", &(helpers + &kernel("deep", "n: u32", &body)))).unwrap();
        let note = ptx.text().split_once("// warpheap needs a stack of ");
        let needed = note.map(|(_, number)| number.trim().parse::<usize>().unwrap());
        let warning = format!("`deep` needs {} bytes of stack", needed.unwrap_or(0));
        assert_eq!(ptx.warnings().contains(&warning), needed.is_some(), "{}", ptx.warnings());
        needed
    };
    let through_a_pointer = "black_box(plain as fn(u32))(n)";
    assert_eq!(needs(4000, "plain(n)"), None);
    assert_eq!(needs(100, through_a_pointer), None);
    assert_eq!(needs(4000, through_a_pointer), Some(10_240));
    assert_eq!(needs(4000, "again(n)"), Some(10_240));
}
