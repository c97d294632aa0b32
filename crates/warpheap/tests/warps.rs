//! Scatter on small heaps, where simulated warps meet at every page. `cargo xtask weaken` relies on
//! these to need each warp barrier.

use warpheap::conformance::Suite;
use warpheap::{Scatter, ScatterConfig};

struct Pages<const BYTES: usize>;

impl<const BYTES: usize> ScatterConfig for Pages<BYTES> {
    const PAGE_BYTES: Option<usize> = Some(BYTES);
}

fn crowd<const PAGE_BYTES: usize>(heap_bytes: usize) {
    let suite = Suite::<Scatter<Pages<PAGE_BYTES>>>::new().with_audit().with_full_reuse();
    suite.heap_sizes([heap_bytes]).seed(heap_bytes as u64).rounds(40).run();
}

#[test]
fn warps_crowd_into_tiny_pages() {
    crowd::<256>(30_000);
}

#[test]
fn warps_crowd_into_pages_with_several_words_of_marks() {
    crowd::<2048>(60_000);
}
