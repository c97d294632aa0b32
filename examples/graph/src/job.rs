//! Launches the kernels, on either kind of machine.

use std::time::{Duration, Instant};

use anyhow::Result;
use warpheap::Allocator;
use warpheap::policy::Creation;
use warpheap::reserve::CompatibleWith;
use warpheap_graph_kernels::{
    Announce, Append, Batch, CountTriangles, Delete, Graph, Grow, Orient, Tidy, Totals,
};
use warpheap_launch::{Buffer, Grid, Kernel, Machine};

use crate::edge_list::EdgeList;

const BATCHES: usize = 16;

/// A graph in a machine's memory.
pub struct Job<'a, M: Machine, C: Creation, R: CompatibleWith<C>> {
    machine: &'a M,
    allocator: &'a Allocator<C, R>,
    graph: Graph,
    edges: M::Buffer<[u32; 2]>,
    edge_count: usize,
    totals: M::Buffer<Totals>,
    _vertices: M::Buffer<warpheap_graph_kernels::Vertex>,
}

impl<'a, M: Machine, C: Creation, R: CompatibleWith<C>> Job<'a, M, C, R> {
    /// # Safety
    ///
    /// The machine's kernels can reach the allocator's memory.
    pub unsafe fn new(
        machine: &'a M,
        allocator: &'a Allocator<C, R>,
        list: &EdgeList,
    ) -> Result<Self> {
        let vertex_count = list.vertex_count();
        let (vertices, totals) = (machine.zeroed(vertex_count as usize)?, machine.zeroed(1)?);
        let graph = Graph { vertices: vertices.pointer(), totals: totals.pointer(), vertex_count };
        let (edges, edge_count) = (machine.upload(&list.edges)?, list.edges.len());
        Ok(Self { machine, allocator, graph, edges, edge_count, totals, _vertices: vertices })
    }

    /// Adds the edges, batch by batch. Call it once.
    pub fn build(&self) -> Result<Duration> {
        let (graph, batch_size) = (self.graph, self.edge_count.div_ceil(BATCHES).max(1));
        self.timed(|| {
            (0..self.edge_count).step_by(batch_size).try_for_each(|first| {
                let edge_count = batch_size.min(self.edge_count - first).try_into()?;
                let batch = Batch { edges: self.edges.pointer().wrapping_add(first), edge_count };
                self.launch(edge_count, Announce(graph, batch))?;
                self.launch(graph.vertex_count, Grow(graph))?;
                self.launch(edge_count, Append(graph, batch))
            })
        })
    }

    pub fn count_triangles(&self) -> Result<Duration> {
        let graph = self.graph;
        self.timed(|| {
            self.launch(graph.vertex_count, Tidy(graph))?;
            self.launch(graph.vertex_count, Orient(graph))?;
            self.launch(graph.vertex_count, CountTriangles(graph))
        })
    }

    pub fn delete(&self) -> Result<Duration> {
        self.timed(|| self.launch(self.graph.vertex_count, Delete(self.graph)))
    }

    pub fn totals(&self) -> Result<Totals> {
        Ok(self.totals.download()?[0])
    }

    fn launch(&self, threads: u32, kernel: impl Kernel) -> Result<()> {
        // SAFETY: the promise made to `new`, and the kernels get only this job's buffers.
        Ok(unsafe { self.machine.run(self.allocator, Grid::of(threads), kernel) }?)
    }

    fn timed(&self, launches: impl FnOnce() -> Result<()>) -> Result<Duration> {
        let start = Instant::now();
        launches()?;
        Ok(start.elapsed())
    }
}
