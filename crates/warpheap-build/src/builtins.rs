//! Defines what a module may declare and nothing on a GPU supplies.
//!
//! Rust has the C functions that `core` calls in a library that takes no part in LTO, so they are
//! not in the one module.

/// The global heap's handle, which a crate may read without having a global allocator.
const GLOBAL: &str = "WARPHEAP_GLOBAL";

const MEMCMP: &str = "
.func (.param .b32 order) memcmp(.param .b64 left, .param .b64 right, .param .b64 length)
{
    .reg .b64 %left, %right, %length;
    .reg .b32 %order, %byte;
    .reg .pred %p;
    ld.param.b64 %left, [left];
    ld.param.b64 %right, [right];
    ld.param.b64 %length, [length];
    mov.b32 %order, 0;
next:
    setp.eq.u64 %p, %length, 0;
    @%p bra done;
    ld.u8 %order, [%left];
    ld.u8 %byte, [%right];
    sub.s32 %order, %order, %byte;
    add.u64 %left, %left, 1;
    add.u64 %right, %right, 1;
    sub.u64 %length, %length, 1;
    setp.eq.s32 %p, %order, 0;
    @%p bra next;
done:
    st.param.b32 [order], %order;
    ret;
}";

const STRLEN: &str = "
.func (.param .b64 length) strlen(.param .b64 text)
{
    .reg .b64 %text, %end;
    .reg .b32 %byte;
    .reg .pred %p;
    ld.param.b64 %text, [text];
    sub.u64 %end, %text, 1;
next:
    add.u64 %end, %end, 1;
    ld.u8 %byte, [%end];
    setp.ne.u32 %p, %byte, 0;
    @%p bra next;
    sub.u64 %end, %end, %text;
    st.param.b64 [length], %end;
    ret;
}";

/// Puts a definition in place of each one's declaration, if the module has that.
pub fn define(ptx: &str) -> String {
    let statement = |text: &str| definition(text).unwrap_or_else(|| text.to_owned());
    ptx.split_inclusive(';').map(statement).collect()
}

fn definition(statement: &str) -> Option<String> {
    let (before, declaration) = statement.split_once(".extern ")?;
    let mut words = declaration.split(|c: char| c.is_whitespace() || "[;".contains(c));
    let kind = words.next()?;
    words.find_map(|name| match (kind, name) {
        (".func", "memcmp") => Some([before, MEMCMP].concat()),
        (".func", "strlen") => Some([before, STRLEN].concat()),
        // A variable without an initialiser starts as zero.
        (".global", GLOBAL) => Some([before, ".visible ", declaration].concat()),
        _ => None,
    })
}
