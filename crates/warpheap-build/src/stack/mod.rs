//! The stack of the kernels that ptxas cannot size.
//!
//! A kernel that recurses or calls through a pointer, as formatting does, gets the context's stack
//! limit, whatever it needs. So the module says what limit to set. A GPU faults at any access beyond
//! the limit, and warpheap's check in each function lets the host tell that fault from others.

mod frames;
mod graph;

use std::collections::HashMap;

use graph::{CallGraph, Functions};

use crate::facts::STACK_BYTES;
use crate::llvm::{Builder, Linkage, Module, Value};

/// warpheap's function, and its name for the stack pointer below which it tells the host.
const CHECK: &str = "warpheap_check_stack";
const FLOOR: &str = "WARPHEAP_STACK_FLOOR";
/// A stack grows down from just below this address. If a GPU had it elsewhere, an overrun would still
/// fault, and only the host's account of a fault could be wrong.
const TOP: usize = 1 << 24;
/// For the check's own call, and for a frame that is larger than its estimate.
const MARGIN: usize = 256;
/// What `warpheap-cuda` raises the limit to.
const USUAL_LIMIT: usize = 2560;
/// A few dozen levels of most recursions. Each KiB takes 264 MiB of an H100.
const DEFAULT_SPARE: usize = 8 << 10;

/// Returns whether it added any.
pub fn add_checks(module: &Module<'_>) -> bool {
    let Some(check) = module.function(CHECK) else { return false };
    check.set_linkage(Linkage::INTERNAL);
    let graph = CallGraph::of(module);
    let checked = &graph.reach(open_ended_kernels(&graph)) - &graph.without_panics().reach([check]);
    for function in module.functions().into_iter().filter(|it| checked.contains(it)) {
        let instructions = function.instructions();
        if instructions.iter().any(|&it| is_real_call(it))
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
    /// For each function's symbol, the most that one of its calls adds to the stack.
    next_frames: HashMap<String, usize>,
}

impl Need {
    /// `ptx` is the module's. Without a `spare` of the user's, only a kernel that can recurse gets one.
    pub fn of<'c>(module: &Module<'c>, ptx: &str, spare: Option<usize>) -> Option<Self> {
        let all = CallGraph::of(module);
        let kernels = Some(open_ended_kernels(&all)).filter(|it| !it.is_empty())?;
        let (ordinary, frames) = (all.without_panics(), frames::frames(ptx));
        let frame = |among: &Functions<'c>, it| among.get(&it).map_or(0, |it| frames[&*it.name()]);
        // ptxas gives these a frame at each call, below one frame that all the others share.
        let (roots, recursive) = (&all.recursive() | &all.pointed_to, ordinary.recursive());
        let stacked = |reached: &Functions<'c>| all.reach(reached.intersection(&roots).copied());

        let need = |&kernel: &Value<'c>| {
            let deepest = |among: &Functions<'c>| {
                // A panic's own panic formats nothing, so a chain has at most one that counts.
                let calm = ordinary.heaviest_chains(|it| frame(among, it), |_| 0);
                let panics = |it| all.callees(it).filter(|it| it.never_returns());
                let panic = |it| panics(it).map(|it| calm[&it]).max().unwrap_or(0);
                ordinary.heaviest_chains(|it| frame(among, it), panic)[&kernel]
            };
            let reached = all.reach([kernel]);
            let stacked = stacked(&reached);
            let bytes = deepest(&(&reached - &stacked)) + deepest(&stacked) + MARGIN;
            let recurses = !ordinary.reach([kernel]).is_disjoint(&recursive);
            let spare = spare.unwrap_or(if recurses { DEFAULT_SPARE } else { 0 });
            (bytes.next_multiple_of(256).saturating_add(spare), kernel.name())
        };
        let (bytes, kernel) = kernels.iter().map(need).max()?;

        let checked = all.reach(kernels);
        let stacked = stacked(&checked);
        let next_frame = |it| all.callees(it).map(|it| frame(&stacked, it)).max().unwrap_or(0);
        let next_frames = checked.iter().map(|&it| (it.name(), next_frame(it))).collect();
        Some(Self { kernel, bytes, next_frames })
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Tells the module's checks.
    pub fn write_into(&self, ptx: &str) -> String {
        let floor = TOP.saturating_sub(self.bytes) + MARGIN;
        let functions = frames::functions(ptx).map(|(name, text)| {
            let next_frame = self.next_frames.get(name).unwrap_or(&0);
            text.replace(FLOOR, &(floor + next_frame).to_string())
        });
        functions.collect()
    }

    /// For a host that sets no limit by itself.
    pub fn warning(&self) -> Option<String> {
        let Self { kernel, bytes, .. } = self;
        (*bytes > USUAL_LIMIT).then(|| {
            format!(
                "warning: the kernel `{kernel}` needs {bytes} bytes of stack, and the driver cannot \
                 tell, because it recurses, formats text or has `panic_handler!`\n  \
                 = help: raise `CU_LIMIT_STACK_SIZE` to that, which the module has in its variable \
                 `{STACK_BYTES}`, or launch it with `warpheap-launch`\n"
            )
        })
    }
}
