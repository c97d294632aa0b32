//! What `Checked` finds long after a free, and how it tells of it.

use std::alloc::{GlobalAlloc, Layout};
use std::ptr::NonNull;

use warpheap::adaptors::{Call, FaultKind};
use warpheap::platform::{Context, Order};
use warpheap::policy::{Budget, Creation, Fingerprint, Plan, Pool};
use warpheap::{Allocator, Checked, Counted, HostPool, Scatter};

const MIB: usize = 1 << 20;

type Sanitized<C = Scatter> = Allocator<Checked<C>, HostPool>;

fn checked(bytes: usize) -> Sanitized {
    Allocator::new(HostPool::default(), bytes).unwrap()
}

/// Allocates and frees so many blocks, one after the other. Returns the first.
fn churn<C: Creation<Memory = Pool>>(
    allocator: &Sanitized<C>,
    count: usize,
    size: usize,
) -> NonNull<u8> {
    let heap = allocator.heap();
    // SAFETY: each is live.
    let blocks =
        (0..count).map(|_| heap.malloc(size).inspect(|&block| unsafe { heap.free(block) }));
    blocks.map(Result::unwrap).reduce(|first, _| first).unwrap()
}

fn scribble(freed: NonNull<u8>) {
    // SAFETY: the heap's memory, which no other thread is using.
    unsafe { freed.add(3).write_volatile(7) };
}

/// The one fault is a write to this block. Returns whether a call found it.
#[track_caller]
fn is_found_by_a_call<C: Creation<Memory = Pool>>(
    allocator: &mut Sanitized<C>,
    freed: NonNull<u8>,
    size: usize,
) -> bool {
    let (faults, start) = (allocator.faults().unwrap(), freed.addr().get());
    let [fault] = &faults[..] else { panic!("{faults:?}") };
    let expected = (FaultKind::WriteAfterFree, start + 3, Some(start..start + size));
    assert_eq!((fault.kind, fault.address, fault.block.clone()), expected);
    fault.thread.is_some()
}

#[test]
fn a_larger_heap_holds_more_freed_blocks_back() {
    for (bytes, count, size) in [
        (64 * MIB, 257, 16),
        (64 * MIB, 60_000, 16),
        (256 * MIB, 250_000, 16),
        (256 * MIB, 40, MIB),
    ] {
        let mut allocator = checked(bytes);
        let first = churn(&allocator, count, size);
        scribble(first);
        assert!(!is_found_by_a_call(&mut allocator, first, size));
        assert_eq!(allocator.findings().unwrap().released_blocks, 0);
    }
}

#[test]
fn a_write_after_free_is_found_until_the_memory_is_handed_out_again() {
    let mut allocator = checked(8 * MIB);
    // Its neighbour keeps the page from other sizes.
    let (_neighbour, freed) = (allocator.heap().malloc(500).unwrap(), churn(&allocator, 1, 500));
    churn(&allocator, 100_000, 16);
    let findings = allocator.findings().unwrap();
    assert!(findings.faults.is_empty() && findings.released_blocks > 90_000, "{findings}");
    assert!(findings.to_string().contains("for lack of room"), "{findings}");

    scribble(freed);
    assert!(!is_found_by_a_call(&mut allocator, freed, 500));
    while allocator.heap().malloc(500).unwrap() != freed {}
    assert!(is_found_by_a_call(&mut allocator, freed, 500));
}

#[test]
fn a_block_too_large_to_hold_pushes_none_out_and_hides_no_write_to_a_later_one() {
    let mut allocator = checked(8 * MIB);
    let _held = churn(&allocator, 100, 16);
    // It keeps slabs out of the page where the large one starts.
    let _neighbour = allocator.heap().malloc(5000).unwrap();
    let large = churn(&allocator, 1, 7 * MIB / 2);
    assert_eq!(allocator.findings().unwrap().released_blocks, 1);

    let is_inside = |block: &NonNull<u8>| {
        (4096..3 * MIB).contains(&block.addr().get().wrapping_sub(large.addr().get()))
    };
    let later =
        std::iter::repeat_with(|| allocator.heap().malloc(500).unwrap()).find(is_inside).unwrap();
    // SAFETY: it is live.
    unsafe { allocator.heap().free(later) };
    [large, later].into_iter().for_each(scribble);
    let found = Vec::from_iter(allocator.faults().unwrap().iter().map(|fault| fault.address - 3));
    assert_eq!(found, [large, later].map(|block| block.addr().get()));
}

#[test]
fn held_blocks_do_not_make_an_elastic_heap_grow_without_end() {
    let allocator = Sanitized::<Scatter>::elastic(HostPool::default()).unwrap();
    churn(&allocator, 300, 4 * MIB);
    assert!(allocator.configuration().heap_bytes() < 128 * MIB, "{allocator:?}");
}

