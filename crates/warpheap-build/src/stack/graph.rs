//! Which function may call which.

use std::collections::{HashMap, HashSet};

use petgraph::algo::tarjan_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::Dfs;

use crate::llvm::{Module, Value};

pub type Functions<'c> = HashSet<Value<'c>>;

pub struct CallGraph<'c> {
    calls: DiGraph<Value<'c>, ()>,
    nodes: HashMap<Value<'c>, NodeIndex>,
    /// Those whose address is taken.
    pub pointed_to: Functions<'c>,
    pub calling_pointers: Functions<'c>,
}

impl<'c> CallGraph<'c> {
    /// A call through a pointer may reach any function of its signature whose address is taken.
    pub fn of(module: &Module<'c>) -> Self {
        let mut calls = DiGraph::new();
        let defined = Vec::from_iter(module.functions().into_iter().filter(|it| it.is_defined()));
        let nodes = HashMap::from_iter(defined.iter().map(|&it| (it, calls.add_node(it))));
        let is_pointed_to = |&function: &Value<'c>| {
            let only_calls = |user: Value<'c>| {
                user.callee() == Some(function) && !user.operands().contains(&function)
            };
            !function.users().all(only_calls)
        };
        let pointed_to = Functions::from_iter(defined.iter().copied().filter(is_pointed_to));
        let mut calling_pointers = Functions::new();
        for caller in defined {
            for call in caller.instructions() {
                let callees = match call.callee() {
                    Some(callee) if callee.is_function() => vec![callee],
                    Some(_) => {
                        calling_pointers.insert(caller);
                        let fits = |it: &Value<'c>| it.inner_type() == call.called_type();
                        pointed_to.iter().copied().filter(fits).collect()
                    }
                    None => continue,
                };
                for &callee in callees.iter().filter_map(|it| nodes.get(it)) {
                    calls.update_edge(nodes[&caller], callee, ());
                }
            }
        }
        Self { calls, nodes, pointed_to, calling_pointers }
    }

    /// The same, less the calls that start a panic.
    pub fn without_panics(&self) -> Self {
        let mut calls = self.calls.clone();
        calls.retain_edges(|calls, edge| {
            let (caller, callee) = calls.edge_endpoints(edge).expect("it is one of the graph's");
            calls[caller].never_returns() || !calls[callee].never_returns()
        });
        let (pointed_to, calling_pointers) =
            (self.pointed_to.clone(), self.calling_pointers.clone());
        Self { calls, nodes: self.nodes.clone(), pointed_to, calling_pointers }
    }

    pub fn kernels(&self) -> impl Iterator<Item = Value<'c>> {
        self.calls.node_weights().copied().filter(|it| it.is_kernel())
    }

    /// These functions, and all that they may lead to.
    pub fn reach(&self, starts: impl IntoIterator<Item = Value<'c>>) -> Functions<'c> {
        let mut search = Dfs::empty(&self.calls);
        search.stack.extend(starts.into_iter().map(|it| self.nodes[&it]));
        std::iter::from_fn(|| search.next(&self.calls)).map(|it| self.calls[it]).collect()
    }

    pub fn recursive(&self) -> Functions<'c> {
        let is_cycle =
            |group: &Vec<_>| group.len() > 1 || self.calls.contains_edge(group[0], group[0]);
        tarjan_scc(&self.calls)
            .into_iter()
            .filter(is_cycle)
            .flatten()
            .map(|it| self.calls[it])
            .collect()
    }

    pub fn callees(&self, caller: Value<'c>) -> impl Iterator<Item = Value<'c>> {
        self.calls.neighbors(self.nodes[&caller]).map(|it| self.calls[it])
    }

    /// For each function, at least the weight of any chain of calls from it that has no function twice.
    /// A chain may end after any function with the weight that `ending` gives for it.
    pub fn heaviest_chains(
        &self,
        weight: impl Fn(Value<'c>) -> usize,
        ending: impl Fn(Value<'c>) -> usize,
    ) -> HashMap<Value<'c>, usize> {
        let mut chains = HashMap::new();
        // Callees come before their callers, and functions that call each other come together.
        for group in tarjan_scc(&self.calls) {
            let group = group.iter().map(|&it| self.calls[it]);
            let callees = group.clone().flat_map(|it| self.callees(it));
            let below = callees.filter_map(|it| chains.get(&it).copied());
            let below = below.chain(group.clone().map(&ending)).max().unwrap_or(0);
            let own: usize = group.clone().map(&weight).sum();
            chains.extend(group.map(|it| (it, own + below)));
        }
        chains
    }
}
