//! Variables that tell a launcher about its module.
//!
//! Each module has all of them, since compute-sanitizer reports a search for one that is not there.

/// The stack limit that the module needs, or zero if the driver can tell.
pub const STACK_BYTES: &str = "WARPHEAP_STACK_BYTES";
/// One if the module has a global heap's handle to set.
const HAS_GLOBAL: &str = "WARPHEAP_HAS_GLOBAL";

pub fn declarations(stack_bytes: usize, has_global: bool) -> String {
    let declare = |(name, value)| {
        // A zero gives way to the value of another module that is linked to this one.
        let linkage = if value == 0 { "weak" } else { "visible" };
        format!(".{linkage} .global .align 8 .u64 {name} = {value};\n")
    };
    [(STACK_BYTES, stack_bytes), (HAS_GLOBAL, has_global.into())].map(declare).concat()
}
