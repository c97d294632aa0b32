//! The log that carries faults to the host. Each kind has a part of it, so that a flood of one hides
//! no other: a count, then records.

use super::shadow::Block;
use super::sites::{SITE_BITS, Site};
use crate::platform::{Context, Order};
use crate::policy::fault::FaultKind;
use crate::policy::fault::{KINDS, LISTED_OF_A_KIND};

const RECORD_WORDS: u32 = 5;
const KIND_WORDS: u32 = (1 + LISTED_OF_A_KIND) * RECORD_WORDS;
pub const WORDS: u32 = KINDS.len() as u32 * KIND_WORDS;

/// A fault, in the numbers that kernels have.
#[derive(Clone, Copy)]
pub struct Record {
    pub kind: FaultKind,
    pub address: usize,
    pub block: Option<Block>,
    /// The block's, as `Shadow::threads` gives them.
    pub threads: [u32; 2],
    /// The thread that found it, and its line.
    pub call: Option<(u64, Site)>,
}

fn record_word(kind: FaultKind, index: u32) -> u32 {
    kind as u32 * KIND_WORDS + (1 + index) * RECORD_WORDS
}

#[inline(always)]
pub fn write(cx: impl Context, Record { kind, address, block, threads, call }: Record) {
    let index = cx.fetch_add(kind as u32 * KIND_WORDS, 1, Order::Relaxed);
    if index < LISTED_OF_A_KIND.into() {
        let (cx, (thread, site)) =
            (cx.skip(record_word(kind, index as u32)), call.unwrap_or((0, 0)));
        let (start, head) = block.map_or((0, 0), |block| (block.start as u64, block.head));
        cx.store(0, address as u64, Order::Relaxed);
        cx.store(1, start, Order::Relaxed);
        cx.store(2, head, Order::Relaxed);
        cx.store(3, u64::from(threads[1]) << 32 | u64::from(threads[0]), Order::Relaxed);
        cx.store(4, thread << SITE_BITS | u64::from(site), Order::Relaxed);
    }
}

pub fn records(read: impl Fn(u32) -> u64 + Copy) -> impl Iterator<Item = Record> {
    KINDS.iter().flat_map(move |&(kind, _)| {
        let count = read(kind as u32 * KIND_WORDS).min(LISTED_OF_A_KIND.into());
        (0..count as u32).map(move |index| {
            let [address, start, head, threads, call] =
                [0, 1, 2, 3, 4].map(|word| read(record_word(kind, index) + word));
            Record {
                kind,
                address: address as usize,
                block: (start != 0).then_some(Block { start: start as usize, head }),
                threads: [threads as u32, (threads >> 32) as u32],
                call: Some((call >> SITE_BITS, call as u32 % (1 << SITE_BITS))),
            }
        })
    })
}

/// How many faults found no room in the log.
pub fn dropped(read: impl Fn(u32) -> u64) -> u64 {
    let counts = KINDS.iter().map(|&(kind, _)| read(kind as u32 * KIND_WORDS));
    counts.map(|count| count.saturating_sub(LISTED_OF_A_KIND.into())).sum()
}
