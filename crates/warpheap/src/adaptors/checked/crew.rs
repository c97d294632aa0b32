//! Lanes that do their calls' work together, so that neighbours touch neighbouring memory.

use crate::platform::{Context, Lanes, highest_bit, opaque};

/// Some lanes on one heap. All of them make each of these calls.
#[derive(Clone, Copy)]
pub struct Crew<X> {
    pub cx: X,
    lanes: Lanes,
}

/// Where in the row of a crew's tasks those of this lane start, and how long that is.
#[derive(Clone, Copy)]
pub struct Tasks {
    start: u32,
    all: u32,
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
        self.last(self.cx.sum_below(self.lanes, self.lanes, value) + value)
    }

    /// The highest lane's value.
    #[inline(always)]
    fn last(self, value: u32) -> u32 {
        self.cx.shuffle(self.lanes, value, highest_bit(self.lanes.mask()))
    }

    /// Each lane brings `count` tasks, well under 2^32 in all.
    #[inline(always)]
    pub fn tasks(self, count: u32) -> Tasks {
        let start = self.cx.sum_below(self.lanes, self.lanes, count);
        Tasks { start, all: self.last(start + count) }
    }

    /// The tasks are dealt out in a row, and `work` gets a task's number among its owner's, with the
    /// owner's `values`.
    #[inline(always)]
    pub fn share_out<const N: usize>(
        self,
        Tasks { start, all }: Tasks,
        values: [u32; N],
        work: impl Fn(u32, [u32; N]),
    ) {
        let (Self { cx, lanes }, mut dealt) = (self, 0);
        while dealt < all {
            let task = dealt + self.rank();
            let (owner, first) = self.owner_of(task, start);
            let mut theirs = values;
            theirs.iter_mut().for_each(|value| *value = cx.shuffle(lanes, *value, owner));
            if task < all {
                work(task - first, theirs);
            }
            dealt += self.count();
        }
    }

    /// The highest lane whose tasks `start` no later than this one, and where they do.
    #[inline(always)]
    fn owner_of(self, task: u32, start: u32) -> (u32, u32) {
        let leader = self.lanes.without(self.lanes.without_leader());
        let nearest = |lane: u32| highest_bit(self.lanes.below(lane + 1).mask() | leader.mask());
        let mut bound = 0;
        for step in [16, 8, 4, 2, 1] {
            let is_early = self.cx.shuffle(self.lanes, start, nearest(bound + step)) <= task;
            bound = opaque(bound + step * u32::from(is_early));
        }
        (nearest(bound), self.cx.shuffle(self.lanes, start, nearest(bound)))
    }
}
