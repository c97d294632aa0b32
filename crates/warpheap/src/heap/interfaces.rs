//! Rust's allocator traits. Their users abort on a refusal, so each one is told to the host.

use core::alloc::{GlobalAlloc, Layout};
use core::ptr::{self, NonNull};

use super::header::Mailbox;
use super::{AllocError, Heap};
use crate::platform::{self, blame_next_trap, tell_host};
use crate::policy::{Alignment, Creation};

impl<C: Creation, A: Alignment> Heap<'_, C, A> {
    /// Ends the kernel, so that `Allocator::synchronize` says what was refused. On a CPU it panics.
    pub fn abort(&self, refusal: AllocError) -> ! {
        self.report(refusal);
        platform::abort(refusal)
    }

    #[cold]
    fn report(&self, refusal: AllocError) {
        let mailbox = self.header.mailbox();
        let size = (refusal.size() as u64).min(Mailbox::REFUSED - 1);
        // SAFETY: the mailbox lives as long as the region, and is used only atomically.
        unsafe {
            tell_host((*mailbox).refusal.as_ptr(), size | Mailbox::REFUSED);
            blame_next_trap((*mailbox).refusal_is_new.as_ptr());
        }
    }

    #[inline(always)]
    pub(super) fn reported(&self, outcome: Result<NonNull<u8>, AllocError>) -> *mut u8 {
        outcome
            .inspect_err(|&refusal| self.report(refusal))
            .map_or(ptr::null_mut(), NonNull::as_ptr)
    }
}

// SAFETY: the contract of `Creation`.
unsafe impl<C: Creation, A: Alignment> GlobalAlloc for Heap<'_, C, A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.reported(self.allocate(layout))
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        self.reported(self.allocate_zeroed(layout))
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: the caller's promise, which includes that the new layout is valid.
        self.reported(unsafe {
            let new = Layout::from_size_align_unchecked(new_size, layout.align());
            self.refit(self, NonNull::new_unchecked(block), layout.size(), new)
        })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        // SAFETY: the caller's promise.
        unsafe { self.free(NonNull::new_unchecked(block)) }
    }
}

/// Implements the `Allocator` of one version of allocator-api2, given as its crate's name.
#[cfg(any(feature = "allocator-api2", feature = "allocator-api2-02"))]
macro_rules! implement_allocator {
    ($version:ident) => {
        mod $version {
            use ::$version::alloc::{AllocError, Allocator};

            use super::{Alignment, Creation, Heap, Layout, NonNull};

            type Granted = Result<NonNull<[u8]>, AllocError>;

            #[inline(always)]
            fn granted(layout: Layout, block: impl FnOnce() -> *mut u8) -> Granted {
                let start = match layout.size() {
                    0 => core::ptr::without_provenance_mut(layout.align()),
                    _ => block(),
                };
                Ok(NonNull::slice_from_raw_parts(
                    NonNull::new(start).ok_or(AllocError)?,
                    layout.size(),
                ))
            }

            // SAFETY: the contract of `Creation`. Copies name the same heap, which outlives them all.
            // No bytes take no block, since `Box` gives back such pointers that it never asked for.
            unsafe impl<C: Creation, A: Alignment> Allocator for Heap<'_, C, A> {
                #[inline]
                fn allocate(&self, layout: Layout) -> Granted {
                    granted(layout, || self.reported(Heap::allocate(self, layout)))
                }

                #[inline]
                fn allocate_zeroed(&self, layout: Layout) -> Granted {
                    granted(layout, || self.reported(Heap::allocate_zeroed(self, layout)))
                }

                #[inline]
                unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
                    if layout.size() > 0 {
                        // SAFETY: the caller's promise.
                        unsafe { self.free(block) }
                    }
                }

                #[inline]
                unsafe fn grow(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Granted {
                    // SAFETY: the caller's promise.
                    unsafe {
                        if old.size() == 0 || new.size() == 0 {
                            self.deallocate(block, old);
                            return Allocator::allocate(self, new);
                        }
                        granted(new, || self.reported(self.refit(self, block, old.size(), new)))
                    }
                }

                #[inline]
                unsafe fn shrink(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Granted {
                    // SAFETY: the caller's promise, and this `grow` takes any size.
                    unsafe { self.grow(block, old, new) }
                }
            }
        }
    };
}

#[cfg(feature = "allocator-api2")]
implement_allocator!(allocator_api2);
#[cfg(feature = "allocator-api2-02")]
implement_allocator!(allocator_api2_02);
