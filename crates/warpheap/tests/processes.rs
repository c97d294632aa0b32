//! Elastic heaps in a child of `fork`. No other test may run beside this one, or hold a lock then.

#![cfg(target_os = "linux")]

use std::panic::{self, AssertUnwindSafe};

use warpheap::{Allocator, HostPool, Scatter};

fn elastic() -> Allocator<Scatter, HostPool> {
    Allocator::elastic(HostPool::default()).unwrap()
}

fn succeeds_in_a_child(body: impl FnOnce()) -> bool {
    let mut status = -1;
    // SAFETY: the child never returns, and the status is a local variable.
    unsafe {
        match libc::fork() {
            0 => libc::_exit(panic::catch_unwind(AssertUnwindSafe(body)).is_err().into()),
            child => libc::waitpid(child, &mut status, 0) == child && status == 0,
        }
    }
}

#[test]
fn a_child_can_have_few_addresses_or_drop_its_parents_heap() {
    assert!(succeeds_in_a_child(|| {
        let limit = libc::rlimit { rlim_cur: 8_000_000 << 10, rlim_max: 8_000_000 << 10 };
        // SAFETY: takes a local variable.
        assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) }, 0);
        let heaps = [elastic(), elastic()];
        assert!(heaps.iter().all(|allocator| allocator.heap().malloc(500 << 20).is_ok()));
    }));

    let mut allocator = Some(elastic());
    assert!(succeeds_in_a_child(|| drop(allocator.take())));
    assert!(allocator.unwrap().heap().malloc(100 << 20).is_ok());
}
