//! Takes the driver's place in this test program, with host memory for device memory.
//!
//! It follows the rules of `cuda.h` for contexts, streams, captures and resets. Work stays queued
//! until something waits for it. A call that would corrupt memory or crash on a real driver is
//! recorded as a misuse, which fails the test.

#![expect(clippy::undocumented_unsafe_blocks, reason = "callers pass what `cuda.h` asks for")]

pub mod calls;
mod contexts;
mod memory;
mod state;
mod streams;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

pub use self::contexts::{PRIMARY, with_current};
pub use self::state::{Driver, INJECTED, Kind, with};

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
