//! The sanitizer, the counters and injected failures.

#![expect(missing_docs, reason = "a test's name says what it checks")]

use warpheap::adaptors::{Failure, Fault, FaultKind};
use warpheap::{Checked, Counted, Failing, Location, Scatter};
use warpheap_launch::{Buffer, Grid, Machine};
use warpheap_test_kernels::{Misuse, Plant, Requests};

use crate::{Fixture, MIB, Rig};

/// Returns the faults, the block's address and what an accessor read.
fn plant<R: Rig>(misuse: Misuse, foreign: usize) -> (Vec<Fault>, usize, usize) {
    let mut heap = Fixture::<R, Checked<Scatter>>::new(4 * MIB);
    let (bystanders, out) = (heap.fill(100, Requests::of(496)), heap.machine.zeroed(1).unwrap());
    heap.launch(Grid::of(512), Plant { out: out.pointer(), foreign, misuse });
    let ([block, read], faults) = (out.download().unwrap()[0], heap.allocator.faults().unwrap());

    assert_eq!(heap.drain(&bystanders, 1).freed, 100);
    let is_leaked = matches!(misuse, Misuse::Leak | Misuse::StoreAfterAndLeak);
    let leaks = Vec::from_iter(is_leaked.then_some(block..block + Plant::SIZE));
    assert_eq!(heap.allocator.leaks().unwrap(), leaks, "{misuse:?}");
    assert_eq!(heap.allocator.audit().unwrap().blocks(), leaks.len() as u64);
    (faults, block, read)
}

pub fn each_planted_fault_is_reported_and_harms_nothing<R: Rig>() {
    let (faults, _, read) = plant::<R>(Misuse::None, 0);
    assert_eq!((faults, read), (vec![], 11));
    assert_eq!(plant::<R>(Misuse::Leak, 0).0, []);

    let by_kernel = Some(Plant::THREAD.into());
    for (misuse, kind, byte, thread) in [
        (Misuse::FreeTwice, FaultKind::DoubleFree, 0, by_kernel),
        (Misuse::FreeInterior, FaultKind::InteriorFree, 16, by_kernel),
        (Misuse::FreeUnallocated, FaultKind::InvalidFree, -256, by_kernel),
        (Misuse::StoreBefore, FaultKind::Underflow, -1, by_kernel),
        (Misuse::StoreAfter, FaultKind::Overflow, 44, by_kernel),
        (Misuse::StoreAfterAndLeak, FaultKind::Overflow, 44, None),
        (Misuse::StoreAfterFree, FaultKind::WriteAfterFree, 9, None),
        (Misuse::StoreAfterFreeAndChurn, FaultKind::WriteAfterFree, 9, by_kernel),
        (Misuse::ReadPastEnd, FaultKind::OutOfBounds, 40, by_kernel),
        (Misuse::WriteBefore, FaultKind::OutOfBounds, -4, by_kernel),
        (Misuse::ReadAfterFree, FaultKind::UseAfterFree, 0, by_kernel),
        (Misuse::ReadUnwritten, FaultKind::UninitializedRead, 8, by_kernel),
    ] {
        let (faults, block, read) = plant::<R>(misuse, 0);
        let [fault] = &faults[..] else { panic!("{misuse:?} gave {faults:?}") };
        let extent = (kind != FaultKind::InvalidFree).then_some(block..block + Plant::SIZE);
        // A CPU thread has a number of its own, and no position in the grid.
        let thread = thread.and(R::scaled(fault.thread, thread).or(thread));
        let value = if kind == FaultKind::UninitializedRead { 0xcdcd_cdcd } else { 0 };
        let expected = (kind, block.wrapping_add_signed(byte), extent, thread, value);
        assert_eq!((fault.kind, fault.address, fault.block.clone(), fault.thread, read), expected);

        let was_freed = [FaultKind::DoubleFree, FaultKind::WriteAfterFree, FaultKind::UseAfterFree];
        assert_eq!(fault.allocated.is_some(), fault.block.is_some(), "{fault}");
        assert!(fault.freed.is_some() || !was_freed.contains(&kind), "{fault}");
        for call in fault.allocated.into_iter().chain(fault.freed) {
            assert_eq!(call.thread, by_kernel, "{fault}");
            assert!(call.line.is_some_and(|line| line.file().ends_with("misuse.rs")), "{fault}");
        }
    }
}

