//! The stack of the kernels that ptxas cannot size.
//!
//! A kernel that recurses or calls through a pointer, as formatting does, gets the context's stack
//! limit, whatever it needs. So the module says what limit to set. A GPU faults at any access beyond
//! the limit, and warpheap's check in each function lets the host tell that fault from others.

mod frames;
mod graph;

use std::cell::LazyCell;

use graph::{CallGraph, Functions};

use crate::llvm::{Builder, Linkage, Module, Value};

/// warpheap's function.
const CHECK: &str = "warpheap_check_stack";
/// The variable in which a launcher finds the limit.
const LIMIT: &str = "WARPHEAP_STACK_BYTES";
/// What `warpheap-cuda` raises the limit to.
const USUAL_LIMIT: usize = 2560;
/// A few dozen levels of most recursions. Each KiB takes 264 MiB of an H100.
const DEFAULT_SPARE: usize = 8 << 10;

/// Returns whether it added any.
pub fn add_checks(module: &Module<'_>) -> bool {
    let Some(check) = module.function(CHECK) else { return false };
    check.set_linkage(Linkage::INTERNAL);
    let graph = CallGraph::of(module);
    let checked = graph.reach(open_ended_kernels(&graph));
    for function in module.functions().into_iter().filter(|it| checked.contains(it)) {
        let instructions = function.instructions();
        // Any other only saves registers, for which its caller's check has found room.
        let needs_one = |it: &Value<'_>| it.is_local_variable() || is_real_call(*it);
        if instructions.iter().any(needs_one)
            && let Some(&first) = instructions.iter().find(|it| !it.is_local_variable())
        {
            let code = Builder::before(module, first);
            code.inline_always(check);
            code.call(check, &[]);
        }
    }
    !checked.is_empty()
}

fn is_real_call(instruction: Value<'_>) -> bool {
    instruction.callee().is_some_and(|callee| !callee.name().starts_with("llvm."))
}

fn open_ended_kernels<'c>(graph: &CallGraph<'c>) -> Vec<Value<'c>> {
    let causes = &graph.recursive() | &graph.calling_pointers;
    graph.kernels().filter(|&kernel| !graph.reach([kernel]).is_disjoint(&causes)).collect()
}

/// The stack of the open-ended kernel that needs the most.
pub struct Need {
    kernel: String,
    bytes: usize,
}

impl Need {
    /// `ptx` is the module's. Without a `spare` of the user's, only a kernel that can recurse gets one.
    pub fn of<'c>(module: &Module<'c>, ptx: &str, spare: Option<usize>) -> Option<Self> {
        let (all, frames) = (CallGraph::of(module), LazyCell::new(|| frames::frames(ptx)));
        let ordinary = all.without_panics();
        let (roots, recursive) = (&all.recursive() | &all.pointed_to, ordinary.recursive());
        let need = |kernel| {
            let reached = all.reach([kernel]);
            // ptxas gives these a frame at each call, below one frame that all the others share.
            let stacked = all.reach(reached.intersection(&roots).copied());
            let deepest = |among: &Functions<'c>| {
                let frame = |it: Value<'c>| match among.contains(&it) {
                    true => frames[it.name().as_str()],
                    false => 0,
                };
                // A panic's own panic formats nothing, so a chain has at most one that counts.
                let calm = ordinary.heaviest_chains(frame, |_| 0);
                let panic =
                    |it| all.callees(it).filter(|it| it.never_returns()).map(|it| calm[&it]).max();
                ordinary.heaviest_chains(frame, |it| panic(it).unwrap_or(0))[&kernel]
            };
            let recurses = !ordinary.reach([kernel]).is_disjoint(&recursive);
            let spare = spare.unwrap_or(if recurses { DEFAULT_SPARE } else { 0 });
            let bytes = deepest(&(&reached - &stacked)) + deepest(&stacked);
            Self { kernel: kernel.name(), bytes: bytes.next_multiple_of(256).saturating_add(spare) }
        };
        open_ended_kernels(&all).into_iter().map(need).max_by_key(|need| need.bytes)
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// A line for the module.
    pub fn declaration(&self) -> String {
        format!(".visible .global .align 8 .u64 {LIMIT} = {};\n", self.bytes)
    }

    /// For a host that sets no limit by itself.
    pub fn warning(&self) -> Option<String> {
        let Self { kernel, bytes } = self;
        (*bytes > USUAL_LIMIT).then(|| {
            format!(
                "warning: the kernel `{kernel}` needs {bytes} bytes of stack, and the driver cannot \
                 tell, because it recurses, formats text or has `panic_handler!`\n  \
                 = help: raise `CU_LIMIT_STACK_SIZE` to that, which the module has in its variable \
                 `{LIMIT}`, or launch it with `warpheap-launch`\n"
            )
        })
    }
}
