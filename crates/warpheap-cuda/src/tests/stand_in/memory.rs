//! What has been allocated, mapped and pinned.

use std::alloc::{self, Layout};

use super::state::{Driver, Held, Kind, Outcome};
use crate::driver::types::Handle;

pub const OUT_OF_MEMORY: u32 = 2;
pub const GRANULARITY: usize = 64 << 10;

fn layout(bytes: usize) -> Layout {
    Layout::from_size_align(bytes, 256).unwrap()
}

impl Driver {
    /// Of the memory that kernels can use.
    pub fn device_bytes(&self) -> usize {
        let kinds = [Kind::Device, Kind::Pooled, Kind::Mapping];
        let held = self.held.iter().filter(|((kind, _), _)| kinds.contains(kind));
        held.filter(|(_, held)| !held.is_foreign).map(|(_, held)| held.bytes).sum()
    }

    /// Adjacent pieces of the test's own memory. `Mapping`s share one reserved range.
    pub fn lend(&mut self, context: Handle, kind: Kind, pieces: &[usize]) -> u64 {
        let total = pieces.iter().sum();
        let start = unsafe { alloc::alloc(layout(total)) }.expose_provenance() as u64;
        let foreign = |bytes| Held { bytes, context, is_foreign: true, is_off_limits: false };
        if kind == Kind::Mapping {
            self.held.insert((Kind::Addresses, start), foreign(total));
        }
        pieces.iter().fold(start, |at, &bytes| {
            self.held.insert((kind, at), foreign(bytes));
            at + bytes as u64
        });
        start
    }

    pub fn is_mapped(&self, address: u64) -> bool {
        self.range_at(Kind::Mapping, address).is_some()
    }

    pub fn unmap_lent(&mut self, address: u64) {
        assert!(self.held.remove(&(Kind::Mapping, address)).unwrap().is_foreign);
    }

    pub(super) fn hold(&mut self, kind: Kind, address: u64, bytes: usize) -> Outcome {
        let context = self.current()?.0;
        let held = Held { bytes, context, is_foreign: false, is_off_limits: false };
        if self.range_at(kind, address).is_some() {
            return self.misuse("mapped or pinned twice");
        }
        self.held.insert((kind, address), held);
        Ok(())
    }

    pub(super) fn let_go(&mut self, kind: Kind, address: u64) -> Outcome<usize> {
        match self.held.get(&(kind, address)).copied() {
            Some(Held { is_foreign: false, bytes, .. }) if !self.is_in_use(address, bytes) => {
                self.held.remove(&(kind, address));
                Ok(bytes)
            }
            Some(Held { is_foreign: false, .. }) => self.misuse("released under a running kernel"),
            _ => self.misuse("released what it does not hold"),
        }
    }

    pub(super) fn allocate(&mut self, call: &str, kind: Kind, bytes: usize) -> Outcome<u64> {
        self.current()?;
        if bytes > 1 << 40 || (bytes > 1 << 20 && self.refusals > 0) {
            self.refusals = self.refusals.saturating_sub(1);
            return Err(OUT_OF_MEMORY);
        }
        if self.null_from == Some(call) {
            return Ok(0);
        }
        let address = unsafe { alloc::alloc(layout(bytes)) }.expose_provenance() as u64;
        self.hold(kind, address, bytes).map(|()| address)
    }

    pub(super) fn free(&mut self, kind: Kind, address: u64) -> Outcome {
        let bytes = self.let_go(kind, address)?;
        unsafe { alloc::dealloc(address as *mut u8, layout(bytes)) };
        Ok(())
    }

    /// Pools and mappings outlive a context. Its other addresses go to somebody else at once.
    pub(super) fn take_memory_of(&mut self, context: Handle) {
        self.held.retain(|(kind, _), held| {
            if held.context == context && *kind == Kind::Device {
                (held.is_foreign, held.is_off_limits) = (true, true);
            }
            held.context != context || *kind != Kind::Pinned
        });
    }

    pub(super) fn range_at(&self, kind: Kind, address: u64) -> Option<(u64, Held)> {
        let (&(_, start), &held) = self.held.range((kind, 0)..=(kind, address)).next_back()?;
        (address < start + held.bytes as u64).then_some((start, held))
    }

    pub(super) fn memory_at(&self, address: u64) -> Option<(u64, Held)> {
        let kinds = [Kind::Device, Kind::Pooled, Kind::Mapping];
        kinds.into_iter().find_map(|kind| self.range_at(kind, address))
    }

    /// The whole reserved range or allocation.
    pub(super) fn whole_at(&self, address: u64) -> Option<(u64, Held)> {
        self.range_at(Kind::Addresses, address).or(self.memory_at(address))
    }

    pub(super) fn check_backed(&mut self, address: u64, bytes: usize) -> Outcome {
        let mut at = address;
        while at < address + bytes as u64 {
            match self.memory_at(at) {
                Some((start, held)) if !held.is_off_limits => at = start + held.bytes as u64,
                _ => return self.misuse("used memory that is not its own"),
            }
        }
        Ok(())
    }
}
