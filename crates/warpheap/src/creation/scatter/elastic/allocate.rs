//! How a request makes an elastic heap grow, and helps with that.

use super::admit::Task;
use super::pressure::{self, Urge};
use super::reach;
use super::supply::Setback;
use super::turn::{self, Turn};
use crate::creation::scatter::constants::{LONGEST_NAP, PICKED_FROM, SHORTEST_NAP};
use crate::creation::scatter::layout::bits::below;
use crate::creation::scatter::layout::geometry::{Growing, Shared};
use crate::creation::scatter::layout::reach::Reach;
use crate::creation::scatter::request::Request;
use crate::creation::scatter::view::View;
use crate::platform::{Context, Lanes, Order, Update, keep_in_memory};

/// Gives a view the pages that its heap has now.
#[inline(always)]
pub fn look(heap: &mut View<impl Context>) -> Reach {
    if !heap.geometry.is_elastic() {
        return Reach(0);
    }
    let seen = reach(heap.cx, &heap.geometry);
    heap.geometry = heap.geometry.within(seen);
    seen
}

/// For a request that has not searched for an extent yet. Returns whether the heap has grown.
#[inline(always)]
pub fn grows_ahead(request: &Request<impl Context>, seen: Reach, has_slot: bool) -> bool {
    // Of those with a slot, a few are enough to tell that it is time.
    if !request.heap.geometry.is_elastic() || has_slot && below(PICKED_FROM, request.roll()) != 0 {
        return false;
    }
    let urge = pressure::urge(&request.heap, seen, has_slot);
    // It may yet prove far too large, or fit somewhere.
    let length = request.shape.length.min(request.heap.geometry.page_quanta().into());
    urge != Urge::None && grow(&request.heap, seen, urge, if has_slot { 0 } else { length })
}

/// For a request that would be refused. Returns whether the heap has grown.
#[inline(always)]
pub fn grows_at_need(request: &Request<impl Context>, seen: Reach) -> bool {
    let (heap, shape) = (&request.heap, &request.shape);
    if !heap.geometry.is_elastic() {
        return false;
    }
    // Growing to the limit for a block that cannot fit would only take memory from others.
    if pressure::may_fit(heap, seen, shape) {
        return grow(heap, seen, Urge::Refused, shape.length);
    }
    let has_grown = reach(heap.cx, &heap.geometry) != seen;
    if !has_grown {
        turn::blame(heap, Setback::Limit);
    }
    has_grown
}

/// Helps the heap grow by `length`, until it has grown beyond `seen` or cannot. Returns whether it has.
#[inline(never)]
fn grow(heap: &View<impl Context>, seen: Reach, urge: Urge, length: u64) -> bool {
    let key = seen.front() * Urge::COUNT + urge as u32;
    let mut group = heap.cx.peers(heap.cx.lanes(), key);
    keep_in_memory(&mut group);
    let wanted = || heap.geometry.growing_word(Growing::Wanted);
    heap.cx.send(wanted(), Update::Add, length);
    let first = Turn::read(heap);
    loop {
        let leads = group.is_led_by(heap.cx.lane());
        let task =
            share(heap, &group, if leads { wait(heap, seen, first, urge) } else { Task::NONE });
        if !task.is_some() {
            break;
        }
        task.clear(heap, &group, seen);
        share(heap, &group, task);
        if leads {
            task.finish(heap, seen);
        }
    }
    heap.cx.send(wanted(), Update::Add, length.wrapping_neg());
    reach(heap.cx, &heap.geometry) != seen
}

/// The leader's task. Each lane also gets to see what the others have acquired and cleared.
#[inline(never)]
fn share(heap: &View<impl Context>, group: &Lanes, task: Task) -> Task {
    heap.cx.sync(*group);
    Task(heap.cx.shuffle_word(*group, task.0, group.leader()))
}

/// Waits for a task. There is none once the heap has grown, or a turn has failed.
#[inline(never)]
fn wait(heap: &View<impl Context>, seen: Reach, first: Turn, urge: Urge) -> Task {
    let mut nap = SHORTEST_NAP;
    loop {
        let turn = Turn::read(heap);
        let is_over = turn.has_failed_since(first) | (urge == Urge::Help) & !turn.is_taken();
        if is_over
            || heap.cx.load(heap.geometry.shared_word(Shared::Reach), Order::Relaxed) != seen.0
        {
            return Task::NONE;
        }
        turn.try_to_grow(heap, seen, urge);
        let task = Task::draw(heap);
        if task.is_some() {
            return task;
        }
        heap.cx.pause(nap);
        nap = (nap + nap / 4).min(LONGEST_NAP);
    }
}
