//! What `cuda_std_allocator!` does with a request that has lost its alignment.

use std::alloc::{GlobalAlloc, Layout};
use std::iter;

use warpheap::policy::Alignment;
use warpheap::{Align, Allocator, GlobalHeap, HostPool, Scatter};

// If these replaced the host's `malloc`, no test could even start.
warpheap::cuda_std_allocator!(Scatter);
warpheap::cuda_std_allocator!(warpheap::Bump, Align<64>);

fn with_heap<A: Alignment>(bytes: usize, test: impl FnOnce(&GlobalHeap<Scatter, A>)) {
    let allocator = Allocator::<Scatter, _, A>::new(HostPool::default(), bytes).unwrap();
    let global = GlobalHeap::new();
    // SAFETY: it is new, and ends before the allocator.
    unsafe { global.bind(allocator.handle()) };
    test(&global);
}

#[test]
fn a_block_suits_every_type_of_its_size() {
    with_heap::<Align<1>>(256 << 20, |heap| {
        for align in (0..=22).map(|shift| 1usize << shift) {
            for count in [1, 3, 5, 7] {
                // So that the next free address is not aligned by chance.
                heap.__malloc(100_016);
                let block = heap.__malloc(count * align);
                assert!(!block.is_null() && block.addr() % align.max(16) == 0, "{count} × {align}");
            }
        }
    });
}

#[test]
fn the_guessed_alignment_costs_little_room() {
    let mixed: Vec<usize> = (2..14).flat_map(|shift| [2 << shift, 3 << shift]).collect();
    let alone = [8, 24, 48, 256, 1000, 3072, 4096, 12_288, 65_536].map(|size| vec![size]);
    for sizes in alone.into_iter().chain([mixed]) {
        let capacity = |allocate: &dyn Fn(&GlobalHeap<Scatter>, usize) -> *mut u8| {
            let mut count = 0;
            with_heap(8 << 20, |heap| {
                let sizes = iter::repeat(&sizes).flatten();
                count = sizes.take_while(|&&size| !allocate(heap, size).is_null()).count();
            });
            count
        };
        // SAFETY: no size is zero.
        let told =
            capacity(&|heap, size| unsafe { heap.alloc(Layout::array::<u8>(size).unwrap()) });
        let guessed = capacity(&|heap, size| heap.__malloc(size));
        assert!(told > 100 && guessed * 100 >= told * 95, "{sizes:?}: {guessed} of {told}");
    }
}

#[test]
fn no_bytes_are_granted_and_too_many_are_refused() {
    assert!(GlobalHeap::<Scatter>::new().__malloc(16).is_null());
    with_heap::<Align<16>>(1 << 20, |heap| {
        assert!(!heap.__malloc(0).is_null());
        assert!([1 << 20, 1 << 63, usize::MAX].iter().all(|&size| heap.__malloc(size).is_null()));
    });
}
