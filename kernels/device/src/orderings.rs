//! Functions of one call each, whose PTX `cargo xtask test` reads.

use warpheap::device::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use warpheap::device::{AtomicU32, fence};

macro_rules! export {
    ($word:ident: $($name:ident = $call:expr;)*) => {$(
        #[unsafe(export_name = concat!("ordered_", stringify!($name)))]
        extern "C" fn $name($word: &AtomicU32) {
            _ = ($word, $call);
        }
    )*};
}

export! { word:
    load_relaxed = word.load(Relaxed);
    load_acquire = word.load(Acquire);
    load_seq_cst = word.load(SeqCst);
    store_relaxed = word.store(1, Relaxed);
    store_release = word.store(1, Release);
    store_seq_cst = word.store(1, SeqCst);
    add_relaxed = word.fetch_add(1, Relaxed);
    add_acquire = word.fetch_add(1, Acquire);
    add_release = word.fetch_add(1, Release);
    add_acq_rel = word.fetch_add(1, AcqRel);
    add_seq_cst = word.fetch_add(1, SeqCst);
    compare_release_relaxed = word.compare_exchange(0, 1, Release, Relaxed);
    compare_relaxed_acquire = word.compare_exchange(0, 1, Relaxed, Acquire);
    compare_release_acquire = word.compare_exchange(0, 1, Release, Acquire);
    compare_acq_rel_acquire = word.compare_exchange(0, 1, AcqRel, Acquire);
    compare_release_seq_cst = word.compare_exchange(0, 1, Release, SeqCst);
    fence_acquire = fence(Acquire);
    fence_seq_cst = fence(SeqCst);
}
