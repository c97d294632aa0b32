//! Checks that each of `warpheap::device`'s calls becomes the instructions that its ordering needs.

use anyhow::{Context, Result, ensure};

/// The functions of `kernels/device/src/orderings.rs`.
const EXPECTED: [(&str, &str); 18] = [
    ("load_relaxed", "ld.relaxed"),
    ("load_acquire", "ld.acquire"),
    ("load_seq_cst", "fence.sc ld.acquire"),
    ("store_relaxed", "st.relaxed"),
    ("store_release", "st.release"),
    ("store_seq_cst", "fence.sc st.release"),
    ("add_relaxed", "atom.relaxed"),
    ("add_acquire", "atom.acquire"),
    ("add_release", "atom.release"),
    ("add_acq_rel", "atom.acq_rel"),
    ("add_seq_cst", "fence.sc atom.acq_rel"),
    ("compare_release_relaxed", "atom.release"),
    ("compare_relaxed_acquire", "atom.acquire"),
    ("compare_release_acquire", "atom.acq_rel"),
    ("compare_acq_rel_acquire", "atom.acq_rel"),
    ("compare_release_seq_cst", "fence.sc atom.acq_rel"),
    ("fence_acquire", "fence.acq_rel"),
    ("fence_seq_cst", "fence.sc"),
];

pub fn check(ptx: &str) -> Result<()> {
    for (name, expected) in EXPECTED {
        let (_, rest) = ptx.split_once(&format!(" ordered_{name}(")).context(name)?;
        let body = rest.split("\n}").next().unwrap_or_default();
        let instructions =
            body.split_whitespace().filter_map(|word| Some(word.split_once(".gpu")?.0));
        let found = Vec::from_iter(instructions).join(" ");
        ensure!(found == expected, "{name} compiles to `{found}`, and needs `{expected}`");
    }
    Ok(())
}
