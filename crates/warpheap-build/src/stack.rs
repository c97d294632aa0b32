//! Works out the stack of the kernels for which ptxas cannot.
//!
//! A kernel that recurses or calls through a pointer, as formatting does, gets the context's stack
//! limit, whatever it needs. An overflow then overwrites other memory.

use std::collections::BTreeMap;

use crate::symbols::{callee, demangle, header};

/// What `warpheap-cuda` raises the limit to.
const USUAL_LIMIT: usize = 2560;
/// For the heap's calls, and for the registers that ptxas keeps on the stack.
const RESERVE: usize = 2048;
/// `warpheap-launch` reads the number after this.
const MARK: &str = "// warpheap needs a stack of ";

/// The kernel that needs the most stack, if the usual limit is too little for it.
pub struct Shortage<'a> {
    kernel: &'a str,
    bytes: usize,
}

impl<'a> Shortage<'a> {
    pub fn find(ptx: &'a str) -> Option<Self> {
        let (functions, mut known) = (functions(ptx), BTreeMap::new());
        let kernels = functions.iter().filter(|(_, function)| function.is_kernel);
        let shortages = kernels.filter_map(|(&kernel, _)| {
            let depth = depth(kernel, &functions, &mut known);
            let bytes = (depth.bytes + RESERVE).next_multiple_of(256);
            (depth.is_open_ended && bytes > USUAL_LIMIT).then_some(Self { kernel, bytes })
        });
        shortages.max_by_key(|shortage| shortage.bytes)
    }

    /// A line for the module.
    pub fn note(&self) -> String {
        format!("{MARK}{}\n", self.bytes)
    }

    pub fn warning(&self) -> String {
        let Self { kernel, bytes } = self;
        format!(
            "warning: the kernel `{kernel}` needs {bytes} bytes of stack, and the driver cannot \
             tell, because it recurses, formats text or has `panic_handler!`\n  \
             = help: raise `CU_LIMIT_STACK_SIZE` to that, or launch it with `warpheap-launch`\n"
        )
    }
}

#[derive(Default)]
struct Function<'a> {
    is_kernel: bool,
    /// Zero for warpheap's own, which the reserve covers.
    frame_bytes: usize,
    callees: Vec<&'a str>,
}

fn functions(ptx: &str) -> BTreeMap<&str, Function<'_>> {
    let (mut functions, mut current) = (BTreeMap::<_, Function<'_>>::new(), ("", ""));
    for line in ptx.lines() {
        current = header(line).unwrap_or(current);
        let function = functions.entry(current.1).or_default();
        function.is_kernel = current.0 == ".entry";
        function.callees.extend(callee(line));
        function.frame_bytes += frame_bytes(line).filter(|_| !is_warpheaps(current.1)).unwrap_or(0);
    }
    functions
}

fn frame_bytes(line: &str) -> Option<usize> {
    line.trim().strip_prefix(".local")?.strip_suffix("];")?.rsplit_once('[')?.1.parse().ok()
}

fn is_warpheaps(symbol: &str) -> bool {
    format!("{:#}", demangle(symbol)).trim_start_matches('<').starts_with("warpheap::")
}

/// The deepest chain of direct calls, with no function in it twice.
#[derive(Clone, Copy)]
struct Depth {
    bytes: usize,
    is_open_ended: bool,
}

fn depth<'a>(
    name: &'a str,
    functions: &BTreeMap<&'a str, Function<'a>>,
    known: &mut BTreeMap<&'a str, Depth>,
) -> Depth {
    const OPEN_ENDED: Depth = Depth { bytes: 0, is_open_ended: true };
    // A name that is not a function's is a register's.
    let Some(function) = functions.get(name) else { return OPEN_ENDED };
    if let Some(&depth) = known.get(name) {
        return depth;
    }
    // What a recursive call will find.
    known.insert(name, OPEN_ENDED);
    let mut deepest = Depth { bytes: function.frame_bytes, is_open_ended: false };
    for callee in &function.callees {
        let below = depth(callee, functions, known);
        deepest.bytes = deepest.bytes.max(function.frame_bytes + below.bytes);
        deepest.is_open_ended |= below.is_open_ended;
    }
    known.insert(name, deepest);
    deepest
}
