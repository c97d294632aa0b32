//! Rust's allocator traits, offsets and shapes.

use std::alloc::{GlobalAlloc, Layout};

use allocator_api2::alloc::Allocator as _;
use allocator_api2::{boxed::Box, vec::Vec};
use warpheap::{Align, Allocator, GlobalHeap, HostPool, Offset, PitchedLayout, Scatter};

fn allocator() -> Allocator<Scatter, HostPool> {
    Allocator::new(HostPool::default(), 1 << 20).unwrap()
}

#[test]
fn collections_live_on_a_heap_and_leave_it_empty() {
    let allocator = allocator();
    let mut values = Vec::new_in(allocator.heap());
    (0..20_000u32).for_each(|value| values.push(*Box::new_in(value, allocator.heap())));
    assert!(values.try_reserve(1 << 20).is_err());
    assert_eq!(allocator.reported_refusal(), Some(4 * ((1 << 20) + 20_000)));
    values.truncate(10_000);
    values.shrink_to_fit();
    assert!(values.iter().copied().eq(0..10_000));
    assert!(allocator.audit().unwrap().bytes() < 41_000);
    drop(values);
    assert_eq!(allocator.audit().unwrap().blocks(), 0);
}

#[test]
fn growing_to_a_larger_alignment_moves_the_block() {
    let allocator = allocator();
    let (heap, old) = (allocator.heap(), Layout::new::<[u8; 48]>());
    let [_, block] = [(); 2].map(|()| heap.allocate_zeroed(old).unwrap());
    // SAFETY: the block has the old layout.
    let moved = unsafe { heap.grow(block, old, old.align_to(4096).unwrap()).unwrap().as_ref() };
    assert!(moved.as_ptr().addr().is_multiple_of(4096) && moved == [0; 48]);
}

#[test]
fn a_global_heap_refuses_until_it_is_bound() {
    let (global, allocator, layout) =
        (GlobalHeap::<Scatter>::new(), allocator(), Layout::new::<u64>());
    // SAFETY: the allocator outlives the calls, and the block is freed once.
    unsafe {
        assert!(global.alloc(layout).is_null());
        global.bind(allocator.handle());
        let block = global.alloc_zeroed(layout);
        assert_eq!((allocator.audit().unwrap().blocks(), *block), (1, 0));
        global.dealloc(global.realloc(block, layout, 5000), Layout::new::<[u64; 625]>());
    }
    assert_eq!(allocator.audit().unwrap().blocks(), 0);
}

#[test]
fn realloc_stays_in_place_while_the_block_has_room() {
    let allocator = allocator();
    let heap = allocator.heap();
    assert_eq!(heap.calloc(usize::MAX / 2, 4).unwrap_err().size(), usize::MAX);
    let block = heap.calloc(10, 50).unwrap();
    // SAFETY: the block is live until it moves.
    unsafe {
        let usable = heap.usable_size(block);
        block.add(usable - 1).write(7);
        // A page of 4 KiB has eight such slots, each as large as that allows.
        assert_eq!((usable, heap.realloc(block, usable)), (512, Ok(block)));
        assert!(heap.realloc(block, usize::MAX).is_err());
        let moved = heap.realloc(block, usable + 1).unwrap();
        assert!(moved != block && moved.add(usable - 1).read() == 7);
    }
}

#[test]
#[should_panic = "no room for 2000000 bytes"]
fn an_abort_on_a_cpu_says_what_was_refused() {
    let allocator = allocator();
    allocator.heap().abort(allocator.heap().malloc(2_000_000).unwrap_err());
}

#[test]
fn offsets_stand_for_aligned_pointers_into_the_heap() {
    let allocator = Allocator::<Scatter, _, Align<64>>::new(HostPool::default(), 1 << 20).unwrap();
    let (heap, bytes) = (allocator.heap(), allocator.address_range().len());
    let start = heap.malloc(bytes).unwrap();
    let at = |offset| {
        start.map_addr(|address| address.get().wrapping_add_signed(offset).try_into().unwrap())
    };
    for pointer in [0, 64, bytes as isize - 64].map(at) {
        let bits = heap.offset_of(pointer).unwrap().to_bits();
        assert_eq!(heap.pointer_at(Offset::from_bits(bits).unwrap()), pointer);
    }
    assert_eq!([-64, 16, bytes as isize].map(|offset| heap.offset_of(at(offset))), [None; 3]);
    assert_eq!(Offset::from_bits(0), None);
}

