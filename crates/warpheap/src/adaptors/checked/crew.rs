//! Lanes that do their calls' work together, so that neighbours touch neighbouring memory.

use crate::platform::{Context, Lanes};

/// Some lanes on one heap. All of them make each of these calls.
#[derive(Clone, Copy)]
pub struct Crew<X> {
    pub cx: X,
    lanes: Lanes,
}

impl<X: Context> Crew<X> {
    #[inline(always)]
    #[track_caller]
    pub fn gather(cx: X) -> Self {
        Self { cx, lanes: cx.peers(cx.lanes(), 0) }
    }

    #[inline(always)]
    pub fn count(self) -> u32 {
        self.lanes.count()
    }

    #[inline(always)]
    pub fn rank(self) -> u32 {
        self.lanes.rank(self.cx.lane())
    }

    /// Orders each lane's earlier accesses before every lane's later ones.
    #[inline(always)]
    pub fn meet(self) {
        self.cx.sync(self.lanes);
    }

    /// Runs `act` on one lane, between all lanes' earlier and later accesses.
    #[inline(always)]
    pub fn once(self, act: impl FnOnce() -> u64) -> u64 {
        self.meet();
        let word = if self.lanes.is_led_by(self.cx.lane()) { act() } else { 0 };
        self.meet();
        self.cx.shuffle_word(self.lanes, word, self.lanes.leader())
    }

    /// The values must add up to less than 2^32.
    #[inline(always)]
    pub fn sum(self, value: u32) -> u32 {
        let (mut rest, mut sum) = (self.cx.ballot(self.lanes, value != 0), 0);
        while !rest.is_empty() {
            sum += self.cx.shuffle(self.lanes, value, rest.leader());
            rest = without_leader(rest);
        }
        sum
    }

    /// Each lane brings `count` tasks. They are dealt out in a row, and `work` gets a task's number
    /// among its owner's, with the owner's `values`.
    #[inline(always)]
    pub fn share_out<const N: usize>(
        self,
        count: u32,
        values: [u32; N],
        work: impl Fn(u32, [u32; N]),
    ) {
        let (Self { cx, lanes }, rank) = (self, self.rank());
        let (mut rest, mut owner, mut next, mut end) = (lanes, 0, 0, 0);
        while next < end || !rest.is_empty() {
            let (mut dealt, mut from, mut number) = (0, cx.lane(), 0);
            while dealt < self.count() && (next < end || !rest.is_empty()) {
                if next == end {
                    (owner, rest) = (rest.leader(), without_leader(rest));
                    (next, end) = (0, cx.shuffle(lanes, count, owner));
                }
                let more = (end - next).min(self.count() - dealt);
                if rank.wrapping_sub(dealt) < more {
                    (from, number) = (owner, next + rank - dealt);
                }
                (dealt, next) = (dealt + more, next + more);
            }
            let mut theirs = values;
            theirs.iter_mut().for_each(|value| *value = cx.shuffle(lanes, *value, from));
            if rank < dealt {
                work(number, theirs);
            }
        }
    }
}

#[inline(always)]
fn without_leader(lanes: Lanes) -> Lanes {
    Lanes::from_mask(lanes.mask() & (lanes.mask() - 1))
}
