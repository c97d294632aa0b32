//! What only CPU threads can show of elastic heaps. The rest is among the cases of `warpheap-tests`.

use std::sync::{Mutex, MutexGuard, PoisonError};

use warpheap::adaptors::FaultKind;
use warpheap::{Allocator, Checked, HostPool, Scatter};

const MIB: usize = 1 << 20;

/// One test counts the process's threads.
fn alone() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

#[test]
fn a_checked_heap_reports_a_free_in_memory_that_it_does_not_have() {
    let _alone = alone();
    let mut allocator = Allocator::<Checked<Scatter>, _>::elastic(HostPool::default()).unwrap();
    let start = allocator.heap().malloc(100 * MIB).unwrap();
    allocator.reset().unwrap();
    assert!(allocator.trim().unwrap() < 32 * MIB);
    for offset in [50 * MIB, 5000 * MIB] {
        // SAFETY: `Checked` stops it.
        unsafe { allocator.heap().free(start.byte_add(offset)) };
    }
    let kinds = Vec::from_iter(allocator.faults().unwrap().iter().map(|fault| fault.kind));
    assert_eq!(kinds, [FaultKind::InvalidFree; 2]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_drop_stops_the_heaps_thread() {
    let _alone = alone();
    let suppliers = || {
        let tasks = std::fs::read_dir("/proc/self/task").unwrap().flatten();
        let names = tasks.flat_map(|task| std::fs::read_to_string(task.path().join("comm")));
        names.filter(|name| name == "warpheap\n").count()
    };
    let allocator = Allocator::<Scatter, _>::elastic(HostPool::default()).unwrap();
    // By its answer, the thread has its name.
    allocator.heap().malloc(100 * MIB).unwrap();
    assert_eq!(suppliers(), 1);
    drop(allocator);
    // Linux may list a thread for a moment after it has been joined.
    assert!((0..100_000).any(|_| suppliers() == 0));
}
