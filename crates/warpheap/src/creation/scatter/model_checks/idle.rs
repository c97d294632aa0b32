//! A heap before and after a race. One thread uses it, outside loom, which is much quicker.

use core::alloc::Layout;
use core::ptr::NonNull;
use std::vec;
use std::vec::Vec;

use super::PAGE;
use crate::creation::scatter::holes;
use crate::creation::scatter::layout::geometry::Geometry;
use crate::creation::scatter::view::View;
use crate::creation::scatter::{DefaultConfig, Scatter};
use crate::platform::model::ModelMemory;
use crate::platform::{Native, Snapshot};
use crate::policy::{Audit, Available, Creation};

pub type Policy = Scatter<DefaultConfig>;
pub const UNIT: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Block {
    /// From the start of the data area.
    pub offset: usize,
    pub size: usize,
}

impl Block {
    pub fn new(start: NonNull<u8>, size: usize) -> Self {
        Self { offset: start.addr().get() - ModelMemory::DATA_ADDRESS, size }
    }

    pub fn start(self) -> NonNull<u8> {
        let address = ModelMemory::DATA_ADDRESS + self.offset;
        NonNull::new(core::ptr::without_provenance_mut(address)).unwrap()
    }

    pub fn end(self) -> usize {
        self.offset + self.size
    }

    /// Adds it to the live blocks, none of which it may overlap.
    pub fn join(self, live: &mut Vec<Self>) {
        let is_apart = |other: &Self| other.end() <= self.offset || self.end() <= other.offset;
        assert!(live.iter().all(is_apart), "{self:?} overlaps one of {live:?}");
        live.push(self);
    }
}

pub fn layout(size: usize) -> Layout {
    Layout::from_size_align(size, UNIT).unwrap()
}

#[derive(Clone)]
pub struct Idle {
    pub geometry: Geometry<DefaultConfig>,
    pub words: Vec<u64>,
    pub live: Vec<Block>,
    /// The size of the grid that the threads of a race take themselves to be in.
    pub crowd: u32,
}

impl Idle {
    pub fn new(pages: u32) -> Self {
        Self::with_page_bytes(pages, PAGE)
    }

    pub fn with_page_bytes(pages: u32, bytes: usize) -> Self {
        let plan = Geometry::plan_pages(bytes.ilog2(), UNIT, pages);
        let words = vec![0; plan.words() as usize];
        Self { geometry: *plan.geometry(), words, live: Vec::new(), crowd: 1 }
    }

    pub fn context(&mut self) -> Native<'_> {
        let data = core::ptr::without_provenance_mut(ModelMemory::DATA_ADDRESS);
        let count = self.words.len() as u32;
        // SAFETY: the words are borrowed for as long as the context lives.
        unsafe { Native::new(NonNull::from(&mut self.words[..]).cast(), count, data) }
    }

    pub fn try_allocate(&mut self, size: usize) -> Option<Block> {
        let geometry = self.geometry;
        // SAFETY: the words were made for this geometry.
        let start = unsafe { Policy::allocate(self.context(), &geometry, layout(size)) }?;
        let block = Block::new(start, size);
        block.join(&mut self.live);
        Some(block)
    }

    pub fn allocate<const N: usize>(&mut self, sizes: [usize; N]) -> [Block; N] {
        sizes.map(|size| self.try_allocate(size).expect("a false refusal"))
    }

    pub fn free(&mut self, block: Block) {
        let geometry = self.geometry;
        self.live.retain(|other| *other != block);
        // SAFETY: as in `try_allocate`, and the block was live.
        unsafe { Policy::free(self.context(), &geometry, block.start()) };
    }

    /// Moves every page to the bins, so that no sweep covers for a lost report.
    pub fn watched(&mut self) -> &mut Self {
        let geometry = self.geometry;
        let heap = View::new(self.context(), &geometry);
        (0..geometry.page_count()).for_each(|page| holes::watch(&heap, page, 1));
        self
    }

    /// The heap passes its audit, and grants the blocks that it counts, and none if that is none.
    pub fn check(&self) {
        if self.geometry.is_elastic() {
            return self.as_fixed().check();
        }
        let read = |word: u32| self.words[word as usize];
        let metadata = Snapshot::new(&read, ModelMemory::DATA_ADDRESS);
        let usage = Policy::audit(metadata, &self.geometry)
            .unwrap_or_else(|violation| panic!("{violation}, with {:?}", self.live));
        assert_eq!(usage.blocks(), self.live.len() as u64);
        for size in [16, 64, 80, PAGE] {
            let mut copy = self.clone();
            let granted = core::iter::from_fn(|| copy.try_allocate(size)).count() as u64;
            let counted = Policy::available(metadata, &self.geometry, layout(size));
            let is_right = granted >= counted && (counted > 0 || granted == 0);
            assert!(
                is_right,
                "{granted} of {counted} blocks of {size} bytes, beside {:?}",
                self.live
            );
        }
    }
}
