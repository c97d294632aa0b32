//! The real host code over a stand-in for the driver.

mod bindings;
mod contexts;
mod failures;
mod huge_sizes;
pub mod stand_in;
mod streams;
mod workspaces;

use warpheap::policy::Creation;
use warpheap::reserve::CompatibleWith;
use warpheap::{Allocator, Heap};

use self::stand_in::with;

const MIB: usize = 1 << 20;

/// The stand-in's device memory is the host's.
fn heap<C: Creation>(allocator: &Allocator<C, impl CompatibleWith<C>>) -> Heap<'_, C> {
    // SAFETY: as above.
    unsafe { allocator.handle().heap() }.unwrap()
}

/// Starts a kernel that uses the heap until something waits for it.
fn launch<C: Creation>(allocator: &Allocator<C, impl CompatibleWith<C>>, stream: usize) {
    with(|driver| driver.launch(stream, Some(allocator.handle().to_bits())));
}

#[track_caller]
fn assert_nothing_is_held() {
    assert_eq!(with(|driver| driver.ledger()), Vec::<String>::new());
}
