//! Which parts of an elastic heap have memory, and whether it may have more.

use core::ops::Range;
use std::sync::Arc;

use crate::creation::scatter::constants::FAN;
use crate::host::parts::{Parts, common, first, joined, total};
use crate::host::reserve::Pieces;
use crate::policy::Plan;
use crate::{Error, GrowthFailure};

/// Kernels get a sign after this many zones, or an eighth of the heap.
const ZONES_AT_ONCE: usize = 32;

/// Parts count from the start of the data area.
pub(in crate::host) struct Stock {
    pieces: Arc<dyn Pieces>,
    pub plan: Plan<()>,
    base: usize,
    pub zone_bytes: usize,
    limit: usize,
    /// All that the heap may be using. The first part starts at zero.
    backed: Parts,
}

impl Stock {
    pub fn new(
        pieces: Arc<dyn Pieces>,
        plan: Plan<()>,
        base: usize,
        zone_bytes: usize,
        limit: usize,
    ) -> Self {
        Self { pieces, plan, base, zone_bytes, limit, backed: Parts::new() }
    }

    pub fn page_bytes(&self) -> usize {
        self.zone_bytes / FAN as usize
    }

    /// How much has memory from the start on.
    pub fn front(&self) -> usize {
        self.backed.first().map_or(0, |part| part.end)
    }

    /// As many of the first `bytes` bytes as the limit allows, in whole zones or up to the limit.
    pub fn allowed_front(&self, bytes: usize) -> usize {
        let zones = (0..=bytes.min(self.plan.budgeted_bytes()).div_ceil(self.zone_bytes)).rev();
        let most =
            if self.plan.is_spread(&self.backed) { usize::MAX } else { self.plan.budgeted_bytes() };
        let mut ends = zones.map(|zones| (zones * self.zone_bytes).min(most));
        ends.find(|end| self.allows(&(0..*end))).unwrap_or(0)
    }

    fn allows(&self, part: &Range<usize>) -> bool {
        let size = |data: &Parts| total(&self.plan.region_parts(self.base, data));
        let wanted = self.with(part);
        !self.plan.is_spread(&wanted) || {
            let added = size(&wanted) - size(&self.backed);
            added == 0 || self.pieces.held_bytes() + added <= self.limit
        }
    }

    fn with(&self, part: &Range<usize>) -> Parts {
        joined(self.backed.iter().chain([part]).cloned())
    }

    /// Serves a kernel's ask, on a heap that ends at `end`. `sign` shows that it is at work.
    pub fn grant(
        &mut self,
        part: Range<usize>,
        end: usize,
        sign: impl Fn(),
    ) -> Result<(), GrowthFailure> {
        let refused = |error| GrowthFailure::Refused(Arc::new(error));
        if !self.allows(&part) {
            // A reset may have left memory behind the heap's end.
            let reachable = common(&self.backed, &first(end.max(self.front())));
            // SAFETY: while an ask is open, kernels add only what has memory from the start on.
            unsafe { self.keep_only(reachable) }.map_err(refused)?;
        }
        if !self.allows(&part) {
            return Err(GrowthFailure::Limit(self.limit));
        }
        self.back(part, sign).map_err(refused)
    }

    /// Gives memory to all of a part, or to none of it.
    pub fn back(&mut self, part: Range<usize>, sign: impl Fn()) -> Result<(), Error> {
        let mut at = part.start;
        while at < part.end {
            let zones = ZONES_AT_ONCE.max(at / self.zone_bytes / 8);
            let next = part.end.min(at + zones * self.zone_bytes);
            let needed = self.plan.region_parts(self.base, core::slice::from_ref(&(at..next)));
            if let Err(error) = needed.into_iter().try_for_each(|part| self.pieces.back(part)) {
                // SAFETY: it keeps all that it had. The first error is the one that matters.
                _ = unsafe { self.keep_only(self.backed.clone()) };
                return Err(error);
            }
            sign();
            at = next;
        }
        self.backed = self.with(&part);
        Ok(())
    }

    /// # Safety
    ///
    /// These parts have memory, and the heap uses no others.
    pub unsafe fn keep_only(&mut self, data: Parts) -> Result<(), Error> {
        self.backed = data;
        // SAFETY: the caller's promise.
        unsafe { self.pieces.keep_only(&self.plan.region_parts(self.base, &self.backed)) }
    }
}
