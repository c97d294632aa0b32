//! The input: edges between densely numbered vertices.

use std::collections::HashMap;

/// A vertex's side, of which only a bipartite graph has two, and its number there.
pub type Id = (u8, u64);

/// Edges may repeat. Self-loops are dropped, and a vertex is an id that some other edge names.
#[derive(Debug, Default, PartialEq)]
pub struct EdgeList {
    pub edges: Vec<[u32; 2]>,
    numbers: HashMap<Id, u32>,
}

impl EdgeList {
    /// A graph with a few hubs and many leaves: each end of an edge is the cube of a uniform number.
    pub fn skewed(ids: u32, edges: usize) -> Self {
        let (mut list, mut rng) = (Self::default(), fastrand::Rng::with_seed(1));
        for _ in 0..edges {
            list.push([rng.f64(), rng.f64()].map(|x| (0, (x * x * x * f64::from(ids)) as u64)));
        }
        list
    }

    pub fn vertex_count(&self) -> u32 {
        self.numbers.len().try_into().expect("fewer than 2^32 vertices")
    }

    pub fn push(&mut self, ids: [Id; 2]) {
        if ids[0] != ids[1] {
            let edge = ids.map(|id| {
                let next = self.vertex_count();
                *self.numbers.entry(id).or_insert(next)
            });
            self.edges.push(edge);
        }
    }
}
