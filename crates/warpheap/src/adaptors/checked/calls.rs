//! What the sanitizer does around each call.

use core::alloc::Layout;
use core::hint::cold_path;
use core::ptr::NonNull;

use super::crew::Crew;
use super::geometry::{Geometry, USED_UNITS, WORDS, with_guards};
use super::log::{self, Record};
use super::patterns;
use super::quarantine::{Held, Quarantine};
use super::shadow::{self, Block, Shadow, UNIT};
use super::sites::Site;
use crate::creation::scatter::elastic::Presence;
use crate::platform::{Context, Order, Update, opaque};
use crate::policy::fault::FaultKind;
use crate::policy::{Access, Creation, Pool};

/// Freed blocks may take one part in this many of the heap. A nearly full one is slow.
const HELD_SHARE: usize = 4;
/// How often a refused request makes held blocks give way, twice as many each time.
const MOST_ROUNDS: u32 = 64;
/// The count of used units rises in steps of this many, so that few calls change it.
const USED_UNITS_STEP: u32 = 1 << 15;

/// One thread's call on a checked heap.
pub struct Call<C: Creation, X> {
    cx: X,
    inner: C::Geometry,
    shadow: Shadow,
    quarantine: Quarantine,
    presence: Presence,
    site: Site,
}

impl<C: Creation<Memory = Pool>, X: Context> Call<C, X> {
    #[inline(always)]
    pub fn new(cx: X, geometry: &Geometry<C::Geometry>, site: Site) -> Self {
        let Geometry { shadow, quarantine, presence, .. } = *geometry;
        Self { cx, inner: geometry.inner(), shadow, quarantine, presence, site }
    }

    #[inline(always)]
    fn inner_cx(&self) -> X {
        self.cx.skip(WORDS)
    }

    #[inline(always)]
    pub unsafe fn allocate(&self, layout: Layout) -> Option<NonNull<u8>> {
        let (guarded, mut round, mut was_empty) = (with_guards(layout)?, 0, false);
        // SAFETY: the caller's promise, and the new block is this thread's.
        unsafe {
            let whole = loop {
                if let Some(whole) = C::allocate(self.inner_cx(), &self.inner, guarded) {
                    break whole;
                }
                cold_path();
                // Others may have released the last ones during the search that failed.
                let is_empty = self.make_way(guarded.size() / UNIT, round)?;
                if is_empty & was_empty {
                    return None;
                }
                (round, was_empty) = (round + 1, is_empty);
            };
            let start = whole.addr().get() + guarded.align() - self.cx.data().addr();
            self.hand_out(Block::new(start, layout.size(), guarded.align(), self.site));
            Some(whole.add(guarded.align()))
        }
    }

    /// Checks that nothing has written to a new block's memory since it was freed, and fills it.
    #[inline(always)]
    unsafe fn hand_out(&self, block: Block) {
        let (crew, cx, shadow) = (Crew::gather(self.cx), self.cx, self.shadow);
        let (first, count) = (block.units().start, block.units().len() as u32);
        if C::LEAVES_DATA_ALONE {
            cx.prefetch(shadow.word(first));
        }
        if u64::from(first + count) > cx.load(USED_UNITS, Order::Relaxed) {
            let end = u64::from(first + count).next_multiple_of(USED_UNITS_STEP.into());
            cx.send(USED_UNITS, Update::SignedMax, end);
        }
        let units = crew.tasks(count);
        crew.meet();
        if C::LEAVES_DATA_ALONE {
            // SAFETY: the crew's blocks. A unit that has a word was poisoned when it was last freed.
            let damage = |unit| unsafe {
                let was_used = cx.load(shadow.word(unit), Order::Relaxed) != 0;
                was_used.then(|| patterns::find_damage(&patterns::reader(cx.data()), unit, 0))?
            };
            crew.share_out(units, [first], |index, [first]| {
                if let Some(offset) = damage(first + index) {
                    cold_path();
                    // One long write is one fault.
                    if index == 0 || damage(first + index - 1).is_none() {
                        self.report(FaultKind::WriteAfterFree, offset, self.block_at(offset));
                    }
                }
            });
            crew.meet();
        }
        let values =
            [first, block.head as u32, (block.head >> 32) as u32, shadow::short_thread(cx)];
        crew.share_out(units, values, |index, [first, low, high, thread]| {
            let head = u64::from(high) << 32 | u64::from(low);
            let block = Block { start: (first as usize + 1) * UNIT, head };
            // SAFETY: one of the crew's blocks.
            unsafe { patterns::fill(cx.data(), first + index, block.start..block.end()) };
            shadow.record(cx, block, index, thread);
        });
        crew.meet();
    }

