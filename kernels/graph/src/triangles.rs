//! Counts triangles, with one thread a vertex.

use core::cmp::Ordering;

use warpheap::Handle;
use warpheap::policy::{Alignment, Creation};
use warpheap_launch::Kernel;

use crate::Graph;
use crate::graph::count;

/// Sorts each array and drops repeated neighbours.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Tidy(pub Graph);

impl Kernel for Tidy {
    const NAME: &'static str = "Tidy";

    unsafe fn run<C: Creation, A: Alignment>(self, _: Handle<'_, C, A>, thread: u32) {
        let Some(vertex) = self.0.vertex_of(thread) else { return };
        // SAFETY: the launcher's promise, and the vertex with its array is this thread's.
        let (vertex, neighbours) = unsafe { (&mut *vertex, (*vertex).neighbours().as_mut()) };
        shell_sort(neighbours);
        let mut previous = None;
        vertex.length = retain(neighbours, |next| previous.replace(next) != Some(next));
        vertex.degree = vertex.length;
    }
}

/// Keeps each edge only at the end with the lower degree, which leaves hubs with short arrays.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Orient(pub Graph);

impl Kernel for Orient {
    const NAME: &'static str = "Orient";

    unsafe fn run<C: Creation, A: Alignment>(self, _: Handle<'_, C, A>, thread: u32) {
        let Self(graph) = self;
        let Some(vertex) = graph.vertex_of(thread) else { return };
        // SAFETY: the launcher's promise. Of other vertices it reads only degrees, which stay.
        unsafe {
            let rank = |index| ((*graph.vertex(index)).degree, index);
            let length = retain((*vertex).neighbours().as_mut(), |to| rank(to) > rank(thread));
            (*vertex).length = length;
            count(&raw mut (*graph.totals).edges, length);
        }
    }
}

/// Counts each triangle once, at its vertex of the lowest rank.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct CountTriangles(pub Graph);

impl Kernel for CountTriangles {
    const NAME: &'static str = "CountTriangles";

    unsafe fn run<C: Creation, A: Alignment>(self, _: Handle<'_, C, A>, thread: u32) {
        let Self(graph) = self;
        let Some(vertex) = graph.vertex_of(thread) else { return };
        // SAFETY: the launcher's promise, and this kernel only reads the graph.
        unsafe {
            let own = (*vertex).neighbours().as_ref();
            let shared_with = |&to| common(own, (*graph.vertex(to)).neighbours().as_ref());
            let triangles = own.iter().map(shared_with).sum();
            count(&raw mut (*graph.totals).triangles, triangles);
        }
    }
}

/// `core`'s sort recurses, so its stack would take gigabytes of the GPU.
fn shell_sort(values: &mut [u32]) {
    let mut gap = values.len();
    while gap > 1 {
        gap = (gap / 3) | 1;
        for end in gap..values.len() {
            let (value, mut at) = (values[end], end);
            while at >= gap && values[at - gap] > value {
                values[at] = values[at - gap];
                at -= gap;
            }
            values[at] = value;
        }
    }
}

/// Moves the values to keep to the front, and returns how many they are.
fn retain(values: &mut [u32], mut keep: impl FnMut(u32) -> bool) -> u64 {
    let mut kept = 0;
    for at in 0..values.len() {
        if keep(values[at]) {
            values[kept] = values[at];
            kept += 1;
        }
    }
    kept as u64
}

/// How many values two sorted lists share.
fn common(mut left: &[u32], mut right: &[u32]) -> u64 {
    let mut shared = 0;
    while let ([a, left_rest @ ..], [b, right_rest @ ..]) = (left, right) {
        match a.cmp(b) {
            Ordering::Less => left = left_rest,
            Ordering::Greater => right = right_rest,
            Ordering::Equal => (left, right, shared) = (left_rest, right_rest, shared + 1),
        }
    }
    shared
}
