//! The gap tree: the summaries of zones, districts and regions, and their doubts.
//!
//! A free raises a doubt on the way up, which is cheap. Whoever scans a node's children can write
//! down what it found, which clears the doubts that the children no longer give reason for.

use crate::creation::scatter::layout::geometry::{Node, REGION, Shared, ZONE};
use crate::creation::scatter::layout::summary::{BUSY, FALLEN, FLAG_BITS, NEWS, RISEN, Summary};
use crate::creation::scatter::pages::Pages;
use crate::platform::sealed::Sealed;
use crate::platform::{Context, Order, Update};

/// Says that a zone may have more room than its summary promises.
#[inline(never)]
pub fn rise(heap: &impl Pages, zone: Node, is_for_a_free: bool) {
    let _together = heap.together();
    rise_here(heap, zone, is_for_a_free);
}

/// [`rise`] without a call, which would cost the hot path registers.
#[inline(always)]
pub fn rise_here(heap: &impl Pages, zone: Node, is_for_a_free: bool) {
    let (cx, geometry, mut node) = (heap.cx(), heap.geometry(), zone);
    // Release: whoever takes a node must see what made it rise.
    let news = u64::from(RISEN | NEWS);
    while cx.fetch_or(geometry.node_word(node), news, Order::Release) as u32 & NEWS == 0 {
        match node.level {
            ZONE if is_for_a_free => {
                cx.send(geometry.shared_word(Shared::Rises), Update::Add, 1);
            }
            REGION => break,
            _ => {}
        }
        node = node.parent();
    }
}

/// How many frees have raised a doubt.
#[inline(always)]
pub fn rises(heap: &impl Pages) -> u32 {
    heap.cx().load(heap.geometry().shared_word(Shared::Rises), Order::Relaxed) as u32
}

/// Says that a node and those above it, up to a level, promise too much. Nothing rests on that being seen.
#[inline(always)]
pub fn fall(heap: &impl Pages, mut node: Node, level: u32) {
    while node.level <= level {
        heap.cx().send(heap.geometry().node_word(node), Update::Or, FALLEN.into());
        node = node.parent();
    }
}

/// Sets the summary of a zone that the caller has taken or freed whole, without waiting for any answer.
/// If a scan is writing the zone too, the words may end up torn, which counts as a doubt.
#[inline(always)]
pub fn overwrite(heap: &impl Pages, zone: Node, sum: Summary) {
    let (cx, word) = (heap.cx(), heap.geometry().node_word(zone));
    cx.store(word + 1, sum.ends_word(), Order::Relaxed);
    cx.send(word, Update::And, (1 << FLAG_BITS) - 1);
    cx.send(word, Update::Or, sum.control_word());
}

/// Writes down what the children sum up to, and gives the node back. Returns whether news came.
#[inline(never)]
pub fn write(heap: &impl Pages, node: Node, sum: Summary, doubts: u32) -> bool {
    let (cx, word) = (heap.cx(), heap.geometry().node_word(node));
    let mut control = cx.load(word, Order::Relaxed);
    cx.store(word + 1, sum.ends_word(), Order::Relaxed);
    // Release: the next writer's second word must replace this one's.
    cx.fence(Order::Release);
    loop {
        debug_assert!(control as u32 & BUSY != 0, "a node was written that nobody had taken");
        let since = control as u32 & (NEWS | FALLEN);
        let flags = doubts | since | if since & NEWS == 0 { 0 } else { RISEN };
        match cx.compare_exchange(
            word,
            control,
            sum.control_word() | u64::from(flags),
            Order::Relaxed,
        ) {
            Ok(()) => return since != 0,
            Err(now) => control = now,
        }
    }
}

/// Takes a node for writing, unless another thread has. Readers go on seeing its doubts.
#[inline(always)]
pub fn take(heap: &impl Pages, node: Node) -> bool {
    let (cx, word) = (heap.cx(), heap.geometry().node_word(node));
    // Acquire: the last writer's second word.
    let old = cx.fetch_or(word, BUSY.into(), Order::Acquire) as u32;
    if (old & BUSY == 0) & (old & (NEWS | FALLEN) != 0) {
        // Acquire: the scan must see everything whose news it wipes.
        cx.fetch_and(word, !u64::from(NEWS | FALLEN), Order::Acquire);
    }
    old & BUSY == 0
}
