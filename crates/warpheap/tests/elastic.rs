//! What only CPU threads can show of elastic heaps. The rest is among the cases of `warpheap-tests`.

use std::sync::{Mutex, MutexGuard, PoisonError};

use warpheap::adaptors::FaultKind;
use warpheap::growing::Precaution;
use warpheap::reserve::{ElasticReserve, Request, Reserve};
use warpheap::{Allocator, Checked, Error, GrowthFailure, HostPool, Scatter};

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

struct UnderTool;

// SAFETY: the regions are those of `HostPool`.
unsafe impl Reserve for UnderTool {
    type Memory = warpheap::policy::Pool;
    type Region = <HostPool as Reserve>::Region;
    const NAME: &'static str = "UnderTool";

    fn reserve(&self, request: Request) -> Result<Self::Region, Error> {
        HostPool::default().reserve(request)
    }
}

// SAFETY: as for `Reserve`.
unsafe impl ElasticReserve for UnderTool {
    fn most_bytes(&self) -> Result<usize, Error> {
        Ok(2000 * MIB)
    }

    fn precaution(&self) -> Result<Precaution, Error> {
        Ok(Precaution { ahead_bytes: 200 * MIB, is_closed: true })
    }
}

#[test]
fn under_a_tool_a_heap_has_what_it_took_beforehand_even_after_a_trim() {
    let _alone = alone();
    let mut allocator = Allocator::<Scatter, _>::elastic(UnderTool).unwrap();
    assert!((200 * MIB..220 * MIB).contains(&allocator.trim().unwrap()));
    allocator.heap().malloc(190 * MIB).unwrap();
    allocator.heap().malloc(20 * MIB).unwrap_err();
    assert!(matches!(allocator.growth_failure(), Some(GrowthFailure::UnderTool)));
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
