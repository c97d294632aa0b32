//! A slab lends its holes: it is closed, and its live slots become tenants.

use super::PAGE;
use super::idle::Idle;
use super::race::Call::{Free, FreeIt, Need, Resize, Scan, Try};
use crate::creation::scatter::layout::geometry::ZONE;

#[test]
fn a_slab_is_closed_while_a_slot_that_the_extent_needs_is_freed() {
    let mut heap = Idle::new(1);
    let [_, second] = heap.allocate([64; 2]);
    heap.race(2, &[&[Free(second)], &[Try(192)]]).include(&[Some(0)]).include(&[None]);
}

#[test]
fn a_slab_is_closed_while_its_last_slot_is_freed() {
    let mut heap = Idle::new(1);
    let [only] = heap.allocate([64]);
    heap.watched().race(2, &[&[Free(only)], &[Try(80)]]).include(&[Some(0)]);
}

#[test]
fn a_slab_is_not_closed_over_an_unclaimed_reservation() {
    let mut heap = Idle::new(1);
    heap.allocate([64]);
    let outcomes = heap.watched().race(2, &[&[Try(64)], &[Try(192)]]);
    outcomes.always_grant(1).include(&[Some(128), None]).include(&[None, Some(0)]);
}

#[test]
fn a_freed_slot_is_not_mistaken_for_an_unclaimed_reservation() {
    let mut heap = Idle::new(1);
    let [first] = heap.allocate([64]);
    // A bit that lingered after its free would make up for the reservation's.
    heap.watched().race(2, &[&[Try(64), Free(first)], &[Try(192)]]).include(&[None, Some(0)]);
    let [second] = heap.allocate([64]);
    heap.watched().race(2, &[&[Free(second), Try(64)], &[Try(128)]]);
}

#[test]
fn a_tenant_passes_to_an_extent_in_order() {
    let mut heap = Idle::new(1);
    let [first, _, _] = heap.allocate([64, 64, 128]);
    heap.race(2, &[&[Free(first)], &[Try(48)]]).include(&[Some(first.offset)]);
}

#[test]
fn a_tenant_and_an_extent_leave_their_page_empty() {
    let mut heap = Idle::new(1);
    let [tenant, extent] = heap.allocate([64, 128]);
    heap.watched().race(2, &[&[Free(tenant)], &[Free(extent)]]);
}

#[test]
fn an_extent_grows_over_a_departing_tenant_and_is_freed() {
    let mut heap = Idle::new(1);
    let [tenant, extent] = heap.allocate([64, 128]);
    heap.race(2, &[&[Free(tenant)], &[Resize(extent, PAGE), FreeIt]]).include(&[Some(0)]);
}

#[test]
fn a_slab_that_fills_as_it_is_closed_hides_no_room() {
    let mut heap = Idle::new(1);
    // Five slots leave 16 bytes over, which a closed page lends and a full slab does not.
    heap.allocate([48; 4]);
    heap.watched().race(2, &[&[Try(48), Scan(ZONE)], &[Try(32)]]).include(&[Some(16), None]);
}

#[test]
fn two_sizes_share_the_holes_of_one_slab() {
    let mut heap = Idle::new(1);
    heap.allocate([64]);
    heap.race(1, &[&[Need(80)], &[Need(112)]]);
}
