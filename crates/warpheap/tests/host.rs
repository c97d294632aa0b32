//! What the host learns about a heap.

use std::alloc::Layout;
use std::iter;

use warpheap::policy::{Available, Growth, Sizing};
use warpheap::{
    Align, Allocator, Bump, Carver, Checked, Counted, Error, Handle, HostPool, Location, Scatter,
};

const MIB: usize = 1 << 20;

fn scatter(bytes: usize) -> Allocator<Scatter, HostPool> {
    Allocator::new(HostPool::default(), bytes).unwrap()
}

fn layout(size: usize, align: usize) -> Layout {
    Layout::from_size_align(size, align).unwrap()
}

#[test]
fn every_address_has_a_location() {
    let allocator = scatter(8 * MIB);
    let locate = |address| allocator.locate(address).unwrap();
    for size in [0, 48, 1040, 5000, 100_000, MIB] {
        let blocks = [(); 3].map(|()| allocator.heap().malloc(size).unwrap());
        // SAFETY: the block is live, and freed once.
        let extent = unsafe {
            blocks[1].addr().get()..blocks[1].addr().get() + allocator.heap().usable_size(blocks[1])
        };
        assert!(extent.len() >= size);
        let inside = [extent.start, extent.start + size / 2, extent.end - 1];
        assert_eq!(inside.map(locate), inside.map(|_| Location::Block(extent.clone())));
        assert_ne!(locate(extent.end), Location::Block(extent.clone()));
        // SAFETY: as above.
        unsafe { allocator.heap().free(blocks[1]) };
        assert_eq!(inside.map(locate), inside.map(|_| Location::Free));
    }
    let (base, pool) = (allocator.handle().to_bits() as usize, allocator.address_range());
    assert_eq!([base, pool.start - 1].map(locate), [const { Location::Metadata }; 2]);
    assert_eq!([0, base - 1, pool.end, usize::MAX].map(locate), [const { Location::Foreign }; 4]);
}

#[test]
fn a_report_adds_up_and_explains_each_kind_of_refusal() {
    let allocator = scatter(8 * MIB);
    let why = |size, align| allocator.why_refused(layout(size, align)).unwrap().to_string();
    assert!(why(64, 1).contains("would be granted now"));
    assert!(why(9 * MIB, 1).contains("the whole heap holds only 7.7 MiB"), "{}", why(9 * MIB, 1));
    assert!(why(64, 1 << 46).contains("alignment of"));

    let large = allocator.heap().malloc(MIB).unwrap();
    let mut blocks: Vec<_> = iter::from_fn(|| allocator.heap().malloc(60).ok()).collect();
    blocks.sort();
    assert!(why(64, 1).contains("the heap is full"));
    // SAFETY: each is freed once.
    blocks.iter().step_by(2).for_each(|&block| unsafe { allocator.heap().free(block) });
    assert!(why(128, 1).contains("fragmented"));
    let report = allocator.report().unwrap();
    let [class] = report.classes[..] else { panic!("{report}") };
    assert_eq!(
        (class.slot_bytes, class.slots, class.used_slots * 2),
        (64, blocks.len() as u64, class.slots)
    );
    assert_eq!(
        (report.used + report.free, report.large_blocks),
        (allocator.address_range().len(), 1)
    );
    assert_eq!((report.free, report.largest_free_run), (32 * blocks.len(), 64));
    assert_eq!(report.fragmentation, (report.free - 64) as f64 / report.free as f64);

    // SAFETY: it is freed once.
    unsafe { allocator.heap().free(large) };
    // The slot behind it is free too.
    let largest =
        serde_json::to_value(allocator.report().unwrap()).unwrap()["largest_free_run"].take();
    assert_eq!(largest, MIB + 64);
    assert!(allocator.report().unwrap().to_string().contains("largest free run 1 MiB"));
    assert_eq!(scatter(0).report().unwrap().fragmentation, 0.0);
}

