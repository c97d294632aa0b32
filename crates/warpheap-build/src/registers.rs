//! Holds each kernel to a number of registers. ptxas keeps what does not fit on the stack.

/// A block has 65,536 registers, so this is the most with which it can have 1,024 threads.
pub const DEFAULT_LIMIT: u8 = 64;
/// What a call takes.
const LOWEST_LIMIT: u8 = 24;

pub fn limit(ptx: &str, registers: u8) -> String {
    let directive = format!(".maxnreg {}\n", registers.max(LOWEST_LIMIT));
    let mut is_in_heading = false;
    let line = |line: &str| {
        let opens_a_kernel = is_in_heading && line == "{";
        is_in_heading = line.starts_with(".visible .entry") || is_in_heading && !opens_a_kernel;
        format!("{}{line}\n", if opens_a_kernel { &directive } else { "" })
    };
    ptx.lines().map(line).collect()
}
