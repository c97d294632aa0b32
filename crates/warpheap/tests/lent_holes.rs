//! What the host learns about a heap whose slabs have lent their holes to other sizes.

use std::alloc::Layout;
use std::iter;
use std::ptr::NonNull;

use warpheap::{Allocator, HostPool, Location, Scatter};

const PAGE: usize = 4096;
const SLOTS_PER_PAGE: usize = PAGE / 64;

/// A heap full of 64-byte slots, which are returned in order. Slots 10 to 19 have made way for an
/// extent of 400 bytes and a gap of 240. The second page is a slab with one hole.
fn lent() -> (Allocator<Scatter, HostPool>, Vec<usize>) {
    let allocator = Allocator::<Scatter, _>::new(HostPool::default(), 1 << 20).unwrap();
    let heap = allocator.heap();
    let mut slots: Vec<NonNull<u8>> = iter::from_fn(|| heap.malloc(64).ok()).collect();
    slots.sort();
    for index in (10..20).chain([SLOTS_PER_PAGE + 5]) {
        // SAFETY: each is live, and freed once.
        unsafe { heap.free(slots[index]) };
    }
    assert_eq!(heap.malloc(400), Ok(slots[10]));
    // SAFETY: the extent has 400 bytes, and the slot 64.
    unsafe {
        slots[10].write_bytes(1, 400);
        slots[20].write_bytes(2, 64);
    }
    (allocator, slots.into_iter().map(|slot| slot.addr().get()).collect())
}

fn layout(size: usize) -> Layout {
    Layout::from_size_align(size, 1).unwrap()
}

#[test]
fn a_report_counts_the_slots_beside_an_extent_as_blocks() {
    let (allocator, slots) = lent();
    let report = allocator.report().unwrap();
    assert_eq!((report.free, report.free_in_slots, report.largest_free_run), (304, 64, 240));
    assert_eq!(report.used + report.free, report.capacity);
    assert_eq!(report.large_blocks as usize, SLOTS_PER_PAGE - 10 + 1);
    let [class] = report.classes[..] else { panic!("{report}") };
    let in_slabs = (slots.len() - SLOTS_PER_PAGE) as u64;
    assert_eq!((class.slots, class.used_slots), (in_slabs, in_slabs - 1));
}

#[test]
fn slots_extents_and_holes_are_told_apart_to_the_byte() {
    let (allocator, slots) = lent();
    let locate = |address| allocator.locate(address).unwrap();
    for block in [slots[9]..slots[10], slots[10]..slots[10] + 400, slots[20]..slots[21]] {
        let ends = [block.start, block.end - 1];
        assert_eq!(ends.map(locate), ends.map(|_| Location::Block(block.clone())));
    }
    assert_eq!([slots[10] + 400, slots[20] - 1].map(locate), [const { Location::Free }; 2]);
}

#[test]
fn counts_and_explanations_know_the_holes_between_slots() {
    let (allocator, _) = lent();
    let room = [16, 64, 240, 241].map(|size| allocator.available(layout(size)).unwrap());
    // Of the short blocks that fit between another size's slots, it promises half.
    assert_eq!(room, [8 + 2, 3 + 1, 1, 0]);
    let why = |size| allocator.why_refused(layout(size)).unwrap().to_string();
    assert!(why(240).contains("would be granted now"), "{}", why(240));
    assert!(why(241).contains("the longest free stretch, 240 B,"), "{}", why(241));
    assert!(why(305).contains("the heap is full, with 304 B"), "{}", why(305));
}

#[test]
fn a_mirror_reads_frees_and_allocates_in_a_slab_with_an_extent() {
    let (mut allocator, slots) = lent();
    let mut mirror = allocator.mirror().unwrap();
    assert_eq!(mirror.slice::<u8>(slots[10], 400).unwrap().unwrap(), [1; 400]);
    assert_eq!(mirror.slice::<u8>(slots[20], 64).unwrap().unwrap(), [2; 64]);
    assert!(mirror.slice::<u8>(slots[10], 401).is_err());
    assert!(mirror.free(slots[11]).is_err());

    mirror.free(slots[20]).unwrap();
    assert_eq!(mirror.allocate(layout(304)), Ok(slots[10] + 400));
    allocator.overwrite_with(&mirror).unwrap();
    assert_eq!(allocator.locate(slots[20]).unwrap(), Location::Block(slots[10] + 400..slots[21]));
    assert_eq!(allocator.audit().unwrap().bytes() as usize, (slots.len() - 1) * 64);
}
