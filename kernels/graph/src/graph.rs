use core::ptr::{self, NonNull};

use bytemuck::{Pod, Zeroable};
use warpheap::device::{AtomicU64, Ordering};

/// A vertex and its adjacency array. All zeros is a vertex without neighbours.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Vertex {
    /// The array's address on the heap, or zero.
    pub(crate) address: usize,
    pub(crate) capacity: u64,
    pub(crate) length: u64,
    /// While building, the length that the array will have; afterwards, the vertex's degree.
    pub(crate) degree: u64,
}

impl Vertex {
    pub(crate) fn array(&self) -> Option<NonNull<u32>> {
        NonNull::new(ptr::with_exposed_provenance_mut(self.address))
    }

    pub(crate) fn neighbours(&self) -> NonNull<[u32]> {
        let start = self.array().unwrap_or(NonNull::dangling());
        NonNull::slice_from_raw_parts(start, self.length as usize)
    }
}

/// What the kernels count.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Totals {
    /// Distinct edges.
    pub edges: u64,
    /// Triangles.
    pub triangles: u64,
    /// Arrays allocated.
    pub allocations: u64,
    /// Arrays freed.
    pub frees: u64,
}

/// The kernels' common argument.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Graph {
    /// `vertex_count` vertices.
    pub vertices: *mut Vertex,
    /// Where to count.
    pub totals: *mut Totals,
    /// The number of vertices.
    pub vertex_count: u32,
}

impl Graph {
    pub(crate) fn vertex(self, index: u32) -> *mut Vertex {
        self.vertices.wrapping_add(index as usize)
    }

    /// The vertex that a thread looks after, unless the thread is surplus.
    pub(crate) fn vertex_of(self, thread: u32) -> Option<*mut Vertex> {
        (thread < self.vertex_count).then(|| self.vertex(thread))
    }
}

/// Adds to a counter, and returns its previous value. A later kernel reads it, so it orders nothing.
///
/// # Safety
///
/// `counter` is valid, and only used atomically during this kernel.
#[inline(always)]
pub(crate) unsafe fn count(counter: *mut u64, amount: u64) -> u64 {
    // SAFETY: the caller's promise.
    unsafe { AtomicU64::from_ptr(counter) }.fetch_add(amount, Ordering::Relaxed)
}