pub fn every_write_through_a_pointer_kept_across_growth_is_found<R: Rig>() {
    let mut heap = Fixture::<R, Checked<Scatter>>::new(64 * MIB);
    let out = heap.machine.zeroed(1).unwrap();
    let plant = Plant { out: out.pointer(), foreign: 0, misuse: Misuse::StoreAfterGrowth };
    heap.launch(Grid::in_blocks_of(1024, 6144), plant);
    let findings = heap.allocator.findings().unwrap();
    let mut culprits = Vec::from_iter(findings.faults.iter().map(|fault| {
        let block = fault.block.clone().unwrap();
        let place = (fault.kind, block.len(), fault.address - block.start);
        assert_eq!(place, (FaultKind::WriteAfterFree, Plant::SIZE, 9));
        assert_eq!(fault.allocated.unwrap().thread, fault.freed.unwrap().thread);
        fault.freed.unwrap().thread.unwrap() as u32
    }));
    culprits.sort_unstable();
    assert_eq!(culprits, Vec::from_iter((0..6144).step_by(Plant::THREAD as usize)));
    assert!(findings.leaks.is_empty() && findings.released_blocks == 0, "{findings}");
}

pub fn foreign_memory_is_read_freely_and_never_freed<R: Rig>() {
    let other = Fixture::<R, Checked<Scatter>>::new(MIB);
    let (buffer, others_blocks) =
        (other.machine.upload(&[9u32]).unwrap(), other.fill(4, Requests::of(16)));
    for (misuse, foreign, value) in [
        (Misuse::FreeStatic, 0, 77),
        (Misuse::FreeForeign, buffer.pointer().expose_provenance(), 9),
        (Misuse::FreeForeign, others_blocks.addresses()[3], 3),
    ] {
        let (faults, _, read) = plant::<R>(misuse, foreign);
        assert_eq!((faults.len(), faults[0].kind, read), (1, FaultKind::ForeignFree, value));
        assert_eq!(
            Fixture::<R>::new(MIB).allocator.locate(faults[0].address).unwrap(),
            Location::Foreign
        );
    }
    assert_eq!(other.drain(&others_blocks, 1).freed, 4);
}

pub fn a_checked_heap_under_pressure_reports_nothing<R: Rig>() {
    let mut heap = Fixture::<R, Checked<Scatter>>::new(16 * MIB);
    let room = heap.available(4096);
    let requests = Requests::among(&[16, 48, 256, 2048, 7952]);
    // A GPU runs all these threads at once, and the heap has room for a third of them.
    heap.churn(R::scaled(1024, 16_384), 50, 1000, requests, R::scaled(0, 16_384 * 50 / 10 * 9));
    assert_eq!(heap.allocator.faults().unwrap(), []);
    assert_eq!(heap.allocator.audit().unwrap().blocks(), 0);
    // The blocks that are held back make way.
    assert!(heap.fill(room, Requests::of(4096)).tally().granted > room / 2);
}

pub fn calls_are_counted_and_failures_injected<R: Rig>() {
    let mut heap = Fixture::<R, Counted<Failing<Scatter>>>::new(64 * MIB);
    let (mut granted, mut refused) = (0, 0);
    for (failure, refusals) in [
        (Failure::After(1000), 9000),
        (Failure::Every(7), 1428),
        (Failure::Every(0), 0),
        (Failure::LargerThan(99), 100),
        (Failure::Never, 0),
    ] {
        heap.allocator.inject(failure).unwrap();
        let blocks = heap.fill(10_000, Requests::between(1, 100));
        assert_eq!(blocks.tally().refused, refusals, "{failure:?}");
        (granted, refused) = (granted + 10_000 - refusals, refused + refusals);
        let counts = heap.allocator.counts().unwrap();
        assert_eq!((counts.allocations, counts.refusals), (granted, refused));
        assert_eq!(counts.allocations - counts.frees, 10_000 - refusals);
        heap.finish([blocks]);
    }
    assert_eq!(heap.allocator.counts().unwrap().last_refused_size, Some(100));
}
