//! Heaps that grow during a race. A zone has 512 bytes.

use core::cell::{Cell, RefCell};
use core::ptr::NonNull;
use std::vec;

use super::PAGE;
use super::idle::{Block, Idle, Policy, UNIT, layout};
use super::race::Call::{Need, Resize, Serve, Try};
use crate::creation::scatter::DefaultConfig;
use crate::creation::scatter::constants::FAN;
use crate::creation::scatter::elastic::absence::make_absent;
use crate::creation::scatter::elastic::supply::{self, Setback};
use crate::creation::scatter::layout::geometry::{Geometry, Shared};
use crate::creation::scatter::layout::reach::Reach;
use crate::creation::scatter::view::View;
use crate::platform::model::ModelMemory;
use crate::platform::sealed::Sealed;
use crate::platform::simulated::launch;
use crate::platform::{Context, MAILBOX_BEFORE_WORDS, Native, SUPPLY_IN_MAILBOX};
use crate::policy::{Creation, Plan};

const ZONE_BYTES: usize = FAN as usize * PAGE;
const SUPPLY_WORDS: usize = SUPPLY_IN_MAILBOX / 8;

fn plan(zones: u32) -> Plan<Geometry<DefaultConfig>> {
    Geometry::plan_pages(PAGE.ilog2(), UNIT, zones * FAN)
}

impl Idle {
    /// A heap of up to so many zones. It has the first `end`, and blocks fill all but the `absent`.
    fn elastic(zones: u32, end: u32, absent: &[u32]) -> Self {
        let mut heap = Self::new(zones * FAN);
        let planned = heap.geometry;
        heap.geometry = planned.limited(end as usize * ZONE_BYTES);
        let blocks: vec::Vec<_> = (0..end).map(|_| heap.allocate([ZONE_BYTES])[0]).collect();
        for &index in absent {
            heap.free(blocks[index as usize]);
            make_absent(&View::new(heap.context(), &planned), index);
        }
        let front = absent.first().copied().unwrap_or(end);
        heap.words[planned.shared_word(Shared::Reach) as usize] = Reach::new(front, end * FAN).0;
        heap.words.extend([0; SUPPLY_WORDS]);
        heap.geometry = planned.elastic();
        supply::set_up(heap.supply(), &plan(zones), zones * FAN);
        heap.backed(front).tell(supply::DEADLINE, u64::MAX)
    }

    fn supply(&mut self) -> Native<'_> {
        let first = self.supply_word(0);
        self.context().skip(first)
    }

    fn supply_word(&self, word: u32) -> u32 {
        (self.words.len() - SUPPLY_WORDS) as u32 + word
    }

    fn tell(mut self, word: u32, value: u64) -> Self {
        self.supply().tell(word, value);
        self
    }

    fn backed(self, zones: u32) -> Self {
        self.tell(supply::BACKED, (zones * FAN).into())
    }

    /// The heap as the host sees it.
    pub fn as_fixed(&self) -> Self {
        let reach = Reach(self.words[self.geometry.shared_word(Shared::Reach) as usize]);
        Self { geometry: self.geometry.limited(reach.pages() as usize * PAGE), ..self.clone() }
    }
}

#[test]
fn two_requests_wait_for_the_host_and_share_what_it_gives() {
    for sizes in [[64, 64], [64, 80], [ZONE_BYTES, 80]] {
        Idle::elastic(3, 1, &[]).race(1, &[&[Need(sizes[0])], &[Need(sizes[1])], &[Serve(3)]]);
    }
}

#[test]
fn zones_that_have_memory_are_admitted_without_the_host() {
    let heap = Idle::elastic(3, 1, &[]).backed(3);
    heap.race(2, &[&[Need(64)], &[Need(64)]]);
    heap.race(1, &[&[Need(ZONE_BYTES)], &[Need(ZONE_BYTES)]]);
}

#[test]
fn the_last_block_grows_into_new_zones_unless_another_gets_there_first() {
    let heap = Idle::elastic(4, 1, &[]).backed(4);
    heap.race(1, &[&[Resize(heap.live[0], 2 * ZONE_BYTES + 64)], &[Need(80)]])
        .include(&[Some(0), Some(2 * ZONE_BYTES + 64)])
        .include(&[None, Some(ZONE_BYTES)]);
}

#[test]
fn an_absent_zone_comes_back_under_a_request_that_is_looking_for_room() {
    for sizes in [[64, 64], [80, 64], [80, 80]] {
        let heap = Idle::elastic(3, 3, &[1]).backed(3);
        heap.race(1, &[&[Need(sizes[0])], &[Need(sizes[1])]]);
    }
}

