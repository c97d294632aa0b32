//! Scratch memory on CPU threads. Crowds are among the cases of `warpheap-tests`.

use std::alloc::Layout;
use std::panic::{self, AssertUnwindSafe};
use std::ptr::NonNull;
use std::sync::Barrier;
use std::thread;

use fastrand::Rng;
use warpheap::adaptors::FaultKind;
use warpheap::{Align, Allocator, Checked, HostPool, Scatter};

const MIB: usize = 1 << 20;

fn allocator(bytes: usize) -> Allocator<Scatter, HostPool> {
    Allocator::new(HostPool::default(), bytes).unwrap()
}

#[test]
fn calls_that_scratch_serves_leave_the_metadata_alone() {
    let allocator = allocator(64 * MIB);
    let base = allocator.handle().to_bits() as usize;
    let bytes = allocator.address_range().start - base;
    // SAFETY: the heap's own bytes, which no other thread uses.
    let metadata = || unsafe { std::slice::from_raw_parts(base as *const u8, bytes) }.to_vec();
    allocator.heap().with_scratch(|heap| {
        let before = metadata();
        for size in (1..=1024).chain(1..=1024) {
            let block = heap.malloc(size).unwrap();
            assert!(size % 64 != 0 || metadata() == before, "for {size} bytes");
            // SAFETY: it is live.
            unsafe { heap.free(block) };
        }
        assert!(metadata() == before);
    });
    assert_eq!(allocator.audit().unwrap().blocks(), 0);
}

/// Blocks are resized, outlive their scratch, and are freed with and without any.
#[test]
fn generated_programs_keep_their_contents_and_leak_nothing() {
    for seed in 0..60 {
        let (random, bytes) = (&mut Rng::with_seed(seed), 30_000 << (seed % 10));
        let allocator =
            Allocator::<Scatter, _, Align<32>>::new(HostPool::default(), bytes).unwrap();
        let (plain, mut live) = (allocator.heap(), Vec::<(NonNull<u8>, Layout, u8)>::new());
        for _ in 0..20 {
            plain.with_scratch(|heap| {
                for _ in 0..random.usize(..300) {
                    let (most, tag) = (1 << random.u32(1..12), random.u8(..));
                    let size = random.usize(1..=most);
                    let old = (random.usize(..live.len() + 10) >= 10)
                        .then(|| live.swap_remove(random.usize(..live.len())));
                    let mut layout = Layout::from_size_align(size, 1 << random.u32(..9)).unwrap();
                    // SAFETY: the blocks are live, and have their layouts.
                    unsafe {
                        let holds = |block, size, tag| {
                            NonNull::<[u8]>::slice_from_raw_parts(block, size)
                                .as_ref()
                                .iter()
                                .all(|it| *it == tag)
                        };
                        assert!(
                            old.is_none_or(|(block, old, tag)| holds(block, old.size(), tag)),
                            "seed {seed}"
                        );
                        let new = match (old, random.u8(..4)) {
                            (None, 0) => plain.allocate(layout).ok(),
                            (None, _) => heap.allocate(layout).ok(),
                            (Some((block, ..)), 0) => {
                                plain.free(block);
                                None
                            }
                            (Some((block, old, tag)), 1) => {
                                layout = Layout::from_size_align(size, old.align()).unwrap();
                                let moved = heap
                                    .reallocate(block, old, size)
                                    .inspect_err(|_| heap.free(block))
                                    .ok();
                                moved.inspect(|it| {
                                    assert!(holds(*it, size.min(old.size()), tag), "seed {seed}")
                                })
                            }
                            (Some((block, ..)), _) => {
                                heap.free(block);
                                None
                            }
                        };
                        if let Some(block) = new {
                            assert!(block.addr().get().is_multiple_of(layout.align().max(32)));
                            block.write_bytes(tag, size);
                            live.push((block, layout, tag));
                        }
                    }
                }
            });
            assert_eq!(allocator.audit().unwrap().blocks(), live.len() as u64, "seed {seed}");
        }
    }
}

#[test]
fn a_panic_gives_scratch_back_and_a_second_free_is_noticed() {
    let allocator = allocator(64 * MIB);
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
        allocator.heap().with_scratch(|heap| {
            let block = heap.malloc(40).unwrap();
            // SAFETY: the heap stops the second.
            (0..2).for_each(|_| unsafe { heap.free(block) });
        });
    }));
    assert!(outcome.unwrap_err().downcast::<String>().unwrap().contains("is not a live block"));
    assert_eq!(allocator.audit().unwrap().blocks(), 0);
}

#[test]
fn scratch_serves_only_its_own_heap_and_does_not_nest() {
    let [first, second] = [(); 2].map(|()| allocator(64 * MIB));
    first.heap().with_scratch(|outer| {
        let blocks = second
            .heap()
            .with_scratch(|inner| [outer.malloc(40).unwrap(), inner.malloc(40).unwrap()]);
        assert!(outer.contains(blocks[0].as_ptr()) && second.heap().contains(blocks[1].as_ptr()));
        outer.with_scratch(|again| again.malloc(40)).unwrap();
        outer.malloc(40).unwrap();
    });
    assert_eq!([&first, &second].map(|it| it.audit().unwrap().bytes()), [3 * 64, 48]);
}

#[test]
fn a_request_is_refused_in_the_end_if_scratch_in_its_way_waits_for_it() {
    let (allocator, barrier) = (allocator(64 * MIB), Barrier::new(2));
    let (heap, whole) = (allocator.heap(), allocator.address_range().len());
    thread::scope(|scope| {
        scope.spawn(|| heap.with_scratch(|_| [(); 2].map(|()| barrier.wait())));
        barrier.wait();
        let refusals =
            heap.with_scratch(|heap| (0..1000).filter(|_| heap.malloc(whole).is_err()).count());
        barrier.wait();
        assert_eq!(refusals, 1000);
    });
    heap.with_scratch(|heap| heap.malloc(whole)).unwrap();
}

#[test]
fn a_checked_heap_lends_nothing_and_so_finds_all() {
    let mut allocator =
        Allocator::<Checked<Scatter>, _>::new(HostPool::default(), 64 * MIB).unwrap();
    allocator.heap().with_scratch(|heap| {
        let block = heap.malloc(40).unwrap();
        // SAFETY: the write lands in a guard, and `Checked` stops the second free.
        unsafe {
            block.add(40).write(1);
            (0..2).for_each(|_| heap.free(block));
        }
    });
    let faults = allocator.faults().unwrap();
    assert_eq!(
        Vec::from_iter(faults.iter().map(|it| it.kind)),
        [FaultKind::DoubleFree, FaultKind::Overflow]
    );
}