    #[inline(always)]
    pub unsafe fn free(&self, pointer: NonNull<u8>) {
        let Self { cx, shadow, quarantine, .. } = *self;
        let offset = pointer.addr().get().wrapping_sub(cx.data().addr());
        let retire = |block| match shadow.retire(cx, block, self.site) {
            Ok(()) => Ok(block),
            Err(block) => Err((FaultKind::DoubleFree, Some(block))),
        };
        let block = match self.live_block(pointer).and_then(retire) {
            Ok(block) => block,
            Err((kind, block)) => return self.report(kind, offset, block),
        };
        // SAFETY: this thread has retired the block, so it is this thread's.
        unsafe {
            let mut units = block.units().start + 1..block.units().end - 1;
            let broken = patterns::find_broken_guards(&patterns::reader(cx.data()), block);
            if broken[0].is_some() | broken[1].is_some() {
                cold_path();
                for (kind, offset) in broken.into_iter().flatten() {
                    self.report(kind, offset, self.block_at(block.start));
                }
                units = block.units();
            }
            let (crew, held) = (Crew::gather(cx), Held::of(block));
            crew.meet();
            crew.share_out(crew.tasks(units.len() as u32), [units.start], |index, [first]| {
                patterns::fill(cx.data(), first + index, 0..0);
            });
            let room = self.presence.reached_bytes(self.inner_cx()) / UNIT;
            let allowed = (room.min(shadow.units as usize) / HELD_SHARE) as u32;
            let allowed = crew.once(|| allowed.into()).cast_signed();
            // One that is over the limit by itself would push all others out, and then go too.
            let pushed_out = quarantine.hold(crew, held, block.units().len() as i64 <= allowed);
            let weight = crew.sum(held.weight());
            self.release(crew, pushed_out, weight, weight, allowed);
        }
    }

    /// Releases held blocks for a refused request. Returns whether there were none left, unless
    /// another try is of no use anyway.
    #[inline(always)]
    unsafe fn make_way(&self, units: usize, round: u32) -> Option<bool> {
        let Self { shadow, quarantine, .. } = *self;
        let has_held = quarantine.arrivals(|word| self.cx.load(word, Order::Relaxed)) > 0;
        if !has_held || units > shadow.units as usize || round == MOST_ROUNDS {
            return None;
        }
        let crew = Crew::gather(self.cx);
        let wanted = (units << round.min(26)).min(Held::HEAVIEST as usize) as u32;
        // SAFETY: the caller's promise.
        let (released, left) =
            unsafe { self.release(crew, Held::NONE, 0, crew.sum(wanted), i64::MIN) };
        if released == 0 && left != 0 {
            // Others are releasing the last ones.
            self.cx.pause(round << 10);
        }
        Some(released == 0 && left == 0)
    }

