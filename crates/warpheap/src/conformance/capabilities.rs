//! The calls that only some policies have, with the traits that they need erased.

use core::alloc::Layout;
use core::ptr::NonNull;

use super::guarded::Guarded;
use super::subject::Subject;
use crate::heap::AllocError;
use crate::host::{Allocator, Error};
use crate::policy::{Alignment, Creation, Usage};

pub type Tested<C, A> = Allocator<C, Guarded<<C as Creation>::Memory>, A>;
pub type Granted = Result<NonNull<u8>, AllocError>;

type Count<C, A> = fn(&Tested<C, A>, Layout) -> Result<u64, Error>;
type Check<C, A> = fn(&Tested<C, A>) -> Result<Usage, Error>;
type Measure<C, A> = unsafe fn(&Tested<C, A>, NonNull<u8>) -> usize;
type Realloc<C, A> = unsafe fn(&Tested<C, A>, NonNull<u8>, usize) -> Granted;
type ResizeHeap<C, A> = fn(&mut Tested<C, A>, usize) -> Result<(), Error>;
/// Runs the closure between taking a mirror and putting it back.
type Undo<C, A> = fn(&mut Subject<C, A>, &dyn Fn(&Subject<C, A>));

pub struct Capabilities<C: Creation, A: Alignment> {
    pub available: Option<Count<C, A>>,
    pub audit: Option<Check<C, A>>,
    pub usable_size: Option<Measure<C, A>>,
    pub realloc: Option<Realloc<C, A>>,
    pub resize_heap: Option<ResizeHeap<C, A>>,
    pub undo: Option<Undo<C, A>>,
    pub reuses_memory: bool,
}

impl<C: Creation, A: Alignment> Capabilities<C, A> {
    pub const NONE: Self = Self {
        available: None,
        audit: None,
        usable_size: None,
        realloc: None,
        resize_heap: None,
        undo: None,
        reuses_memory: false,
    };
}

impl<C: Creation, A: Alignment> Clone for Capabilities<C, A> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<C: Creation, A: Alignment> Copy for Capabilities<C, A> {}
