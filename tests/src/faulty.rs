//! An elastic reserve policy whose memory can be made to fail, stall or panic.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use warpheap::Error;
use warpheap::reserve::{ElasticReserve, Growable, Pieces, Region, Request, Reserve};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Trouble {
    #[default]
    None,
    /// The device has room for a heap of so many bytes.
    FullAt(usize),
    Stall,
    Panic,
}

/// Wraps a reserve policy, its region, or its pieces.
#[derive(Default)]
pub struct Faulty<T> {
    inner: T,
    pub trouble: Arc<Mutex<Trouble>>,
}

impl<T> Faulty<T> {
    fn around<U>(&self, inner: U) -> Faulty<U> {
        Faulty { inner, trouble: Arc::clone(&self.trouble) }
    }
}

// SAFETY: each of these passes its calls on, or fails.
unsafe impl<R: Reserve> Reserve for Faulty<R> {
    type Memory = R::Memory;
    type Region = Faulty<R::Region>;
    const NAME: &'static str = R::NAME;

    fn reserve(&self, request: Request) -> Result<Self::Region, Error> {
        Ok(self.around(self.inner.reserve(request)?))
    }
}

// SAFETY: as above.
unsafe impl<R: ElasticReserve> ElasticReserve for Faulty<R> {
    fn most_bytes(&self) -> Result<usize, Error> {
        self.inner.most_bytes()
    }
}

// SAFETY: as above.
unsafe impl<R: Region> Region for Faulty<R> {
    fn base(&self) -> NonNull<u8> {
        self.inner.base()
    }

    fn mailbox(&self) -> NonNull<u8> {
        self.inner.mailbox()
    }

    fn mailbox_on_device(&self) -> NonNull<u8> {
        self.inner.mailbox_on_device()
    }

    fn synchronize(&self) -> Result<(), Error> {
        self.inner.synchronize()
    }

    unsafe fn read(&self, offset: usize, words: &mut [u64]) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        unsafe { self.inner.read(offset, words) }
    }

    unsafe fn write(&mut self, offset: usize, bytes: &[u8]) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        unsafe { self.inner.write(offset, bytes) }
    }

    unsafe fn zero(&mut self, offset: usize, bytes: usize) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        unsafe { self.inner.zero(offset, bytes) }
    }
}

// SAFETY: as above.
unsafe impl<R: Growable> Growable for Faulty<R> {
    fn pieces(&self) -> Option<Arc<dyn Pieces>> {
        Some(Arc::new(self.around(self.inner.pieces()?)))
    }
}

// SAFETY: as above.
unsafe impl Pieces for Faulty<Arc<dyn Pieces>> {
    fn back(&self, part: Range<usize>) -> Result<(), Error> {
        let trouble = || *self.trouble.lock().unwrap();
        while trouble() == Trouble::Stall {
            thread::sleep(Duration::from_millis(1));
        }
        assert!(trouble() != Trouble::Panic, "the test's panic");
        self.inner.back(part)?;
        match trouble() {
            Trouble::FullAt(bytes) if self.held_bytes() > bytes => {
                Err(Error::NullReservation { call: "the test", bytes })
            }
            _ => Ok(()),
        }
    }

    unsafe fn keep_only(&self, parts: &[Range<usize>]) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        unsafe { self.inner.keep_only(parts) }
    }

    fn held_bytes(&self) -> usize {
        self.inner.held_bytes()
    }
}
