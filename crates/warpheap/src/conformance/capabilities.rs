//! The calls that only some policies have, with the traits that they need erased.

use core::alloc::Layout;
use core::ptr::NonNull;

use std::boxed::Box;

use super::guarded::Guarded;
use super::oracle::Oracle;
use crate::heap::AllocError;
use crate::host::{Allocator, Error};
use crate::policy::{Alignment, Creation, Restorable, Usage};

pub type Tested<C, A> = Allocator<C, Guarded<<C as Creation>::Memory>, A>;
pub type Granted = Result<NonNull<u8>, AllocError>;

type Count<C, A> = fn(&Tested<C, A>, Layout) -> Result<u64, Error>;
type Check<C, A> = fn(&Tested<C, A>) -> Result<Usage, Error>;
type Measure<C, A> = unsafe fn(&Tested<C, A>, NonNull<u8>) -> usize;
type Realloc<C, A> = unsafe fn(&Tested<C, A>, NonNull<u8>, usize) -> Granted;
type ResizeHeap<C, A> = fn(&mut Tested<C, A>, usize) -> Result<(), Error>;
/// Checks that a mirror shows every block, and returns what puts that mirror back.
type Checkpoint<C, A> = fn(&mut Tested<C, A>, &Oracle) -> Restore<C, A>;
type Restore<C, A> = Box<dyn FnOnce(&mut Tested<C, A>)>;

pub fn checkpoint<C: Restorable, A: Alignment>(
    heap: &mut Tested<C, A>,
    oracle: &Oracle,
) -> Restore<C, A> {
    let mirror = heap.mirror().expect("a mirror");
    for block in oracle.live().filter(|block| block.usable > 0) {
        let copy = mirror.slice(block.start.addr().get(), block.usable);
        block.check_copy(copy.expect("a mirrored block").expect("not null"));
    }
    Box::new(move |heap| heap.overwrite_with(&mirror).expect("the heap's own mirror"))
}

pub struct Capabilities<C: Creation, A: Alignment> {
    pub available: Option<Count<C, A>>,
    pub is_cautious: bool,
    pub audit: Option<Check<C, A>>,
    pub usable_size: Option<Measure<C, A>>,
    pub realloc: Option<Realloc<C, A>>,
    pub resize_heap: Option<ResizeHeap<C, A>>,
    pub checkpoint: Option<Checkpoint<C, A>>,
    pub reuses_memory: bool,
}

impl<C: Creation, A: Alignment> Capabilities<C, A> {
    pub const NONE: Self = Self {
        available: None,
        is_cautious: false,
        audit: None,
        usable_size: None,
        realloc: None,
        resize_heap: None,
        checkpoint: None,
        reuses_memory: false,
    };
}

impl<C: Creation, A: Alignment> Clone for Capabilities<C, A> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<C: Creation, A: Alignment> Copy for Capabilities<C, A> {}
