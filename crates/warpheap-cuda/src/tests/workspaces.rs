//! Heaps in the caller's memory.

use warpheap::{Allocator, Error, Handle, Scatter};

use super::helpers::{MIB, assert_nothing_is_held, heap};
use super::stand_in::{self, Kind, PRIMARY, with};
use crate::Workspace;

fn create(address: u64, bytes: usize) -> Result<Allocator<Scatter, Workspace>, Error> {
    // SAFETY: lent memory is never freed, and the heaps take turns.
    Allocator::new(unsafe { Workspace::new(0, address, bytes) }, bytes)
}

#[test]
fn a_workspace_may_span_mappings_but_not_a_gap_or_two_allocations() {
    let _turn = stand_in::start();
    let mapped = with(|driver| driver.lend(PRIMARY[0], Kind::Mapping, &[MIB; 4])) + 100;
    heap(&create(mapped, 4 * MIB - 100).unwrap()).calloc(3, MIB).unwrap();

    let limit_of = |address, bytes| match create(address, bytes) {
        Err(Error::OverLimit { limit, .. }) => limit,
        other => panic!("{other:?}"),
    };
    assert_eq!(limit_of(mapped, 4 * MIB), 4 * MIB - 100);
    with(|driver| driver.unmap_lent(mapped - 100 + 2 * MIB as u64));
    assert_eq!(limit_of(mapped, 3 * MIB), 2 * MIB - 100);
    let adjacent = with(|driver| driver.lend(PRIMARY[0], Kind::Device, &[MIB; 2]));
    assert_eq!(limit_of(adjacent, MIB + 1), MIB);
    assert_nothing_is_held();
}

#[test]
fn memory_of_another_device_is_refused() {
    let _turn = stand_in::start();
    let address = with(|driver| driver.lend(PRIMARY[1], Kind::Device, &[MIB]));
    assert!(matches!(create(address, MIB), Err(Error::WrongDevice { heap: 0, given: 1 })));
    assert_nothing_is_held();
}

#[test]
fn work_that_was_queued_on_the_memory_ends_before_the_heap_is_written() {
    let _turn = stand_in::start();
    let address = with(|driver| driver.lend(PRIMARY[0], Kind::Device, &[MIB]));
    // The first heap of a context waits anyway, to raise the stack limit.
    create(address, MIB).unwrap();
    let stream = with(|driver| driver.create_stream(PRIMARY[0]));
    with(|driver| driver.launch(stream, Some(address)));
    let _allocator = create(address, MIB).unwrap();
    assert!(!with(|driver| driver.is_busy(stream)));
}

#[test]
fn a_handle_that_outlives_its_heap_is_refused() {
    let _turn = stand_in::start();
    let address = with(|driver| driver.lend(PRIMARY[0], Kind::Device, &[MIB]));
    let bits = create(address, MIB).unwrap().handle().to_bits();
    // SAFETY: the memory can still be read.
    assert!(unsafe { Handle::<Scatter>::from_bits(bits).heap() }.is_err());
}