#[test]
fn free_memory_that_has_lost_its_contents_is_no_fault() {
    let mut allocator =
        Sanitized::<Scatter>::with_maximum(HostPool::default(), 32 * MIB, 32 * MIB).unwrap();
    let fill = |allocator: &Sanitized| {
        Vec::from_iter(std::iter::from_fn(|| allocator.heap().malloc(100_000).ok()))
    };
    // SAFETY: they are live.
    fill(&allocator).into_iter().for_each(|block| unsafe { allocator.heap().free(block) });
    let mirror = allocator.mirror().unwrap();
    fill(&allocator);
    allocator.overwrite_with(&mirror).unwrap();
    assert_eq!(allocator.faults().unwrap(), []);

    // SAFETY: as above.
    fill(&allocator).into_iter().for_each(|block| unsafe { allocator.heap().free(block) });
    // Held blocks make way for it, which cannot be aligned.
    let size = allocator.address_range().len() / 2;
    assert!(
        allocator.heap().allocate(Layout::from_size_align(size - 64, 8 * MIB).unwrap()).is_err()
    );
    assert!(allocator.trim().unwrap() < 8 * MIB);
    allocator.grow_to(32 * MIB).unwrap();
    fill(&allocator);
    assert_eq!(allocator.faults().unwrap(), []);
}

#[test]
fn a_fault_names_the_lines_and_threads_of_its_blocks_life() {
    let mut allocator =
        Allocator::<Counted<Checked<Scatter>>, _>::new(HostPool::default(), 8 * MIB).unwrap();
    let heap = allocator.heap();
    let (block, allocated_at) = (heap.calloc(3, 8).unwrap().expose_provenance(), line!());
    // SAFETY: `Checked` stops the second free.
    let (freed_at, found_at) = unsafe {
        let pointer = move || NonNull::with_exposed_provenance(block);
        let grow = move || heap.realloc(pointer(), 99).map(|_| line!()).unwrap();
        let freed_at = std::thread::scope(|scope| scope.spawn(grow).join().unwrap());
        (freed_at, (heap.free(pointer()), line!()).1)
    };
    let [fault] = &allocator.faults().unwrap()[..] else { panic!() };
    let (Some(Call { thread: Some(owner), .. }), Some(Call { thread: Some(other), .. })) =
        (fault.allocated, fault.freed)
    else {
        panic!("{fault}")
    };
    assert_ne!(owner, other);
    let file = file!();
    assert_eq!(
        fault.to_string(),
        format!(
            "a second free of a block at {block:#x}, byte 0 of a block of 24 bytes, in thread {owner} \
             at {file}:{found_at}; allocated by thread {owner} at {file}:{allocated_at}; freed by \
             thread {other} at {file}:{freed_at}"
        )
    );
}

#[test]
fn leaks_are_grouped_by_line_or_else_by_size_with_the_largest_first() {
    let mut allocator = checked(8 * MIB);
    assert_eq!(allocator.findings().unwrap().to_string(), "no faults and no leaks\n");
    let heap = allocator.heap();
    let few = [10, 30, 20].map(|size| (heap.malloc(size), line!()).1)[0];
    let many = [100; 50].map(|size| (heap.malloc(size), line!()).1)[0];
    for size in [1000, 8, 1000] {
        // SAFETY: the size is not zero.
        unsafe { heap.alloc(Layout::from_size_align(size, 8).unwrap()) };
    }
    let findings = allocator.findings().unwrap();
    let groups = findings.leaks.iter().map(|group| {
        let largest = &group.blocks[0];
        let line = largest.allocated.line.map(|line| line.line());
        (group.bytes, group.blocks.len(), largest.block.len(), line)
    });
    let expected = [
        (5000, 50, 100, Some(many)),
        (2000, 2, 1000, None),
        (60, 3, 30, Some(few)),
        (8, 1, 8, None),
    ];
    assert_eq!(Vec::from_iter(groups), expected);
    let text = findings.to_string();
    assert!(
        text.starts_with("not freed: 5000 bytes in 50 blocks; the largest has 100 bytes"),
        "{text}"
    );
}

#[test]
fn faults_beyond_the_log_are_counted() {
    let mut allocator = checked(MIB);
    let freed = churn(&allocator, 1, 16);
    // SAFETY: `Checked` stops them.
    (0..100).for_each(|_| unsafe { allocator.heap().free(freed) });
    let findings = allocator.findings().unwrap();
    assert_eq!((findings.faults.len(), findings.unlisted_faults), (31, 69));
    assert!(findings.to_string().ends_with("69 more faults are not listed\n"));
}

/// Cells of 128 bytes, for one thread. A free cell is filled with the number of the next.
enum FreeList {}

