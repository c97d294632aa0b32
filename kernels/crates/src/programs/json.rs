//! serde_json, on nested values and on broken ones.

use alloc::string::{String, ToString};

use serde_json::Value;

use crate::Trial;

fn value(trial: &mut Trial, depth: u32) -> Value {
    match trial.u8(if depth == 0 { 0..4 } else { 2..8 }) {
        0 => trial.bool().into(),
        1 => (trial.integer() as i64).into(),
        2 => trial.float().into(),
        3 => trial.words(3).into(),
        4 | 5 => trial.some(3, |it| value(it, depth - 1)).into(),
        _ => Value::from_iter(trial.some(3, |it| (it.words(1), value(it, depth - 1)))),
    }
}

/// `{"a":{"a":1}}`, for a depth of 2.
pub fn nested(depth: usize) -> String {
    [&r#"{"a":"#.repeat(depth), "1", &"}".repeat(depth)].concat()
}

pub fn run(trial: &mut Trial) {
    let text = Value::from_iter([5, 5, 0].map(|depth| value(trial, depth))).to_string();
    let cut = &text.as_bytes()[..trial.usize(..text.len())];
    for text in [text.as_bytes(), cut, br#"{"x":{"a":{"a":1}}}"#, nested(12).as_bytes()] {
        match serde_json::from_slice::<Value>(text) {
            Ok(value) => trial.note(value.to_string()),
            Err(error) => trial.note(error.to_string()),
        }
    }
}

#[cfg(any(feature = "json", not(target_arch = "nvptx64")))]
warpheap_launch::kernel! {
    /// Gives each thread the depth of the value that it has parsed.
    pub fn parse_nested(depth: usize, depths: warpheap_launch::Slice<warpheap::device::AtomicU32>) {
        let Some(found) = depths.get(warpheap::device::thread_index()) else { return };
        let value: Value = serde_json::from_str(&nested(depth)).expect("it is JSON");
        let levels = core::iter::successors(value.get("a"), |it| it.get("a"));
        found.store(levels.count() as u32, warpheap::device::Ordering::Relaxed);
    }
}
