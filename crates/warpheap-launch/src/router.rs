//! Sends the allocations of a kernel that runs on a CPU to its heap.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{mem, thread};

use warpheap::Heap;
use warpheap::policy::{Alignment, Creation};

/// The global allocator of a program that runs kernels on a [`Cpu`](crate::Cpu). A kernel's `Vec`
/// and `Box` go to the kernel's heap, and all else goes to the allocator `A`.
///
/// ```
/// #[global_allocator]
/// static ROUTER: warpheap_launch::Router = warpheap_launch::Router::SYSTEM;
/// # fn main() {}
/// ```
///
/// As in any Rust program, a `Vec::push` that is refused memory ends the process, and
/// `try_reserve` does not. In a kernel, call `println!` and the rest of `std` through [`unrouted`].
#[derive(Debug)]
pub struct Router<A = System>(A);

impl Router {
    /// A router around the system's allocator.
    pub const SYSTEM: Self = Self::around(System);
}

impl<A> Router<A> {
    /// A router around an allocator of your choice.
    pub const fn around(allocator: A) -> Self {
        Self(allocator)
    }
}

/// Runs host code inside a kernel on a CPU, with its allocations kept out of the heap.
///
/// `println!` needs this, since a test's captured output outlives the heap.
pub fn unrouted<R>(body: impl FnOnce() -> R) -> R {
    let diverted = ROUTE.get().map(|route| Route { takes_new_blocks: false, ..route });
    let _restore = Restore(ROUTE.replace(diverted));
    body()
}

/// Runs a kernel's threads, with their allocations sent to `heap`.
pub(crate) fn routed<C: Creation, A: Alignment, R>(
    heap: &Heap<'_, C, A>,
    body: impl FnOnce() -> R,
) -> R {
    let heap: NonNull<dyn Destination + '_> = NonNull::from_ref(heap);
    // SAFETY: only the lifetime changes, and the route is taken away before the borrow ends.
    let heap =
        unsafe { mem::transmute::<NonNull<dyn Destination + '_>, NonNull<dyn Destination>>(heap) };
    let _restore = Restore(ROUTE.replace(Some(Route { heap, takes_new_blocks: true })));
    body()
}

/// Whether the program's global allocator is a router.
pub(crate) fn is_installed() -> bool {
    drop(std::hint::black_box(Box::new(0u8)));
    HAS_ALLOCATED.load(Ordering::Relaxed)
}

trait Destination: GlobalAlloc {
    fn owns(&self, block: *mut u8) -> bool;
}

impl<C: Creation, A: Alignment> Destination for Heap<'_, C, A> {
    fn owns(&self, block: *mut u8) -> bool {
        self.contains(block)
    }
}

#[derive(Clone, Copy)]
struct Route {
    heap: NonNull<dyn Destination>,
    takes_new_blocks: bool,
}

thread_local!(static ROUTE: Cell<Option<Route>> = const { Cell::new(None) });
thread_local!(pub(crate) static IS_IN_A_KERNEL: Cell<bool> = const { Cell::new(false) });
static HAS_ALLOCATED: AtomicBool = AtomicBool::new(false);

struct Restore(Option<Route>);

impl Drop for Restore {
    fn drop(&mut self) {
        ROUTE.set(self.0);
    }
}

impl<A: GlobalAlloc> Router<A> {
    /// Calls the allocator that has `block`, or that a new block should come from.
    ///
    /// A heap panics at a bad free. An allocator must not unwind, so the ABI makes that an abort.
    #[expect(improper_ctypes_definitions, reason = "only Rust calls it")]
    #[inline]
    extern "C" fn forward<R>(
        &self,
        block: Option<*mut u8>,
        call: impl FnOnce(&dyn GlobalAlloc) -> R,
    ) -> R {
        let heap = ROUTE.get().and_then(|Route { heap, takes_new_blocks }| {
            // SAFETY: `routed` keeps the heap borrowed for as long as the route is set.
            let heap = unsafe { heap.as_ref() };
            // A panic's message outlives the kernel.
            let takes_it = || takes_new_blocks && !thread::panicking();
            block.map_or_else(takes_it, |block| heap.owns(block)).then_some(heap)
        });
        match heap {
            Some(heap) => unrouted(|| call(heap)),
            None => call(&self.0),
        }
    }
}

// SAFETY: a block goes back to the allocator that it came from, by the contract of `Machine::run`.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Router<A> {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if !HAS_ALLOCATED.load(Ordering::Relaxed) {
            HAS_ALLOCATED.store(true, Ordering::Relaxed);
        }
        // SAFETY: the caller's promise.
        self.forward(None, |to| unsafe { to.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        self.forward(None, |to| unsafe { to.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        self.forward(Some(block), |to| unsafe { to.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        self.forward(Some(block), |to| unsafe { to.dealloc(block, layout) });
    }
}
