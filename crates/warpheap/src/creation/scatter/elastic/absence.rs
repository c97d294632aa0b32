use crate::creation::scatter::index::{sets, tree};
use crate::creation::scatter::layout::bits::low_bits;
use crate::creation::scatter::layout::geometry::{FAN, Node, Page, REGION, ZONE};
use crate::creation::scatter::layout::state::{COUNT, HELD, SHARED, State};
use crate::creation::scatter::layout::summary::Summary;
use crate::creation::scatter::pages::Pages;
use crate::platform::{Context, Order, Update};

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
