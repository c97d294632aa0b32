//! A request that the first try has not served. From here on each lane acts for itself.

use core::alloc::Layout;
use core::cell::Cell;

use super::layout::bits::scramble;
use super::layout::class::{Class, align_mask_of};
use super::layout::span::Shape;
use super::view::View;
use crate::platform::Context;

/// Functions share it through memory, which keeps their registers few.
#[repr(C)]
pub struct Request<X> {
    pub heap: View<X>,
    pub shape: Shape,
    pub class: Class,
    /// One less than the alignment that a slot must have, in quanta.
    pub align_mask: u32,
    /// A hash that all the requests of a ticket's batch share.
    pub batch: u32,
    dice: Cell<u32>,
}

impl<X: Context> Request<X> {
    #[inline(always)]
    pub fn new(heap: View<X>, layout: Layout, batch: u32, dice: u32) -> Self {
        let shape = Shape::of(layout, &heap.geometry, heap.cx.data().addr());
        let (class, align_mask) = (heap.geometry.class_of(layout), align_mask_of(layout) as u32);
        Self { heap, shape, class, align_mask, batch, dice: Cell::new(dice) }
    }

    /// A random number, whose high bits are the best.
    #[inline(always)]
    pub fn roll(&self) -> u32 {
        self.dice.set(scramble(self.dice.get()));
        self.dice.get()
    }
}
