//! What the stand-in remembers.

use std::collections::BTreeMap;
use std::sync::{LazyLock, Mutex, PoisonError};

use crate::driver::types::Handle;

/// A code that is newer than `cuda.h`.
pub const INJECTED: u32 = 987;

/// The error is the driver's code.
pub type Outcome<T = ()> = Result<T, u32>;

#[derive(Debug, Default)]
pub struct Driver {
    pub(super) held: BTreeMap<(Kind, u64), Held>,
    pub(super) contexts: BTreeMap<Handle, Context>,
    pub(super) streams: BTreeMap<Handle, Stream>,
    pub(super) handles: Handle,
    pub(super) misuses: Vec<String>,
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
    pub downloaded_bytes: usize,
    pub pool_max_size: usize,
    pub heap_limit: usize,
    pub heap_limit_is_fixed: bool,
}

static DRIVER: LazyLock<Mutex<Driver>> = LazyLock::new(Mutex::default);

pub fn with<T>(access: impl FnOnce(&mut Driver) -> T) -> T {
    access(&mut DRIVER.lock().unwrap_or_else(PoisonError::into_inner))
}

impl Driver {
    /// What the code under test has obtained and not given back.
    pub fn ledger(&self) -> Vec<String> {
        let memory = self.held.iter().filter(|(_, held)| !held.is_foreign);
        let retained = self.contexts.values().filter(|context| context.references != 0);
        let memory = memory.map(|((kind, _), _)| format!("{kind:?}"));
        memory.chain(retained.map(|context| format!("{context:?}"))).collect()
    }

    pub(super) fn new_handle(&mut self) -> Handle {
        self.handles += 1;
        1000 + self.handles
    }

    pub(super) fn misuse<T>(&mut self, what: &str) -> Outcome<T> {
        self.misuses.push(what.into());
        Err(crate::driver::types::INVALID_VALUE)
    }

    pub(super) fn may_fail(&mut self, call: &'static str) -> Outcome {
        let fails = self.fail_after == Some(0);
        self.fail_after = self.fail_after.and_then(|left| left.checked_sub(1));
        self.failed_call = self.failed_call.or(fails.then_some(call.trim_end_matches("_v2")));
        if fails { Err(INJECTED) } else { Ok(()) }
    }
}

#[derive(Debug, Default)]
pub struct Context {
    pub device: i32,
    pub references: i32,
    /// A primary context is, from a reset until it is retained again.
    pub is_inactive: bool,
    pub stack_bytes: usize,
    /// What a kernel died of.
    pub fault: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Device,
    Pooled,
    Pinned,
    Addresses,
    Mapping,
    Physical,
    Pool,
}

#[derive(Clone, Copy, Debug)]
pub struct Held {
    pub bytes: usize,
    pub context: Handle,
    /// Not the tested code's, which may therefore not free it.
    pub is_foreign: bool,
    /// Nor touch it.
    pub(super) is_off_limits: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Work {
    /// With the address of the heap that it uses, if any.
    Kernel(Option<u64>),
    Copy {
        to: u64,
        from: u64,
        bytes: usize,
    },
    Fill {
        to: u64,
        value: u8,
        bytes: usize,
    },
}

#[derive(Debug, Default)]
pub struct Stream {
    pub context: Handle,
    /// Whether it and its context's legacy stream wait for each other.
    pub(super) is_blocking: bool,
    pub queue: Vec<Work>,
    /// The graph so far, or `Err` once the capture is ruined.
    pub capture: Option<Result<Vec<Work>, ()>>,
}
