//! The thread that puts memory behind the zones that kernels ask for.

use core::ops::Range;
use core::ptr::{self, NonNull};
use core::sync::atomic::{AtomicBool, Ordering};
use core::time::Duration;
use std::process;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Instant;

use crate::creation::scatter::elastic::supply::{self, Setback};
use crate::growing::Precaution;
use crate::host::parts::first;
use crate::host::reserve::Pieces;
use crate::platform::sealed::Sealed;
use crate::platform::{Native, SUPPLY_IN_MAILBOX};
use crate::policy::Plan;
use crate::{Error, GrowthFailure};

/// A kernel cannot wake a thread, so it polls: the less often, the longer ago the last ask was.
const SHORTEST_NAP: Duration = Duration::from_micros(10);
const LONGEST_NAP: Duration = Duration::from_millis(5);
/// Kernels hear of the progress after this many zones, or an eighth of the heap.
const ZONES_AT_ONCE: u32 = 32;

static_assertions::const_assert!(8 * supply::WORDS as usize <= SUPPLY_IN_MAILBOX);

pub(in crate::host) struct Supplier {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
    /// The one that has the thread, which a child of `fork` does not.
    process: u32,
    precaution: Precaution,
}

struct Shared {
    pieces: Arc<dyn Pieces>,
    words_address: usize,
    plan: Plan<()>,
    base: usize,
    zone_bytes: usize,
    /// Held while memory comes or goes.
    turn: Mutex<()>,
    latest_error: Mutex<Option<Arc<Error>>>,
    is_stopping: AtomicBool,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Supplier {
    /// Backs the first zone and what the precaution asks for, and starts the thread.
    ///
    /// # Safety
    ///
    /// The mailbox has room for the supply words, and outlives the result.
    pub unsafe fn start<G: Copy>(
        pieces: Arc<dyn Pieces>,
        mailbox: NonNull<u8>,
        plan: &Plan<G>,
        base: usize,
        zone_bytes: usize,
        precaution: Precaution,
    ) -> Result<Self, Error> {
        let shared = Arc::new(Shared {
            pieces,
            words_address: mailbox.expose_provenance().get() + SUPPLY_IN_MAILBOX,
            plan: plan.map(drop),
            base,
            zone_bytes,
            turn: Mutex::default(),
            latest_error: Mutex::default(),
            is_stopping: AtomicBool::new(false),
        });
        supply::set_up_for(shared.words(), plan);
        shared.back_first(1)?;
        let ahead = precaution.ahead_bytes.min(plan.data_bytes()).div_ceil(zone_bytes) as u32;
        supply::fill(shared.words(), ahead, |zones| shared.back_some(zones));
        if precaution.is_closed {
            shared.words().tell(supply::ANSWERED, supply::CLOSED);
        }
        let theirs = Arc::clone(&shared);
        let thread = thread::Builder::new().name("warpheap".into()).spawn(move || theirs.serve());
        let thread = Some(thread.map_err(|error| Error::Other(error.into()))?);
        Ok(Self { shared, thread, process: process::id(), precaution })
    }

    pub fn set_deadline(&self, deadline: Duration) {
        let nanoseconds = deadline.as_nanos().try_into().unwrap_or(u64::MAX);
        self.shared.words().tell(supply::DEADLINE, nanoseconds);
    }

    pub fn failure(&self, limit: usize) -> Option<GrowthFailure> {
        let words = self.shared.words();
        Some(match words.hear(supply::SETBACK) as u32 {
            0 => return None,
            setback if setback == Setback::Limit as u32 => GrowthFailure::Limit(limit),
            setback if setback == Setback::Closed as u32 && self.precaution.is_closed => {
                GrowthFailure::UnderTool
            }
            setback if setback == Setback::Closed as u32 => GrowthFailure::ThreadEnded,
            setback if setback == Setback::Declined as u32 => {
                GrowthFailure::Refused(lock(&self.shared.latest_error).clone()?)
            }
            _ => GrowthFailure::Deadline(Duration::from_nanos(words.hear(supply::DEADLINE))),
        })
    }

    pub fn forget_failure(&self) {
        self.shared.words().tell(supply::SETBACK, 0);
    }

    /// How many bytes at the start of the data area have memory.
    pub fn backed_bytes(&self) -> usize {
        self.shared.bytes_of(supply::backed(self.shared.words()))
    }

    /// How many of those are never given back.
    pub fn ahead_bytes(&self) -> usize {
        self.precaution.ahead_bytes
    }

    /// Backs at least so many bytes at the start of the data area.
    pub fn back_first(&self, bytes: usize) -> Result<(), Error> {
        let _turn = lock(&self.shared.turn);
        self.shared.back_first(bytes.div_ceil(self.shared.zone_bytes) as u32)
    }

    /// Gives back the memory of all but some parts of the data area.
    ///
    /// # Safety
    ///
    /// No kernel is running, and the heap has only those parts. The first starts at zero.
    pub unsafe fn keep_only(&self, data: &[Range<usize>]) -> Result<(), Error> {
        let Shared { pieces, plan, base, zone_bytes, turn, .. } = &*self.shared;
        let _turn = lock(turn);
        supply::withdraw(self.shared.words(), data[0].end.div_ceil(*zone_bytes) as u32);
        // SAFETY: the caller's promise.
        unsafe { pieces.keep_only(&plan.region_parts(*base, data)) }
    }
}

impl Shared {
    fn words(&self) -> Native<'_> {
        // SAFETY: the promise made to `start`.
        unsafe {
            let words =
                NonNull::new_unchecked(ptr::with_exposed_provenance_mut(self.words_address));
            Native::new(words, supply::WORDS, ptr::null_mut())
        }
    }

