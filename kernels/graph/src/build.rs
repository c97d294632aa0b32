//! The kernels that use the heap.

use core::ptr::NonNull;

use warpheap::policy::{Alignment, Creation};
use warpheap::{Handle, Heap};
use warpheap_launch::Kernel;

use crate::Graph;
use crate::graph::count;

/// Some edges, none of them a self-loop.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Batch {
    /// `edge_count` pairs of vertices.
    pub edges: *const [u32; 2],
    /// The number of edges.
    pub edge_count: u32,
}

impl Batch {
    /// A thread's edge, once in each direction.
    ///
    /// # Safety
    ///
    /// The edges can be read.
    unsafe fn directions(self, thread: u32) -> impl Iterator<Item = [u32; 2]> {
        // SAFETY: the caller's promise.
        let edge = (thread < self.edge_count).then(|| unsafe { *self.edges.add(thread as usize) });
        edge.into_iter().flat_map(|[from, to]| [[from, to], [to, from]])
    }
}

/// One thread an edge: tells both its vertices that they will have another neighbour.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Announce(pub Graph, pub Batch);

impl Kernel for Announce {
    const NAME: &'static str = "Announce";

    unsafe fn run<C: Creation, A: Alignment>(self, _: Handle<'_, C, A>, thread: u32) {
        let Self(graph, batch) = self;
        // SAFETY: the launcher's promise, and degrees change only atomically in this kernel.
        unsafe {
            for [from, _] in batch.directions(thread) {
                count(&raw mut (*graph.vertex(from)).degree, 1);
            }
        }
    }
}

/// One thread a vertex: moves its array to a larger block if the batch will not fit.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Grow(pub Graph);

impl Kernel for Grow {
    const NAME: &'static str = "Grow";

    unsafe fn run<C: Creation, A: Alignment>(self, handle: Handle<'_, C, A>, thread: u32) {
        let Self(graph) = self;
        // SAFETY: the launcher's promise, and the vertex with its array is this thread's.
        unsafe {
            let (Ok(heap), Some(vertex)) = (handle.heap(), graph.vertex_of(thread)) else { return };
            let vertex = &mut *vertex;
            if vertex.degree <= vertex.capacity {
                return;
            }
            let capacity = vertex.degree.max(2 * vertex.capacity).max(4);
            let block = heap
                .malloc(capacity as usize * size_of::<u32>())
                .unwrap_or_else(|refusal| heap.abort(refusal));
            count(&raw mut (*graph.totals).allocations, 1);
            if let Some(old) = vertex.array() {
                old.copy_to_nonoverlapping(block.cast(), vertex.length as usize);
                release(graph, heap, old);
            }
            (vertex.address, vertex.capacity) = (block.expose_provenance().get(), capacity);
        }
    }
}

/// One thread an edge: writes it into both its vertices' arrays, which must have room.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Append(pub Graph, pub Batch);

impl Kernel for Append {
    const NAME: &'static str = "Append";

    unsafe fn run<C: Creation, A: Alignment>(self, _: Handle<'_, C, A>, thread: u32) {
        let Self(graph, batch) = self;
        // SAFETY: the launcher's promise, and the count gives each thread a place of its own.
        unsafe {
            for [from, to] in batch.directions(thread) {
                let vertex = graph.vertex(from);
                let place = count(&raw mut (*vertex).length, 1);
                let array = core::ptr::with_exposed_provenance_mut::<u32>((*vertex).address);
                array.add(place as usize).write(to);
            }
        }
    }
}

/// One thread a vertex: frees its array.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Delete(pub Graph);

impl Kernel for Delete {
    const NAME: &'static str = "Delete";

    unsafe fn run<C: Creation, A: Alignment>(self, handle: Handle<'_, C, A>, thread: u32) {
        let Self(graph) = self;
        // SAFETY: the launcher's promise, and the vertex with its array is this thread's.
        unsafe {
            let (Ok(heap), Some(vertex)) = (handle.heap(), graph.vertex_of(thread)) else { return };
            if let Some(array) = vertex.replace(bytemuck::Zeroable::zeroed()).array() {
                release(graph, heap, array);
            }
        }
    }
}

/// # Safety
///
/// The array is live and no longer used, and the totals can be reached.
unsafe fn release<C: Creation, A: Alignment>(
    graph: Graph,
    heap: Heap<'_, C, A>,
    array: NonNull<u32>,
) {
    // SAFETY: the caller's promise.
    unsafe {
        heap.free(array.cast());
        count(&raw mut (*graph.totals).frees, 1);
    }
}
