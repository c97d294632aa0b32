use crate::creation::scatter::index::{sets, tree};
use crate::creation::scatter::layout::bits::low_bits;
use crate::creation::scatter::layout::geometry::{FAN, Growing, Node, Page, REGION, Shared, ZONE};
use crate::creation::scatter::layout::reach::Reach;
use crate::creation::scatter::layout::state::{COUNT, HELD, SHARED, State};
use crate::creation::scatter::layout::summary::Summary;
use crate::creation::scatter::pages::Pages;
use crate::platform::{Context, Order, Update};

/// Has an idle heap of `count` zones take a new reach. `zone` says of each whether the heap has it,
/// and whether it is to have it.
pub fn change_zones(heap: &impl Pages, count: u32, reach: Reach, zone: impl Fn(u32) -> [bool; 2]) {
    for index in 0..count {
        let [is_present, is_wanted] = zone(index);
        // Beyond the new end, the index must show nothing.
        let is_absent = !is_wanted && index < reach.end();
        if is_absent == is_present {
            set_absent(heap, Node { level: ZONE, index }, is_absent);
        }
    }
    let (cx, geometry) = (heap.cx(), heap.geometry());
    cx.store(geometry.shared_word(Shared::Reach), reach.0, Order::Relaxed);
    // Growth that has failed may work now.
    cx.store(geometry.growing_word(Growing::Turn), 0, Order::Relaxed);
}

/// Makes an empty zone of an idle heap absent, or an absent one of any heap empty.
///
/// An absent page looks like the middle of an extent, so nothing reads or writes its bits.
#[inline(never)]
pub fn set_absent(heap: &impl Pages, zone: Node, is_absent: bool) {
    let (cx, geometry, first) = (heap.cx(), heap.geometry(), zone.first_page());
    if is_absent {
        for page in (first.0..first.0 + FAN).map(Page) {
            let state = State::absent(geometry.page_quanta());
            cx.store(geometry.state_word(page), state.0, Order::Relaxed);
        }
        tree::overwrite(heap, zone, Summary::solid(1 << geometry.quanta_shift(ZONE)));
        tree::fall(heap, zone.parent(), REGION);
    } else {
        // Release: the cleared bits, for whoever finds a page empty.
        cx.fence(Order::Release);
        heap.send_to_states(first, FAN, Update::And, COUNT | HELD, SHARED);
        tree::rise(heap, zone, true);
    }
    sets::flip_used(heap, zone, low_bits(FAN));
}
