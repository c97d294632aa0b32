//! Makes a refusal count against the heap only if the kernel that met it traps.
//!
//! `Vec::push` and `try_reserve` look the same to an allocator, and the panic handler is the user's.
//! So warpheap marks the store that blames the heap, and here that store moves to the module's traps.

/// warpheap writes this before the register that has the address of its flag.
const MARK: &str = "// warpheap blames a trap: ";

/// The grid that was last refused, and the address of the flag.
const DECLARATION: &str = ".global .align 8 .u64 warpheap_refused[2] = {-1, 0};";

const TRAP: &str = "{
    .reg .u64 %refused, %grid;
    .reg .pred %is_to_blame;
    ld.acquire.gpu.global.u64 %refused, [warpheap_refused];
    mov.u64 %grid, %gridid;
    setp.eq.u64 %is_to_blame, %refused, %grid;
    ld.relaxed.gpu.global.u64 %refused, [warpheap_refused+8];
    @%is_to_blame st.relaxed.sys.u64 [%refused], 1;
    fence.acq_rel.sys;
    }";

pub fn defer_blame(ptx: &str) -> String {
    if !ptx.contains(MARK) {
        return ptx.to_owned();
    }
    let line = |line: &str| match line.split_once(MARK) {
        Some((_, flag)) => format!(
            "\tst.relaxed.gpu.global.u64 [warpheap_refused+8], {flag};\n\
             \t{{ .reg .u64 %grid; mov.u64 %grid, %gridid; \
             st.release.gpu.global.u64 [warpheap_refused], %grid; }}\n"
        ),
        None if line.trim_start().starts_with("trap;") => format!("\t{TRAP}\n{line}\n"),
        None if line.starts_with(".address_size") => format!("{line}\n{DECLARATION}\n"),
        None => format!("{line}\n"),
    };
    ptx.lines().map(line).collect()
}
