use crate::creation::scatter::constants::FAN;
use crate::creation::scatter::index::{bounds, sets};
use crate::creation::scatter::layout::bits::low_bits;
use crate::creation::scatter::layout::node::{Node, Page};
use crate::creation::scatter::layout::state::{TELLING, Tag, WATCHED};
use crate::creation::scatter::view::View;
use crate::platform::{Context, Order, opaque};

/// Makes an empty zone of an idle heap absent, or an absent one of any heap empty.
///
/// An absent page looks like the middle of an extent, so nothing reads or writes its bits.
#[inline(always)]
pub fn set_absent(heap: &View<impl Context>, zone: Node, is_absent: bool) {
    let change = if is_absent { Tag::ABSENT.bits() } else { Tag::ABSENT.bits().wrapping_neg() };
    // Release: the cleared bits, for whoever finds a page empty.
    heap.cx.fence(Order::Release);
    let mut page = zone.first_page();
    while page.zone() == zone {
        let old = heap.change(page, change, Order::Relaxed);
        if old.has(WATCHED | TELLING) {
            bounds::lift(heap, page, old.plus(change));
        }
        page = Page(opaque(page.0 + 1));
    }
    sets::flip(heap, Tag::EMPTY, zone.index, u64::from(low_bits(FAN)) * sets::BOTH);
}
