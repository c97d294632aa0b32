//! As much of LLVM as it takes to mend a module and write it as PTX.
//!
//! The types are handles that borrow their context. They do not know when LLVM has deleted an object,
//! so none is kept across a pass or a link.

mod api;
mod builder;
mod context;
mod module;
mod value;

use std::ffi::{CStr, CString, c_char};

use api::{Object, llvm};
pub use builder::Builder;
pub use context::{Context, isolated};
pub use module::Module;
pub use value::{Linkage, Opcode, Ordering, Type, Value};

fn c_text(text: &str) -> CString {
    CString::new(text).expect("LLVM's names have no zero byte")
}

/// # Safety
///
/// LLVM has allocated the text for the caller.
unsafe fn take_text(message: *mut c_char) -> String {
    // SAFETY: the caller's promise.
    unsafe {
        let text = CStr::from_ptr(message).to_string_lossy().into_owned();
        llvm!(DisposeMessage(message));
        text
    }
}

/// The items of one of LLVM's linked lists.
fn list(first: Object, next: impl Fn(Object) -> Object) -> impl Iterator<Item = Object> {
    let present = |item: Object| (!item.is_null()).then_some(item);
    std::iter::successors(present(first), move |&item| present(next(item)))
}
