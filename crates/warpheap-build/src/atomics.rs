//! Finds the read-modify-writes that have no ordering.
//!
//! LLVM keeps the ordering of a load, a store, a fence and a compare-exchange, and drops the rest.

use std::collections::{BTreeMap, BTreeSet};

use crate::symbols::{demangle, header};

const ORDERINGS: [&str; 4] = ["relaxed", "acquire", "release", "acq_rel"];

const ADVICE: &str = "  \
    = note: on a GPU, `swap` and the `fetch_` methods of `core`'s atomics are relaxed, whatever \
    ordering they are given, and so are the counts of `Arc`\n  \
    = help: use `warpheap::device::{AtomicU32, AtomicU64, AtomicPtr, fence}`; in inline PTX, name \
    the ordering, as in `atom.relaxed.gpu.add.u32`\n";

/// A warning for each function that has one.
pub fn warnings(ptx: &str) -> String {
    let mut found = BTreeMap::<_, BTreeSet<_>>::new();
    let mut function = ("", "");
    for line in ptx.lines().filter_map(|line| line.split("//").next()) {
        function = header(line).unwrap_or(function);
        let words = line.split(|c: char| c.is_whitespace() || "{};".contains(c));
        for instruction in words.filter(|word| is_unordered(word)) {
            found.entry(function).or_default().insert(instruction);
        }
    }
    let advice = if found.is_empty() { "" } else { ADVICE };
    let warnings = found.into_iter().map(|(function, instructions)| {
        let (place, instructions) = (describe(function), Vec::from_iter(instructions).join(", "));
        format!("warning: an atomic has lost its ordering in {place}: {instructions}\n")
    });
    warnings.collect::<String>() + advice
}

fn is_unordered(word: &str) -> bool {
    (word.starts_with("atom.") || word.starts_with("red."))
        && !word.split('.').any(|part| ORDERINGS.contains(&part))
}

fn describe((kind, symbol): (&str, &str)) -> String {
    let name = demangle(symbol);
    let kind = if kind == ".entry" { "kernel" } else { "function" };
    format!("the {kind} `{name:#}`, or in code inlined there")
}
