//! The stack limit that a module asks for, and its checks.

use std::process::Command;

use warpheap_build::{Kernels, Ptx};

use crate::probe::{body, compile, folder, kernel, write};

const SPARE: usize = 8 << 10;
const HELPERS: &str = "use core::hint::black_box;
    #[inline(never)] pub fn plain(_: u32) { black_box(0); }
    #[unsafe(no_mangle)] #[inline(never)] pub fn again(n: u32) { if n > 0 { again(n - 1); black_box(n); } }
    #[inline(never)] pub fn large(_: u32) { black_box(&mut [0u8; 4000]); }
    #[unsafe(no_mangle)] pub extern \"C\" fn warpheap_check_stack() { unsafe { core::arch::asm!(\"// checked WARPHEAP_STACK_FLOOR\") } }\n";

fn calling(name: &str, calls: &str) -> Kernels {
    write(
        name,
        &format!("{HELPERS}{}", kernel("deep", "n: u32", &format!("black_box(n); {calls}"))),
    )
}

#[test]
fn a_stack_that_ptxas_cannot_size_is_worked_out_and_asked_for() {
    let needs = |kernels: Kernels| {
        let ptx = compile(&kernels).unwrap();
        let bytes = ptx.stack_bytes().unwrap_or(0);
        let is_declared = ptx.text().contains(&format!("WARPHEAP_STACK_BYTES = {bytes};"));
        assert_eq!((is_declared, body(&ptx, "deep").contains("// checked")), (true, bytes > 0));
        let is_told = ptx.warnings().contains(&format!("`deep` needs {bytes} bytes of stack"));
        assert_eq!(is_told, bytes > 2560, "{}", ptx.warnings());
        bytes
    };
    assert_eq!(needs(calling("stack", "large(n)")), 0);
    for (kernels, variables) in [
        (calling("stack", "black_box(plain as fn(u32))(n)"), 0),
        (calling("pointer", "black_box(large as fn(u32))(n)"), 4000),
        (calling("both", "black_box(&mut [0u8; 4000]); black_box(large as fn(u32))(n)"), 8000),
        (calling("recursion", "again(n)"), SPARE),
        (calling("recursion", "again(n)").spare_stack(50_000), 50_000),
    ] {
        let bytes = needs(kernels);
        assert!((variables + 256..=variables + 768).contains(&bytes), "{bytes} for {variables}");
    }
}

#[test]
fn each_function_that_calls_checks_for_room_for_its_largest_callee() {
    let ptx = compile(&calling("checks", "again(n); black_box(large as fn(u32))(n)")).unwrap();
    let room = |function| {
        let floor =
            body(&ptx, function).split_once("// checked ").unwrap().1.lines().next().unwrap();
        floor.parse::<usize>().unwrap() + ptx.stack_bytes().unwrap() - (1 << 24)
    };
    assert!((256..512).contains(&room("again")), "{}", room("again"));
    assert!((4256..4512).contains(&room("deep")), "{}", room("deep"));
    assert_eq!(ptx.text().matches("// checked").count(), 2);
}

/// The sum of the frames that ptxas gives.
fn true_bytes(ptx: &Ptx) -> usize {
    let file = folder("spills/module.ptx");
    std::fs::write(&file, ptx.text()).unwrap();
    let mut ptxas = Command::new("ptxas");
    let output =
        ptxas.args(["-v", "-arch=sm_90", "-o"]).args([file.with_extension("cubin"), file]).output();
    let report = String::from_utf8(output.unwrap().stderr).unwrap();
    let frames = report.lines().filter_map(|line| line.trim().split_once(" bytes stack frame"));
    frames.map(|(bytes, _)| bytes.parse::<usize>().unwrap()).sum()
}

#[test]
fn the_limit_covers_the_registers_that_are_spilled() {
    for count in [40, 160, 1000] {
        let reads =
            String::from_iter((0..count).map(|it| format!("let v{it} = at.read_volatile();")));
        let writes = String::from_iter((0..count).map(|it| format!("at.write_volatile(v{it});")));
        let across = |call: &str| format!("unsafe {{ {reads} {call}; {writes} }}");
        let source = format!(
            "use core::hint::black_box; #[inline(never)] fn leaf() {{ black_box(0); }}
             #[inline(never)] fn inner(at: *mut u64) {{ {} }} {}",
            across("leaf()"),
            kernel("outer", "at: *mut u64", &across("black_box(inner as fn(_))(at)")),
        );
        let ptx = compile(&write("spills", &source)).unwrap();
        let (asked, needed) = (ptx.stack_bytes().unwrap(), true_bytes(&ptx));
        assert!(
            needed > 8 * count && (needed..3 * needed).contains(&asked),
            "{asked} for {needed}"
        );
    }
}