    fn bytes_of(&self, zones: u32) -> usize {
        (zones as usize * self.zone_bytes).min(self.plan.data_bytes())
    }

    fn serve(&self) {
        struct Closing<'a>(&'a Shared);
        impl Drop for Closing<'_> {
            fn drop(&mut self) {
                let _turn = lock(&self.0.turn);
                self.0.words().tell(supply::ANSWERED, supply::CLOSED);
            }
        }
        let (_closing, mut last_ask) = (Closing(self), Instant::now());
        while !self.is_stopping.load(Ordering::Relaxed) {
            let turn = lock(&self.turn);
            if supply::answer(self.words(), |zones| self.back_some(zones)) {
                last_ask = Instant::now();
            }
            drop(turn);
            thread::park_timeout((last_ask.elapsed() / 16).clamp(SHORTEST_NAP, LONGEST_NAP));
        }
    }

    /// Backs the first few of some zones, and fewer if that is all that the device has.
    fn back_some(&self, zones: Range<u32>) -> Option<u32> {
        let mut count = (zones.end - zones.start).min(ZONES_AT_ONCE.max(zones.start / 8));
        loop {
            match self.back(zones.start + count) {
                Ok(()) => return Some(zones.start + count),
                Err(error) if error.is_out_of_memory() && count > 1 => count /= 2,
                Err(error) => {
                    *lock(&self.latest_error) = Some(Arc::new(error));
                    return None;
                }
            }
        }
    }

    fn back_first(&self, zones: u32) -> Result<(), Error> {
        self.back(zones)?;
        self.words().tell(supply::BACKED, zones.max(supply::backed(self.words())).into());
        Ok(())
    }

    fn back(&self, zones: u32) -> Result<(), Error> {
        let parts = self.plan.region_parts(self.base, &first(self.bytes_of(zones)));
        parts.into_iter().try_for_each(|part| self.pieces.back(part))
    }
}

impl Drop for Supplier {
    fn drop(&mut self) {
        self.shared.is_stopping.store(true, Ordering::Relaxed);
        match self.thread.take() {
            Some(thread) if self.process == process::id() => {
                thread.thread().unpark();
                _ = thread.join();
            }
            absent => core::mem::forget(absent),
        }
    }
}