#[test]
fn a_map_keeps_its_size_and_escapes_the_policies() {
    for bytes in [0, 8 * MIB, 4096 * MIB] {
        let allocator = Allocator::<Counted<Scatter>, _>::new(HostPool::default(), bytes).unwrap();
        _ = allocator.heap().malloc(bytes / 2);
        let svg = allocator.map().unwrap().to_string();
        assert!(svg.contains("Counted&lt;Scatter>") && svg.len() < 400_000);
        let solid = svg.matches(r##"fill="#333333" opacity="1""##).count();
        assert_eq!(solid, 1 + if bytes == 0 { 0 } else { 1024 });
    }
}

#[test]
fn an_audit_notices_any_changed_word_of_a_page() {
    let allocator = scatter(MIB);
    for size in [48, 48, 20_000, 10_000] {
        allocator.heap().malloc(size).unwrap();
    }
    let words = (allocator.handle().to_bits() as usize + 256) as *mut u64;
    let mut noticed = 0;
    for word in (0..(allocator.configuration().metadata_bytes() - 256) / 8)
        .map(|index| words.wrapping_add(index))
    {
        // SAFETY: a word of the metadata, which nothing else is using.
        let old = unsafe { word.replace(0) };
        noticed += usize::from(old != 0 && matches!(allocator.audit(), Err(Error::Corrupt(_))));
        // SAFETY: as above.
        unsafe { word.write(old) };
    }
    // Seven pages' states, the bits of the slots and of the extent's ends, its mark, the tally, and the sets
    // of the empty pages and of the class.
    assert!(noticed >= 16, "{noticed}");
}

#[test]
fn a_handle_opened_with_other_policies_is_an_error_on_both_sides() {
    let mut allocator = scatter(MIB);
    let bits = allocator.handle().to_bits();
    // SAFETY: the allocator is alive, and in host memory.
    unsafe {
        assert!(Handle::<Bump>::from_bits(bits).heap().is_err());
        assert!(Handle::<Scatter, Align<32>>::from_bits(bits).heap().is_err());
        assert!(Handle::<Counted<Scatter>>::from_bits(bits).heap().is_err());
    }
    assert!(matches!(allocator.synchronize(), Err(Error::PolicyMismatch { .. })));
    allocator.reset().unwrap();
    assert_eq!(allocator.audit().unwrap().blocks(), 0);
}

#[test]
fn a_mismatch_can_be_cleared_without_losing_a_block() {
    let mut allocator = scatter(MIB);
    let block = allocator.heap().calloc(1, 8).unwrap().addr().get();
    // SAFETY: the allocator is alive, and in host memory.
    assert!(unsafe { Handle::<Bump>::from_bits(allocator.handle().to_bits()).heap() }.is_err());
    assert!(matches!(allocator.report(), Err(Error::PolicyMismatch { .. })));
    allocator.clear_mismatch();
    assert_eq!(allocator.report().unwrap().used, 16);
    assert_eq!(allocator.mirror().unwrap().get::<u64>(block).unwrap(), Some(&0));
}

#[test]
fn memory_that_was_never_a_heap_is_refused_without_a_write() {
    #[repr(align(256))]
    struct Memory([usize; 64]);
    let mut bystander = [7_u64; 8];
    for word in [0, usize::MAX, bystander.as_mut_ptr().expose_provenance()] {
        let memory = Memory([word; 64]);
        let bits = memory.0.as_ptr().expose_provenance() as u64;
        // SAFETY: the memory can be read.
        assert!(unsafe { Handle::<Scatter>::from_bits(bits).heap() }.is_err());
        assert_eq!(std::hint::black_box((memory.0, bystander)), ([word; 64], [7; 8]));
    }
}

#[test]
fn the_required_size_for_one_layout_is_enough_and_no_more() {
    fn check<C: Sizing + Available<Memory = warpheap::policy::Pool>>(slack_percent: usize) {
        for (size, count) in
            [(0, 1), (48, 100_000), (1040, 777), (7952, 5000), (300_000, 40), (50 * MIB, 1)]
        {
            let bytes =
                Allocator::<C, HostPool>::required_bytes(&[(layout(size, 8), count)]).unwrap();
            let room = |bytes| {
                Allocator::<C, _>::new(HostPool::default(), bytes)
                    .unwrap()
                    .available(layout(size, 8))
                    .unwrap()
            };
            assert!(
                [bytes - 255, bytes, bytes.next_power_of_two()]
                    .into_iter()
                    .all(|bytes| room(bytes) >= count)
            );
            assert!(
                room(bytes - 256 - bytes * slack_percent / 100) < count,
                "{} x {size}",
                C::NAME
            );
        }
        let too_many = Allocator::<C, HostPool>::required_bytes(&[(layout(MIB, 1), u64::MAX)]);
        assert!(matches!(too_many, Err(Error::Unservable)));
    }
    check::<Scatter>(0);
    check::<Counted<Bump>>(0);
    check::<Checked<Scatter>>(5);
}

#[test]
fn a_heap_of_the_required_size_counts_its_blocks_whatever_their_layout() {
    let mut rng = fastrand::Rng::with_seed(1);
    let generated = std::iter::repeat_with(|| {
        let size = (rng.f64() * 21.0).exp2() as usize;
        (size, 1 << rng.u32(..18), (rng.f64() * 17.0).exp2() as usize)
    });
    for (size, align, count) in
        [(1536, 256, 100_000), (1632, 16, 20_000)].into_iter().chain(generated.take(600))
    {
        let (layout, count) = (layout(size, align), count.min(200 * MIB / size.max(align)) as u64);
        let bytes = Allocator::<Scatter, HostPool>::required_bytes(&[(layout, count)]).unwrap();
        let allocator = Allocator::<Scatter, _>::new(HostPool::default(), bytes).unwrap();
        let room = allocator.available(layout).unwrap();
        assert!(room >= count, "{room} of {count} x {layout:?} in {bytes} bytes");
    }
}

#[test]
fn carved_buffers_are_aligned_apart_and_within_the_size_asked() {
    let layouts = [16, 256, 4096]
        .into_iter()
        .flat_map(|align| [1, 17, 255, 257, 7952].map(|size| layout(size, align)));
    let buffers =
        |carver: &mut Carver| layouts.clone().map(|layout| carver.take(layout)).collect::<Vec<_>>();
    let bytes = Carver::required_bytes(buffers);
    for base in [0, 1, 8, 255, 256, 3841].map(|offset| MIB + offset) {
        let carved = Carver::carve(base, bytes, buffers).unwrap();
        let mut free_from = base;
        for (buffer, layout) in carved.into_iter().zip(layouts.clone()) {
            assert!(
                buffer.start >= free_from && buffer.start.is_multiple_of(layout.align().max(256))
            );
            assert_eq!(buffer.len(), layout.size());
            free_from = buffer.end;
        }
        assert!(free_from <= base + bytes);
        assert!(matches!(
            Carver::carve(base, free_from - base - 1, buffers),
            Err(Error::OverLimit { .. })
        ));
    }
}

#[test]
fn a_mirror_names_each_bad_pointer() {
    let mut allocator = scatter(MIB);
    let mut mirror = allocator.mirror().unwrap();
    let block = mirror.allocate(layout(64, 8)).unwrap();
    let failures = [
        (block + 1, mirror.get::<u32>(block + 1).err(), "not aligned"),
        (block + 8, mirror.slice::<u64>(block + 8, 8).err(), "near the end"),
        (block, mirror.slice::<u64>(block, usize::MAX).err(), "near the end"),
        (block + 64, mirror.get::<u8>(block + 64).err(), "not in a live block"),
        (8, mirror.get::<u8>(8).err(), "outside"),
        (block + 16, mirror.free(block + 16).err(), "not the start"),
        (block, mirror.free(block).and_then(|()| mirror.free(block)).err(), "not in a live block"),
    ];
    for (address, error, problem) in failures {
        let message = error.unwrap().to_string();
        assert!(
            message.contains(&format!("{address:#x}")) && message.contains(problem),
            "{message}"
        );
    }
}

#[test]
fn a_mirror_reads_an_empty_vector_as_an_empty_slice() {
    let mut mirror = scatter(MIB).mirror().unwrap();
    let block = mirror.allocate(layout(64, 8)).unwrap();
    for address in [Vec::<u32>::new().as_ptr().addr(), block, block + 64] {
        assert_eq!(mirror.slice::<u32>(address, 0).unwrap(), Some(&[][..]));
        assert_eq!(mirror.slice_mut::<u32>(address, 0).unwrap(), Some(&mut [][..]));
    }
}

#[test]
fn a_mirror_restores_a_heap_that_has_grown_but_not_one_that_lost_its_blocks() {
    let mut allocator =
        Allocator::<Scatter, _>::with_maximum(HostPool::default(), 8 * MIB, 64 * MIB).unwrap();
    allocator.heap().malloc(6 * MIB).unwrap();
    let mirror = allocator.mirror().unwrap();
    allocator.grow_to(64 * MIB).unwrap();
    while allocator.heap().malloc(5000).is_ok() {}
    allocator.overwrite_with(&mirror).unwrap();
    assert_eq!(allocator.audit().unwrap().bytes(), 6 * MIB as u64);

    allocator.reset().unwrap();
    allocator.shrink_to(4 * MIB).unwrap();
    assert!(matches!(allocator.overwrite_with(&mirror), Err(Error::OverLimit { .. })));
}

#[test]
fn a_mirror_does_not_survive_a_resize_to_the_same_size() {
    let mut allocator = scatter(MIB);
    let mirror = allocator.mirror().unwrap();
    allocator.reset_to(MIB).unwrap();
    assert!(matches!(allocator.overwrite_with(&mirror), Err(Error::ForeignMirror)));
}

#[test]
fn blocks_held_back_during_a_race_with_refusals_still_make_way() {
    let allocator = Allocator::<Checked<Scatter>, _>::new(HostPool::default(), MIB).unwrap();
    let (heap, whole) = (allocator.heap(), allocator.address_range().len() - 64);
    // SAFETY: each block is freed once.
    let take_and_free = |size| heap.malloc(size).map(|block| unsafe { heap.free(block) });
    for _ in 0..200 {
        std::thread::scope(|scope| {
            scope.spawn(|| (0..500).for_each(|_| _ = take_and_free(16)));
            (0..500).for_each(|_| _ = take_and_free(2 * MIB));
        });
        take_and_free(whole).unwrap();
    }
}

#[test]
fn a_heap_that_is_kept_open_follows_its_allocators_size() {
    fn check<C: Growth + Available>() {
        let mut allocator =
            Allocator::<C, _>::with_maximum(HostPool::default(), 48 * MIB, 64 * MIB).unwrap();
        // SAFETY: the allocator outlives it, and is not reset.
        let heap = unsafe { Handle::<C>::from_bits(allocator.handle().to_bits()).heap() }.unwrap();
        allocator.shrink_to(16 * MIB).unwrap();
        for bytes in [16 * MIB, 64 * MIB] {
            allocator.grow_to(bytes).unwrap();
            let room = allocator.available(layout(MIB, 16)).unwrap();
            let blocks: Vec<_> = iter::from_fn(|| heap.malloc(MIB).ok()).collect();
            assert!((room..=room + 2).contains(&(blocks.len() as u64)));
            let end = blocks.iter().map(|block| block.addr().get() + MIB).max().unwrap();
            assert!(end <= allocator.address_range().end);
        }
    }
    check::<Scatter>();
    check::<Bump>();
    check::<Checked<Scatter>>();
}
