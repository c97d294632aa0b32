use alloc::boxed::Box;
use core::marker::PhantomData;
use core::ptr::{self, NonNull};
use core::{fmt, mem};

use super::{AtomicPtr, Ordering};

/// A place of one word that owns a `Box` or is empty, through which threads hand boxes to each other.
///
/// A thread that finds a box here also sees all that was written before it was put here. Zeroed
/// memory is an empty `AtomicBox`, so the host can prepare a table of them.
///
/// ```
/// use warpheap::device::AtomicBox;
///
/// struct Node {
///     key: u32,
///     next: AtomicBox<Node>,
/// }
///
/// /// Any number of threads may call this at once. Each key gets one node.
/// fn find_or_add(mut link: &AtomicBox<Node>, key: u32) -> &Node {
///     loop {
///         let node = link.get_or_publish(|| Box::new(Node { key, next: AtomicBox::empty() }));
///         if node.key == key {
///             return node;
///         }
///         link = &node.next;
///     }
/// }
///
/// let list = AtomicBox::empty();
/// let [first, _, again] = [7, 8, 7].map(|key| find_or_add(&list, key));
/// assert!(std::ptr::eq(first, again));
/// ```
///
/// Dropping a chain of them recurses, which a GPU's small stack does not allow. Free a long chain
/// in a loop, with [`take`](Self::take).
#[repr(transparent)]
pub struct AtomicBox<T> {
    pointer: AtomicPtr<T>,
    owned: PhantomData<Box<T>>,
}

impl<T> AtomicBox<T> {
    /// One that holds nothing.
    #[inline]
    pub const fn empty() -> Self {
        Self { pointer: AtomicPtr::new(ptr::null_mut()), owned: PhantomData }
    }

    /// The contents, if a box has been published.
    #[inline]
    pub fn get(&self) -> Option<&T> {
        // SAFETY: the box stays while `self` is borrowed, by the contract of `swap`.
        unsafe { self.pointer.load(Ordering::Acquire).as_ref() }
    }

    /// Puts a box here if the place is empty. If another thread came first, it returns that
    /// thread's contents and the box that was not needed.
    #[inline]
    pub fn publish(&self, value: Box<T>) -> Result<&T, (&T, Box<T>)> {
        let new = Box::into_raw(value);
        let outcome = self.pointer.compare_exchange(
            ptr::null_mut(),
            new,
            Ordering::AcqRel,
            Ordering::Acquire,
        );
        // SAFETY: as in `get`. No other thread has seen a box that was not published.
        unsafe { outcome.map(|_| &*new).map_err(|first| (&*first, Box::from_raw(new))) }
    }

    /// The contents, which `make` supplies if there are none yet. Several threads may each make a
    /// box; one is published, and the others are dropped. No thread waits for another.
    #[inline]
    pub fn get_or_publish(&self, make: impl FnOnce() -> Box<T>) -> &T {
        self.get().unwrap_or_else(|| self.publish(make()).unwrap_or_else(|(first, _)| first))
    }

    /// Replaces what is here, and returns it. Of threads that swap at once, each box goes to one.
    ///
    /// # Safety
    ///
    /// No thread uses a reference to the box that is taken out, such as one from [`get`](Self::get),
    /// unless that use happens before the box is changed or dropped.
    #[inline]
    pub unsafe fn swap(&self, value: Option<Box<T>>) -> Option<Box<T>> {
        let new = value.map_or(ptr::null_mut(), Box::into_raw);
        // SAFETY: the swap has taken the box out, and the caller's promise covers its borrowers.
        unsafe { into_box(self.pointer.swap(new, Ordering::AcqRel)) }
    }

    /// Takes the box out of a place that no other thread can reach.
    #[inline]
    pub fn take(&mut self) -> Option<Box<T>> {
        // SAFETY: the exclusive borrow has ended every other.
        unsafe { into_box(mem::take(self.pointer.get_mut())) }
    }
}

/// # Safety
///
/// `pointer` is null, or a box that the caller now owns.
#[inline]
unsafe fn into_box<T>(pointer: *mut T) -> Option<Box<T>> {
    // SAFETY: the caller's promise.
    NonNull::new(pointer).map(|pointer| unsafe { Box::from_raw(pointer.as_ptr()) })
}

impl<T> Drop for AtomicBox<T> {
    #[inline]
    fn drop(&mut self) {
        drop(self.take());
    }
}

impl<T> Default for AtomicBox<T> {
    fn default() -> Self {
        Self::empty()
    }
}

impl<T> From<Box<T>> for AtomicBox<T> {
    fn from(value: Box<T>) -> Self {
        Self { pointer: AtomicPtr::new(Box::into_raw(value)), owned: PhantomData }
    }
}

impl<T: fmt::Debug> fmt::Debug for AtomicBox<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AtomicBox").field(&self.get()).finish()
    }
}

// SAFETY: through a shared reference, threads both share the contents and send them to each other.
unsafe impl<T: Send + Sync> Sync for AtomicBox<T> {}

// SAFETY: a null pointer means empty.
unsafe impl<T> bytemuck::Zeroable for AtomicBox<T> {}
