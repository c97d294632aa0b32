//! A thread for each line of a text, whose blocks all die before it ends.

use alloc::collections::BTreeMap;
use alloc::string::String;

use hashbrown::HashMap;
use serde_json::Value;
use warpheap::device::thread_index;
use warpheap_launch::{PerThread, Slice, kernel};

/// Where a line starts in the text, and where it ends.
pub type Span = [usize; 2];

#[inline(always)]
fn with_own_line(
    text: &[u8],
    lines: &[Span],
    digests: PerThread<u64>,
    digest: impl Fn(&[u8]) -> u64,
) {
    let Some(own) = digests.own() else { return };
    let [start, end] = lines[thread_index()];
    warpheap::scratch!();
    own.set(digest(&text[start..end]));
}

fn words(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(|byte| !byte.is_ascii_alphabetic()).filter(|word| !word.is_empty())
}

fn weigh(word: &[u8], count: u32) -> u64 {
    (word.len() as u64 * 31 + u64::from(word[0])) << count.min(20)
}

kernel! {
    /// Parses the line into a `serde_json::Value`.
    pub fn json(text: Slice<u8>, lines: Slice<Span>, digests: PerThread<u64>) {
        with_own_line(&text, &lines, digests, |line| {
            let value: Value = serde_json::from_slice(line).expect("it is JSON");
            let [name, city] = [&value["name"], &value["address"]["city"]].map(|it| it.as_str().map_or(0, str::len));
            let tags = value["tags"].as_array().map_or(0, |tags| tags.len());
            value["id"].as_u64().unwrap_or(0) << 24 | (name << 16 | city << 8 | tags) as u64
        });
    }

    /// Counts its words in a `BTreeMap`.
    pub fn tree(text: Slice<u8>, lines: Slice<Span>, digests: PerThread<u64>) {
        with_own_line(&text, &lines, digests, |line| {
            let mut counts = BTreeMap::<String, u32>::new();
            for word in words(line) {
                *counts.entry(word.iter().map(|byte| char::from(*byte)).collect()).or_default() += 1;
            }
            counts.iter().map(|(word, count)| weigh(word.as_bytes(), *count)).sum()
        });
    }

    /// Counts them in a hashbrown map.
    pub fn table(text: Slice<u8>, lines: Slice<Span>, digests: PerThread<u64>) {
        with_own_line(&text, &lines, digests, |line| {
            let mut counts = HashMap::<&[u8], u32>::new();
            words(line).for_each(|word| *counts.entry(word).or_default() += 1);
            counts.iter().map(|(word, count)| weigh(word, *count)).sum()
        });
    }
}
