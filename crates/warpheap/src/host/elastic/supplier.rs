//! The thread that puts memory behind the pages that kernels ask for.

use core::ops::Range;
use core::ptr::{self, NonNull};
use core::sync::atomic::{AtomicBool, Ordering};
use core::time::Duration;
use std::process;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Instant;

use super::Stock;
use crate::creation::scatter::elastic::supply::{self, Setback};
use crate::growing::Precaution;
use crate::host::parts::Parts;
use crate::platform::sealed::Sealed;
use crate::platform::{Native, SUPPLY_IN_MAILBOX};
use crate::{Error, GrowthFailure};

/// A kernel cannot wake a thread, so it polls: the less often, the longer ago the last ask was.
const SHORTEST_NAP: Duration = Duration::from_micros(10);
const LONGEST_NAP: Duration = Duration::from_millis(5);

static_assertions::const_assert!(8 * supply::WORDS as usize <= SUPPLY_IN_MAILBOX);

pub(in crate::host) struct Supplier {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
    /// The one that has the thread, which a child of `fork` does not.
    process: u32,
    precaution: Precaution,
}

struct Shared {
    words_address: usize,
    page_bytes: usize,
    /// Held while memory comes or goes.
    stock: Mutex<Stock>,
    latest_failure: Mutex<Option<GrowthFailure>>,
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
    pub unsafe fn start(
        mut stock: Stock,
        mailbox: NonNull<u8>,
        precaution: Precaution,
    ) -> Result<Self, Error> {
        stock.back(0..stock.allowed_front(1), || ())?;
        let mut ahead = precaution.ahead_bytes;
        while stock.back(0..stock.allowed_front(ahead), || ()).is_err() {
            ahead = ahead / 8 * 7;
        }
        let (plan, page_bytes) = (stock.plan, stock.page_bytes());
        let shared = Arc::new(Shared {
            words_address: mailbox.expose_provenance().get() + SUPPLY_IN_MAILBOX,
            page_bytes,
            stock: Mutex::new(stock),
            latest_failure: Mutex::default(),
            is_stopping: AtomicBool::new(false),
        });
        supply::set_up(shared.words(), &plan, (plan.budgeted_bytes() / page_bytes) as u32);
        shared.tell_front(&lock(&shared.stock));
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
                lock(&self.shared.latest_failure).clone()?
            }
            _ => GrowthFailure::Deadline(Duration::from_nanos(words.hear(supply::DEADLINE))),
        })
    }

    pub fn forget_failure(&self) {
        self.shared.words().tell(supply::SETBACK, 0);
    }

    /// How many bytes at the start of the data area have memory.
    pub fn backed_bytes(&self) -> usize {
        supply::backed(self.shared.words()) as usize * self.shared.page_bytes
    }

    /// How many of those are never given back.
    pub fn ahead_bytes(&self) -> usize {
        self.precaution.ahead_bytes
    }

    /// Backs an idle heap's first `bytes` bytes, or what its limit allows. Returns where that ends.
    pub fn back_first(&self, bytes: usize) -> Result<usize, Error> {
        self.change(|stock| {
            let end = stock.allowed_front(bytes);
            stock.back(0..end, || ()).map(|()| end)
        })
    }

    /// Backs these parts of an idle heap's data area, whatever its limit.
    pub fn back(&self, data: &[Range<usize>]) -> Result<(), Error> {
        self.change(|stock| data.iter().try_for_each(|part| stock.back(part.clone(), || ())))
    }

    /// Gives back the memory of all but some parts of the data area.
    ///
    /// # Safety
    ///
    /// No kernel is running, and the heap has only those parts. The first starts at zero.
    pub unsafe fn keep_only(&self, data: Parts) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        self.change(|stock| unsafe { stock.keep_only(data) })
    }

    fn change<T>(&self, change: impl FnOnce(&mut Stock) -> T) -> T {
        let mut stock = lock(&self.shared.stock);
        supply::withdraw(self.shared.words());
        let outcome = change(&mut stock);
        self.shared.tell_front(&stock);
        outcome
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

    fn tell_front(&self, stock: &Stock) {
        self.words().tell(supply::BACKED, (stock.front() / self.page_bytes) as u64);
    }

    fn serve(&self) {
        struct Closing<'a>(&'a Shared);
        impl Drop for Closing<'_> {
            fn drop(&mut self) {
                let _turn = lock(&self.0.stock);
                self.0.words().tell(supply::ANSWERED, supply::CLOSED);
            }
        }
        let (_closing, mut last_ask) = (Closing(self), Instant::now());
        while !self.is_stopping.load(Ordering::Relaxed) {
            let mut stock = lock(&self.stock);
            if supply::answer(self.words(), |pages, end| self.grant(&mut stock, pages, end)) {
                last_ask = Instant::now();
            }
            drop(stock);
            thread::park_timeout((last_ask.elapsed() / 16).clamp(SHORTEST_NAP, LONGEST_NAP));
        }
    }

    fn grant(&self, stock: &mut Stock, pages: Range<u32>, end: u32) -> bool {
        let [from, until, end] =
            [pages.start, pages.end, end].map(|it| it as usize * self.page_bytes);
        let words = self.words();
        let sign = || words.tell(supply::STEPS, words.hear(supply::STEPS) + 1);
        let outcome = stock.grant(from..until, end, sign);
        self.tell_front(stock);
        outcome.map_err(|failure| *lock(&self.latest_failure) = Some(failure)).is_ok()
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