// SAFETY: the test has one thread, and asks for no more than a cell.
unsafe impl Creation for FreeList {
    type Memory = Pool;
    type Geometry = u64;
    const NAME: &'static str = "FreeList";
    const FINGERPRINT: Fingerprint = Fingerprint::of(Self::NAME);

    fn plan(budget: Budget) -> Plan<u64> {
        budget.largest(100, |cells| {
            Plan::new(cells).with_words(2).with_data(cells as usize * 128, 128)
        })
    }

    unsafe fn allocate(cx: impl Context, cells: &u64, _: Layout) -> Option<NonNull<u8>> {
        let cell = |number: u64| NonNull::new(cx.data().wrapping_add(number as usize * 128));
        let Some(number) = cx.load(0, Order::Relaxed).checked_sub(1) else {
            return Some(cx.fetch_add(1, 1, Order::Relaxed)).filter(|it| it < cells).and_then(cell);
        };
        // SAFETY: a free cell.
        cx.store(0, unsafe { cell(number)?.cast().read() }, Order::Relaxed);
        cell(number)
    }

    unsafe fn free(cx: impl Context, _: &u64, block: NonNull<u8>) {
        let number = (block.addr().get() - cx.data().addr()) as u64 / 128;
        // SAFETY: the caller's cell.
        unsafe { block.cast().write([cx.swap(0, number + 1, Order::Relaxed); 16]) };
    }
}

#[test]
fn a_policy_that_writes_to_free_memory_has_its_blocks_checked_while_they_are_held() {
    let mut allocator = Sanitized::<FreeList>::new(HostPool::default(), MIB).unwrap();
    churn(&allocator, 1000, 16);
    assert_eq!(allocator.faults().unwrap(), []);
    let freed = churn(&allocator, 1, 16);
    scribble(freed);
    assert!(!is_found_by_a_call(&mut allocator, freed, 16));
    churn(&allocator, 1000, 16);
    assert!(is_found_by_a_call(&mut allocator, freed, 16));
}

/// Writes one byte past a new block.
fn overrun<C: Creation<Memory = Pool>>(allocator: &Allocator<C, HostPool>, frees: bool) {
    let heap = allocator.heap();
    let block = heap.malloc(48).unwrap();
    // SAFETY: the byte is in the block's guard.
    unsafe {
        block.add(48).write(1);
        frees.then(|| heap.free(block));
    }
}

#[test]
fn a_fault_outlives_whatever_frees_all_blocks_until_it_has_been_reported() {
    type Heap = Allocator<Counted<Checked<Scatter>>, HostPool>;
    for (way, frees) in (0..3).flat_map(|way| [(way, false), (way, true)]) {
        let mut allocator = Heap::new(HostPool::default(), 8 * MIB).unwrap();
        let empty = allocator.mirror().unwrap();
        let wipe = |allocator: &mut Heap| match way {
            0 => allocator.reset().unwrap(),
            1 => allocator.reset_to(4 * MIB).unwrap(),
            _ => allocator.overwrite_with(&empty).unwrap(),
        };
        overrun(&allocator, frees);
        wipe(&mut allocator);
        wipe(&mut allocator);
        for _ in 0..2 {
            let text = allocator.findings().unwrap().to_string();
            assert_eq!(text.lines().count(), 1, "{text}");
            assert!(text.contains("a write past the end") && text.contains("byte 48"), "{text}");
        }
        // The same again, at the same address.
        overrun(&allocator, frees);
        wipe(&mut allocator);
        assert_eq!(allocator.faults().unwrap().len(), 1);
        wipe(&mut allocator);
        assert!(allocator.findings().unwrap().is_clean());
    }
}

#[test]
fn the_faults_of_many_resets_are_listed_up_to_a_limit_and_then_counted() {
    let mut allocator = checked(8 * MIB);
    for round in 0..40 {
        // So that each has an address of its own.
        (0..round).for_each(|_| _ = allocator.heap().malloc(48).unwrap());
        overrun(&allocator, false);
        allocator.reset().unwrap();
    }
    let findings = allocator.findings().unwrap();
    assert_eq!((findings.faults.len(), findings.unlisted_faults), (31, 9));
}

#[test]
fn a_write_to_freed_memory_outlives_a_trim() {
    let mut allocator =
        Sanitized::<Scatter>::with_maximum(HostPool::default(), 64 * MIB, 64 * MIB).unwrap();
    // Too large to be held back.
    let freed = churn(&allocator, 1, 30 * MIB);
    // SAFETY: the heap still has that memory.
    unsafe { freed.add(29 * MIB).write(1) };
    assert!(allocator.trim().unwrap() < 16 * MIB);
    let kinds = Vec::from_iter(allocator.faults().unwrap().iter().map(|fault| fault.kind));
    assert_eq!(kinds, [FaultKind::WriteAfterFree]);
}
