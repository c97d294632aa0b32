//! A kernel that takes one field out of each line of JSON.

#![no_std]
#![cfg_attr(target_arch = "nvptx64", feature(abi_ptx))]

extern crate alloc;

use alloc::collections::BTreeMap;
use alloc::string::String;

use serde_json::value::RawValue;
use warpheap::device::thread_index;
use warpheap_launch::{PerThread, RowWriter, Slice, kernel};

warpheap::global_allocator!(warpheap::Scatter);
warpheap::panic_handler!();

/// Where a line starts in the text, and where it ends.
pub type Span = [usize; 2];

/// The JSON text of a line's field; `None` if the line has no such field.
///
/// A `Value` is parsed by recursion, so one deep line would overrun the stack. A `RawValue` is not.
pub fn field<'a>(line: &'a [u8], key: &[u8]) -> serde_json::Result<Option<&'a str>> {
    if !line.trim_ascii_start().starts_with(b"{") {
        return serde_json::from_slice::<&RawValue>(line).map(|_| None);
    }
    let fields: BTreeMap<String, &RawValue> = serde_json::from_slice(line)?;
    Ok(str::from_utf8(key).ok().and_then(|key| fields.get(key)).map(|value| value.get()))
}

kernel! {
    /// One thread a line: hands in its field, or marks it as bad.
    pub fn take_fields(
        text: Slice<u8>,
        lines: Slice<Span>,
        key: Slice<u8>,
        fields: RowWriter<u8>,
        bad_lines: PerThread<u8>,
    ) {
        let Some(is_bad) = bad_lines.own() else { return };
        let [start, end] = lines[thread_index()];
        match field(&text[start..end], &key) {
            Ok(Some(value)) => fields.put(thread_index(), value),
            Ok(None) => {}
            Err(_) => is_bad.set(1),
        }
    }
}
