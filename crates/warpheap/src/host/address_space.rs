//! Host memory that comes and goes behind addresses which are set aside once.

use core::ops::Range;
use core::ptr::NonNull;
use std::sync::Mutex;
use std::vec;
use std::vec::Vec;

use super::Error;
use super::reserve::Pieces;

/// No system has larger pages.
const PIECE: usize = 2 << 20;

#[derive(Debug)]
pub(super) struct AddressSpace {
    pub start: NonNull<u8>,
    /// Where the region starts, after its mailbox.
    lead: usize,
    is_backed: Mutex<Vec<bool>>,
}

impl AddressSpace {
    pub fn new(lead: usize, bytes: usize) -> Option<Self> {
        let pieces = bytes.checked_add(lead).filter(|bytes| *bytes < 1 << 48)?.div_ceil(PIECE);
        let start = system::reserve(pieces * PIECE)?;
        Some(Self { start, lead, is_backed: Mutex::new(vec![false; pieces]) })
    }

    fn pieces_of(&self, part: &Range<usize>) -> Range<usize> {
        (self.lead + part.start) / PIECE..(self.lead + part.end).div_ceil(PIECE)
    }
}

// SAFETY: only pieces that no kept part touches lose their memory.
unsafe impl Pieces for AddressSpace {
    fn back(&self, part: Range<usize>) -> Result<(), Error> {
        let mut is_backed = self.is_backed.lock().unwrap();
        for piece in self.pieces_of(&part) {
            // SAFETY: the index has been checked, and the piece has nothing to lose.
            if !is_backed[piece] && !unsafe { system::back(self.start.add(piece * PIECE), PIECE) } {
                return Err(Error::NullReservation { call: "alloc", bytes: part.end });
            }
            is_backed[piece] = true;
        }
        Ok(())
    }

    unsafe fn keep_only(&self, parts: &[Range<usize>]) -> Result<(), Error> {
        let mut is_backed = self.is_backed.lock().unwrap();
        let mut is_kept = vec![false; is_backed.len()];
        is_kept[0] = true;
        parts.iter().for_each(|part| is_kept[self.pieces_of(part)].fill(true));
        for (piece, is_backed) in is_backed.iter_mut().enumerate() {
            if *is_backed && !is_kept[piece] {
                // SAFETY: the caller's promise.
                unsafe { system::give_back(self.start.add(piece * PIECE), PIECE) };
                *is_backed = false;
            }
        }
        Ok(())
    }

    fn held_bytes(&self) -> usize {
        self.is_backed.lock().unwrap().iter().filter(|is_backed| **is_backed).count() * PIECE
    }
}

// SAFETY: it owns its addresses, and a mutex guards their state.
unsafe impl Send for AddressSpace {}
// SAFETY: as for `Send`.
unsafe impl Sync for AddressSpace {}

impl Drop for AddressSpace {
    fn drop(&mut self) {
        let pieces = self.is_backed.get_mut().unwrap_or_else(|poison| poison.into_inner()).len();
        // SAFETY: reserved with this size, and not used again.
        unsafe { system::release(self.start, pieces * PIECE) };
    }
}

#[cfg(unix)]
mod system {
    use core::ptr::{self, NonNull};

    use libc::{MAP_ANON, MAP_FAILED, MAP_FIXED, MAP_PRIVATE, PROT_NONE, PROT_READ, PROT_WRITE};

    pub fn reserve(bytes: usize) -> Option<NonNull<u8>> {
        // SAFETY: the addresses are new.
        let start =
            unsafe { libc::mmap(ptr::null_mut(), bytes, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0) };
        NonNull::new(start.cast()).filter(|_| start != MAP_FAILED)
    }

    pub unsafe fn back(start: NonNull<u8>, bytes: usize) -> bool {
        // SAFETY: the caller owns the addresses.
        unsafe { libc::mprotect(start.as_ptr().cast(), bytes, PROT_READ | PROT_WRITE) == 0 }
    }

    pub unsafe fn give_back(start: NonNull<u8>, bytes: usize) {
        // SAFETY: the caller owns the addresses, and has no use for their contents.
        unsafe {
            libc::mmap(
                start.as_ptr().cast(),
                bytes,
                PROT_NONE,
                MAP_PRIVATE | MAP_ANON | MAP_FIXED,
                -1,
                0,
            )
        };
    }

    pub unsafe fn release(start: NonNull<u8>, bytes: usize) {
        // SAFETY: as in `give_back`.
        unsafe { libc::munmap(start.as_ptr().cast(), bytes) };
    }
}

#[cfg(windows)]
mod system {
    use core::ptr::{self, NonNull};

    use windows_sys::Win32::System::Memory::{
        MEM_COMMIT, MEM_DECOMMIT, MEM_RELEASE, MEM_RESERVE, PAGE_READWRITE, VirtualAlloc,
        VirtualFree,
    };

    pub fn reserve(bytes: usize) -> Option<NonNull<u8>> {
        // SAFETY: the addresses are new.
        NonNull::new(
            unsafe { VirtualAlloc(ptr::null(), bytes, MEM_RESERVE, PAGE_READWRITE) }.cast(),
        )
    }

    pub unsafe fn back(start: NonNull<u8>, bytes: usize) -> bool {
        // SAFETY: the caller owns the addresses.
        !unsafe { VirtualAlloc(start.as_ptr().cast(), bytes, MEM_COMMIT, PAGE_READWRITE) }.is_null()
    }

    pub unsafe fn give_back(start: NonNull<u8>, bytes: usize) {
        // SAFETY: the caller owns the addresses, and has no use for their contents.
        unsafe { VirtualFree(start.as_ptr().cast(), bytes, MEM_DECOMMIT) };
    }

    pub unsafe fn release(start: NonNull<u8>, _: usize) {
        // SAFETY: as in `give_back`.
        unsafe { VirtualFree(start.as_ptr().cast(), 0, MEM_RELEASE) };
    }
}