    /// Gives blocks back to the inner policy: each lane's `first`, and then the oldest, until `wanted`
    /// units are released or no more than `allowed` are held. `added` units have just been held.
    /// Returns how many it has released, and how many are left.
    #[inline(always)]
    unsafe fn release(
        &self,
        crew: Crew<X>,
        first: Held,
        added: u32,
        wanted: u32,
        allowed: i64,
    ) -> (u32, i64) {
        let quarantine = self.quarantine;
        let (mut block, mut added, mut released) = (first, added, 0u32);
        loop {
            if block.is_some() {
                // SAFETY: the quarantine hands each block, guards and all, to one thread.
                unsafe { self.release_one(block) };
            }
            let weight = crew.sum(block.weight());
            let left = quarantine.weigh(crew, i64::from(added) - i64::from(weight));
            (added, released) = (0, opaque(released.saturating_add(weight)));
            if released >= wanted || left <= allowed {
                return (released, left);
            }
            let Some(oldest) = quarantine.take_oldest(crew) else { return (released, left) };
            block = oldest;
        }
    }

    #[inline(always)]
    unsafe fn release_one(&self, held: Held) {
        let data = self.cx.data();
        // SAFETY: the caller's promise.
        unsafe {
            // Such a policy may write into the block from now on.
            if !C::LEAVES_DATA_ALONE
                && let Some(block) = self.block_at(held.start())
                && let Some(offset) =
                    patterns::find_write_after_free(&patterns::reader(data), block)
            {
                self.report(FaultKind::WriteAfterFree, offset, Some(block));
            }
            let whole = NonNull::new_unchecked(data.add(held.whole()));
            C::free(self.inner_cx(), &self.inner, whole);
        }
    }

    #[inline(always)]
    pub unsafe fn permit(&self, access: Access) -> bool {
        let (cx, shadow) = (self.cx, self.shadow);
        let Some(offset) = shadow.offset_of(cx, access.address).filter(|_| access.size > 0) else {
            return true;
        };
        let block = self.block_at(offset);
        let kind = match block {
            Some(block) if !block.is_live() => FaultKind::UseAfterFree,
            Some(block) if block.start <= offset && offset + access.size <= block.end() => {
                let bytes = offset..offset + access.size;
                if access.is_write {
                    shadow.mark_written(cx, bytes);
                    return true;
                }
                // SAFETY: the bytes lie in a live block, and the caller is about to read them.
                if !unsafe { patterns::look_fresh(cx.data(), shadow.unwritten(cx, bytes)) } {
                    return true;
                }
                FaultKind::UninitializedRead
            }
            _ => FaultKind::OutOfBounds,
        };
        self.report(kind, offset, block);
        // That report can be false, so it must not change what the program reads.
        kind == FaultKind::UninitializedRead
    }

    /// The live block that starts at `pointer`, or else the fault that freeing it would be.
    #[inline(always)]
    pub fn live_block(&self, pointer: NonNull<u8>) -> Result<Block, (FaultKind, Option<Block>)> {
        let offset = self.shadow.offset_of(self.cx, pointer.addr().get());
        let offset = offset.ok_or((FaultKind::ForeignFree, None))?;
        match self.block_at(offset) {
            None => Err((FaultKind::InvalidFree, None)),
            Some(block) if block.start != offset => Err((FaultKind::InteriorFree, Some(block))),
            Some(block) if !block.is_live() => Err((FaultKind::DoubleFree, Some(block))),
            Some(block) => Ok(block),
        }
    }

    /// The block, live or freed, that covers an offset.
    #[inline(always)]
    fn block_at(&self, offset: usize) -> Option<Block> {
        self.shadow.look_up(self.shadow_reader(), offset)
    }

    #[inline(always)]
    fn shadow_reader(&self) -> impl Fn(u32) -> u64 {
        self.shadow.reader(self.cx, |offset| self.presence.has_memory(self.inner_cx(), offset))
    }

    #[inline(always)]
    fn report(&self, kind: FaultKind, offset: usize, block: Option<Block>) {
        cold_path();
        let threads = |block| self.shadow.threads(self.shadow_reader(), block);
        let (address, threads) =
            (self.cx.data().addr().wrapping_add(offset), block.map_or([0; 2], threads));
        let call = Some((self.cx.thread(), self.site));
        log::write(self.cx, Record { kind, address, block, threads, call });
    }
}
