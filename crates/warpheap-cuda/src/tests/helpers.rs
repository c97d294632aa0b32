use warpheap::policy::{Creation, Pool};
use warpheap::reserve::{CompatibleWith, FreeMemory};
use warpheap::{Allocator, Heap, Scatter, Share};

use super::stand_in::with;

pub const MIB: usize = 1 << 20;
pub const EMPTY_HEAP_BYTES: usize = 256;

/// The stand-in's device memory is the host's.
pub fn heap<C: Creation>(allocator: &Allocator<C, impl CompatibleWith<C>>) -> Heap<'_, C> {
    // SAFETY: as above.
    unsafe { allocator.handle().heap() }.unwrap()
}

/// Starts a kernel that uses the heap until something waits for it.
pub fn launch<C: Creation>(allocator: &Allocator<C, impl CompatibleWith<C>>, stream: usize) {
    with(|driver| driver.launch(stream, Some(allocator.handle().to_bits())));
}

#[track_caller]
pub fn assert_nothing_is_held() {
    assert_eq!(with(|driver| driver.ledger()), Vec::<String>::new());
}

pub fn in_free_memory<R: FreeMemory<Memory = Pool> + Clone>(
    reserve: R,
    margin: usize,
) -> Allocator<Scatter, R> {
    let mut allocator = Allocator::new(reserve, 0).unwrap();
    allocator.reset_to_free_memory(Share::all_but(margin)).unwrap();
    allocator
}
