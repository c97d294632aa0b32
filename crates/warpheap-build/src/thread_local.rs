//! Declares the shared word through which a thread finds its scratch memory, which Rust cannot do.

const USE: &str = "[warpheap_shown]";
const DECLARATION: &str = ".shared .align 8 .b64 warpheap_shown;";

pub fn declare(ptx: &str) -> String {
    let after_the_heading = ".address_size 64\n";
    let count = usize::from(ptx.contains(USE));
    ptx.replacen(after_the_heading, &format!("{after_the_heading}{DECLARATION}\n"), count)
}
