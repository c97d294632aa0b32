use crate::creation::scatter::constants::FAN;
use crate::creation::scatter::layout::geometry::{Growing, Shared};
use crate::creation::scatter::layout::reach::Reach;
use crate::creation::scatter::layout::state::State;
use crate::creation::scatter::sets::{self, Set};
use crate::creation::scatter::view::Pages;
use crate::platform::sealed::Sealed;
use crate::platform::{Context, Order, Update, opaque};

/// Has an idle heap of `count` zones take a new reach. `zone` says of each whether the heap has it,
/// and whether it is to have it.
pub fn change_zones(heap: &impl Pages, count: u32, reach: Reach, zone: impl Fn(u32) -> [bool; 2]) {
    for index in 0..count {
        let [is_present, is_wanted] = zone(index);
        // Beyond the new end, the index must show nothing.
        let is_absent = !is_wanted && index < reach.end();
        if is_absent & is_present {
            make_absent(heap, index);
        } else if !is_absent & !is_present {
            make_present(heap, index);
        }
    }
    let (cx, geometry) = (heap.cx(), heap.geometry());
    cx.store(geometry.shared_word(Shared::Reach), reach.0, Order::Relaxed);
    // Growth that has failed may work now.
    cx.store(geometry.growing_word(Growing::Turn), 0, Order::Relaxed);
}

/// For an empty zone of an idle heap. Nothing reads or writes the bits of an absent page.
pub fn make_absent(heap: &impl Pages, zone: u32) {
    for page in zone * FAN..(zone + 1) * FAN {
        heap.cx().store(heap.geometry().state_word(page), State::ABSENT.0, Order::Relaxed);
    }
    sets::flip(heap, Set::EMPTY, zone * FAN, FAN);
    sets::flip(heap, Set::UNSEEN, zone * FAN, FAN);
}

/// Makes an absent zone of any heap empty.
#[inline(never)]
pub fn make_present(heap: &impl Pages, zone: u32) {
    // Release: the cleared bits, for whoever finds a page empty.
    heap.cx().fence(Order::Release);
    for page in (zone * FAN..(zone + 1) * FAN).map(opaque) {
        // In one step, since a visitor's count would keep it absent while its neighbours are in use.
        let word = heap.geometry().state_word(page);
        heap.cx().send(word, Update::Add, State::ABSENT.0.wrapping_neg());
    }
    sets::enter_empty(heap, zone * FAN, FAN, true);
}