#[test]
fn a_pitched_block_extends_over_pitch_times_height_times_depth() {
    let allocator =
        Allocator::<warpheap::Checked<Scatter>, _>::new(HostPool::default(), 8 << 20).unwrap();
    let block = allocator
        .heap()
        .allocate_pitched(PitchedLayout::new([200, 100, 100], 512).unwrap())
        .unwrap();
    let start = block.start().addr().get();
    let whole = warpheap::Location::Block(start..start + 512 * 10_000);
    assert_eq!(allocator.locate(start + 512 * 10_000 - 1).unwrap(), whole);
    assert_ne!(allocator.locate(start + 512 * 10_000).unwrap(), whole);
    assert_eq!(block.row(99, 99).unwrap().addr().get(), start + 512 * 9_999);
    assert_eq!((block.row(100, 0), block.row(0, 100)), (None, None));

    let huge = usize::MAX / 2;
    let impossible = [
        PitchedLayout::new([1, 1, 1], 24),
        PitchedLayout::new([1, 1, 1], 0),
        PitchedLayout::new([9, huge, 1], 16),
        PitchedLayout::with_pitch([9, 1, 1], 8),
    ];
    assert_eq!(impossible, [None; 4]);
}

#[test]
fn each_refused_call_is_tallied_once_and_a_shrink_that_stays_is_not() {
    let mut allocator = Allocator::<Scatter, _>::new(HostPool::default(), 1 << 20).unwrap();
    let (heap, large) = (allocator.heap(), Layout::new::<[u8; 2 << 20]>());
    let (block, layout) = (heap.malloc(2048).unwrap(), Layout::new::<[u8; 2048]>());
    // SAFETY: the block stays live, with that layout until it is shrunk.
    unsafe {
        assert!(heap.malloc(usize::MAX).is_err() && heap.calloc(usize::MAX, 2).is_err());
        assert!(heap.allocate_zeroed(large).is_err() && heap.calloc(2, 1 << 20).is_err());
        assert!(heap.realloc(block, 2 << 20).is_err() && heap.realloc(block, usize::MAX).is_err());
        assert!(heap.allocate_for_warp(warpheap::Lanes::ALL, large).is_err());
        assert!(std::alloc::GlobalAlloc::alloc(&heap, large).is_null());
        assert!(std::alloc::GlobalAlloc::realloc(&heap, block.as_ptr(), layout, 2 << 20).is_null());
        while heap.malloc(16).is_ok() {}
        assert_eq!(heap.shrink_to_fit(block, layout, 16), block);
    }
    let refusals = allocator.take_refusals().unwrap();
    assert_eq!((refusals.count, refusals.largest), (10, isize::MAX as usize));
}

macro_rules! test_empty_collections {
    ($($version:ident)*) => {$(
        mod $version {
            use ::$version::alloc::{Allocator as _, Layout};
            use ::$version::{boxed::Box, vec::Vec};
            use warpheap::{Allocator, Checked, HostPool, Scatter};

            #[test]
            fn what_has_no_bytes_takes_and_frees_no_block() {
                let mut allocator = Allocator::<Checked<Scatter>, _>::new(HostPool::default(), 1 << 20).unwrap();
                let heap = allocator.heap();
                drop(Box::new_in((), heap));
                drop(Vec::<u32, _>::new_in(heap).into_boxed_slice());
                let mut values = Vec::<u32, _>::with_capacity_in(9, heap);
                values.shrink_to_fit();
                drop(values.into_boxed_slice());

                let [none, some] = [0, 40].map(|size| Layout::from_size_align(size, 64).unwrap());
                // SAFETY: each pointer goes back with its own layout.
                unsafe {
                    let empty = ::$version::alloc::Allocator::allocate(&heap, none).unwrap().cast::<u8>();
                    let grown = heap.grow_zeroed(empty, none, some).unwrap();
                    assert_eq!((empty.addr().get() % 64, grown.as_ref()), (0, &[0; 40][..]));
                    let shrunk = heap.shrink(grown.cast(), some, none).unwrap();
                    let grown = heap.grow(shrunk.cast(), none, some).unwrap();
                    heap.deallocate(grown.cast(), some);
                }
                let findings = allocator.findings().unwrap();
                assert!(findings.is_clean(), "{findings}");
            }
        }
    )*};
}

mod empty {
    test_empty_collections!(allocator_api2 allocator_api2_02);
}
