//! Takes the driver's place in this test program, with host memory for device memory.
//!
//! It follows the rules of `cuda.h` for contexts, streams, captures and resets. Work stays queued
//! until something waits for it. A call that would corrupt memory or crash on a real driver is
//! recorded as a misuse, which fails the test.

#![expect(clippy::undocumented_unsafe_blocks, reason = "callers pass what `cuda.h` asks for")]

pub mod calls;
mod contexts;
mod memory;
mod streams;

use std::collections::BTreeMap;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread;

use self::contexts::Context;
pub use self::contexts::{PRIMARY, with_current};
use self::memory::Held;
pub use self::memory::Kind;
use self::streams::Stream;
use crate::driver::types::Handle;

/// A code that is newer than `cuda.h`.
pub const INJECTED: u32 = 987;

/// The error is the driver's code.
type Outcome<T = ()> = Result<T, u32>;

#[derive(Debug, Default)]
pub struct Driver {
    held: BTreeMap<(Kind, u64), Held>,
    contexts: BTreeMap<Handle, Context>,
    streams: BTreeMap<Handle, Stream>,
    handles: Handle,
    misuses: Vec<String>,
    /// How many more calls succeed before one fails.
    pub fail_after: Option<usize>,
    pub failed_call: Option<&'static str>,
    /// The call that answers success with null.
    pub null_from: Option<&'static str>,
    /// What `cuMemGetInfo` reports, less what is held.
    pub total_bytes: usize,
    /// Each has a stack, which takes from that too.
    pub resident_threads: usize,
    /// How many allocations of over a mebibyte to refuse.
    pub refusals: usize,
    pub pool_max_size: usize,
    pub heap_limit: usize,
    pub heap_limit_is_fixed: bool,
}

static DRIVER: LazyLock<Mutex<Driver>> = LazyLock::new(Mutex::default);

pub fn with<T>(access: impl FnOnce(&mut Driver) -> T) -> T {
    access(&mut DRIVER.lock().unwrap_or_else(PoisonError::into_inner))
}

/// One test's turn with the driver, which the whole process shares.
pub struct Turn(#[expect(dead_code, reason = "held, not read")] MutexGuard<'static, ()>);

#[must_use]
pub fn start() -> Turn {
    static TURN: Mutex<()> = Mutex::new(());
    let turn = Turn(TURN.lock().unwrap_or_else(PoisonError::into_inner));
    with(|driver| *driver = Driver::default());
    // What a failed test may have left.
    _ = crate::release_deferred();
    with(|driver| *driver = Driver { contexts: contexts::primaries(), ..Driver::default() });
    turn
}

impl Drop for Turn {
    fn drop(&mut self) {
        if !thread::panicking() {
            assert_eq!(with(|driver| driver.misuses.clone()), Vec::<String>::new());
            assert!(contexts::thread_is_as_it_began());
        }
    }
}

impl Driver {
    /// What the code under test has obtained and not given back.
    pub fn ledger(&self) -> Vec<String> {
        let memory = self.held.iter().filter(|(_, held)| !held.is_foreign);
        let retained = self.contexts.values().filter(|context| context.references != 0);
        let memory = memory.map(|((kind, _), _)| format!("{kind:?}"));
        memory.chain(retained.map(|context| format!("{context:?}"))).collect()
    }

    fn new_handle(&mut self) -> Handle {
        self.handles += 1;
        1000 + self.handles
    }

    fn misuse<T>(&mut self, what: &str) -> Outcome<T> {
        self.misuses.push(what.into());
        Err(crate::driver::types::INVALID_VALUE)
    }

    fn may_fail(&mut self, call: &'static str) -> Outcome {
        let fails = self.fail_after == Some(0);
        self.fail_after = self.fail_after.and_then(|left| left.checked_sub(1));
        self.failed_call = self.failed_call.or(fails.then_some(call.trim_end_matches("_v2")));
        if fails { Err(INJECTED) } else { Ok(()) }
    }
}