#[test]
fn a_failed_turn_refuses_no_request_that_an_earlier_one_made_room_for() {
    let heap = Idle::elastic(2, 1, &[]).backed(2);
    heap.race(2, &[&[Need(PAGE), Try(ZONE_BYTES)], &[Need(PAGE)]]).always_grant(2);
    let heap = Idle::elastic(4, 1, &[]);
    heap.race(1, &[&[Need(PAGE), Try(ZONE_BYTES)], &[Need(PAGE)], &[Serve(2)]])
        .always_grant(2)
        .set(heap.supply_word(supply::SETBACK), Setback::Declined as u64);
}

#[test]
fn a_turn_that_fails_for_a_long_request_refuses_no_shorter_one() {
    let heap = Idle::elastic(6, 1, &[]);
    heap.race(1, &[&[Try(4 * ZONE_BYTES)], &[Need(PAGE)], &[Serve(2)]]).always_grant(1);
}

#[test]
fn a_long_request_passes_a_hole_that_a_short_one_fills() {
    let heap = Idle::elastic(6, 3, &[1]).backed(6);
    heap.race(1, &[&[Need(2 * ZONE_BYTES)], &[Need(ZONE_BYTES)]])
        .include(&[Some(3 * ZONE_BYTES), Some(ZONE_BYTES)]);
}

#[test]
fn every_request_is_refused_when_the_host_is_silent_or_gone() {
    for (word, value, setback) in [
        (supply::DEADLINE, 1000, Setback::Deadline),
        (supply::ANSWERED, supply::CLOSED, Setback::Closed),
    ] {
        let heap = Idle::elastic(2, 1, &[]).tell(word, value);
        heap.race(1, &[&[Try(64)], &[Try(80)]])
            .always_grant(0)
            .set(heap.supply_word(supply::SETBACK), setback as u64);
    }
}

/// Metadata that has not been admitted is garbage here, as it is after a reset in a stream.
#[test]
fn lanes_admit_zones_together_and_nothing_is_written_before_it_is_cleared() {
    const ZONES: u32 = 40;
    const HEADER: usize = MAILBOX_BEFORE_WORDS / 8;
    for seed in 0..300 {
        // Two of these tiny zones share a word of marks, so only the second is ever absent.
        let (end, absent) = [(1, &[][..]), (4, &[1]), (9, &[1, 3, 5, 7])][seed as usize % 3];
        let mut heap = Idle::elastic(ZONES, end, absent);
        let (geometry, tracks) = (heap.geometry, plan(ZONES).tracks);
        for index in (end..ZONES).chain(absent.iter().copied()) {
            let bytes = index as usize * ZONE_BYTES..(index as usize + 1) * ZONE_BYTES;
            let words = tracks[usize::from(index < end)..]
                .iter()
                .flat_map(|it| it.words_for(bytes.clone()));
            words.for_each(|word| heap.words[word as usize] = u64::MAX / 7 * (seed % 7 + 1));
        }
        let mut region = [&[0; HEADER], &heap.words[..]].concat();
        let start = NonNull::from(&mut region[..]).cast::<u64>();
        let data = core::ptr::without_provenance_mut(ModelMemory::DATA_ADDRESS);
        // SAFETY: all within the region, which has the mailbox's address where a header has it.
        let memory = unsafe {
            let supply = start.add(HEADER + heap.supply_word(0) as usize);
            start.write((supply.expose_provenance().get() - SUPPLY_IN_MAILBOX) as u64);
            Native::new(start.add(HEADER), heap.words.len() as u32, data)
        };

        let (threads, ended) = (40 + seed as usize % 40, Cell::new(0));
        let (live, backed) = (RefCell::new(heap.live.clone()), RefCell::new(vec![]));
        launch(threads + 1, seed, &|thread| {
            let cx = thread.on(memory);
            while thread.index() == threads {
                supply::answer(cx.supply(), |pages, _| {
                    backed.borrow_mut().extend(pages.map(|page| (page / FAN, thread.now())));
                    true
                });
                if ended.get() == threads {
                    return;
                }
            }
            let size = [16, 16, 48, 64, 100][(thread.index() / (1 + seed as usize % 13)) % 5];
            for _ in 0..2 {
                // SAFETY: the words were made for this geometry.
                let start = unsafe { Policy::allocate(cx, &geometry, layout(size)) };
                let block = Block::new(start.expect("a false refusal"), size);
                block.join(&mut live.borrow_mut());
                let zone = ((block.end() - 1) / ZONE_BYTES) as u32;
                let has_memory = |(it, when): &(u32, _)| *it == zone && thread.has_seen(*when);
                assert!(backed.borrow().iter().any(has_memory), "{block:?}, with seed {seed}");
            }
            ended.set(ended.get() + 1);
        });
        Idle { words: region.split_off(HEADER), live: live.take(), ..heap }.check();
    }
}
