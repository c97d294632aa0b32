//! An adaptor written outside the crate, which gets every capability of the policy inside it.

use std::alloc::Layout;
use std::ptr::NonNull;

use warpheap::adaptors::{Adapted, Adaptor, Failure, Inner};
use warpheap::conformance::Suite;
use warpheap::platform::{Context, Order};
use warpheap::policy::UsableSize;
use warpheap::{Allocator, Checked, Counted, Failing, Handle, HostPool, Scatter};

/// Lets at most `MOST` bytes be live, and keeps their number in its word.
struct Quota<const MOST: u64>;

// SAFETY: it names one word, and the blocks are the inner policy's.
unsafe impl<C: UsableSize, const MOST: u64> Adaptor<C> for Quota<MOST> {
    const NAME: &str = "Quota";
    const WORDS: u32 = 1;

    fn allocate(
        own: impl Context,
        inner: Inner<C, impl Context>,
        layout: Layout,
    ) -> Option<NonNull<u8>> {
        let block = inner.allocate(layout)?;
        // SAFETY: the block is live, and no one else has it.
        unsafe {
            let size = inner.usable_size(block) as u64;
            if own.fetch_add(0, size, Order::Relaxed) + size > MOST {
                Self::free(own, inner, block);
                return None;
            }
        }
        Some(block)
    }

    unsafe fn free(own: impl Context, inner: Inner<C, impl Context>, block: NonNull<u8>) {
        // SAFETY: the caller's promise.
        unsafe {
            own.fetch_add(0, (inner.usable_size(block) as u64).wrapping_neg(), Order::Relaxed);
            inner.free(block);
        }
    }

    /// Only within the bytes that were counted.
    unsafe fn resize_in_place(
        _: impl Context,
        inner: Inner<C, impl Context>,
        block: NonNull<u8>,
        _: usize,
        new_size: usize,
    ) -> bool {
        // SAFETY: the caller's promise.
        new_size <= unsafe { inner.usable_size(block) }
    }
}

/// Leaves out every method.
struct Plain;

// SAFETY: it does nothing.
unsafe impl<C: warpheap::policy::Creation> Adaptor<C> for Plain {
    const NAME: &str = "Plain";
    const WORDS: u32 = 33;
}

#[test]
fn its_calls_and_its_words_are_its_own() {
    let allocator =
        Allocator::<Adapted<Quota<4096>, Scatter>, _>::new(HostPool::default(), 1 << 20).unwrap();
    let heap = allocator.heap();
    let blocks = Vec::from_iter(std::iter::from_fn(|| heap.malloc(256).ok()));
    assert_eq!((blocks.len(), allocator.adaptor_words().unwrap()), (16, vec![4096]));
    assert_eq!(allocator.audit().unwrap().blocks(), 16);
    // SAFETY: the blocks are live, and freed once.
    unsafe {
        assert!(heap.realloc(blocks[0], 512).is_err());
        blocks.into_iter().for_each(|block| heap.free(block));
    }
    assert_eq!(allocator.adaptor_words().unwrap(), [0]);
    assert!(format!("{allocator:?}").contains("Quota<Scatter>"));
    let bits = allocator.handle().to_bits();
    // SAFETY: the bits are those of a live heap on the CPU.
    let as_another = unsafe { Handle::<Adapted<Plain, Scatter>>::from_bits(bits).heap() };
    assert!(as_another.is_err());
}

#[test]
fn the_adaptors_inside_it_still_answer_the_host() {
    type Stack = Adapted<Plain, Counted<Failing<Checked<Scatter>>>>;
    let mut allocator = Allocator::<Stack, _>::new(HostPool::default(), 4 << 20).unwrap();
    allocator.inject(Failure::After(1)).unwrap();
    assert_eq!([(); 2].map(|()| allocator.heap().malloc(10).is_ok()), [true, false]);
    let counts = allocator.counts().unwrap();
    assert_eq!((counts.allocations, counts.refusals, allocator.leaks().unwrap().len()), (1, 1, 1));
    assert_eq!(allocator.adaptor_words().unwrap(), [0; 33]);
}

#[test]
fn it_conforms_with_all_that_scatter_can_do() {
    Suite::<Adapted<Plain, Scatter>>::new()
        .with_full_reuse()
        .with_audit()
        .with_usable_size()
        .with_growth()
        .with_mirror()
        .run();
}
