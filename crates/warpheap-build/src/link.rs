//! Makes one module of a static library, whose members are bitcode.

use object::read::archive::ArchiveFile;

use crate::llvm::{Context, Linkage, Module, Value};
use crate::{arithmetic, symbols};

/// The global heap's handle, which a crate may read without having a global allocator.
const GLOBAL: &str = "WARPHEAP_GLOBAL";

/// The functions that the driver supplies.
const OF_THE_DRIVER: [&str; 4] = ["malloc", "free", "vprintf", "__assertfail"];

pub fn members(archive: &[u8]) -> object::Result<Vec<Vec<u8>>> {
    let members = ArchiveFile::parse(archive)?.members();
    members.map(|member| Ok(member?.data(archive)?.to_vec())).collect()
}

/// The first member is the whole program after LTO. The others, such as `compiler_builtins`, took no
/// part in that, and give only what it needs of them.
pub fn program<'c>(context: &'c Context, members: &[Vec<u8>]) -> Module<'c> {
    let mut modules = members.iter().map(|bitcode| Module::parse(context, bitcode));
    let program = modules.next().expect("a library has its own crate in it");
    arithmetic::lower(&program);
    if let Some(library) = modules.next() {
        modules.for_each(|module| library.link(module));
        arithmetic::lower(&library);
        let is_exported =
            |it: &Value<'_>| ![Linkage::INTERNAL, Linkage::PRIVATE].contains(&it.linkage());
        library.definitions().filter(is_exported).for_each(|it| it.set_linkage(Linkage::ON_DEMAND));
        program.link(library);
    }
    let linked = program.definitions().filter(|it| it.linkage() == Linkage::ON_DEMAND);
    linked.for_each(|it| it.set_linkage(Linkage::INTERNAL));
    program
}

pub fn define_global_handle(module: &Module<'_>) {
    if let Some(handle) = module.variable(GLOBAL).filter(|it| !it.is_defined()) {
        handle.define_as_zero();
    }
}

pub fn has_global_handle(module: &Module<'_>) -> bool {
    module.variable(GLOBAL).is_some()
}

/// A warning for each function that is called and not defined. Other code may yet be linked to it.
pub fn undefined(module: &Module<'_>, kernel_crate: &str) -> String {
    let mut warnings = String::new();
    for caller in module.functions() {
        let callees = caller.instructions().into_iter().filter_map(|it| it.callee());
        let names = callees.filter(|it| it.is_function() && !it.is_defined()).map(|it| it.name());
        for name in std::collections::BTreeSet::from_iter(names) {
            if !name.starts_with("llvm.") && !OF_THE_DRIVER.contains(&name.as_str()) {
                let symbols::Origin { function, crate_name } =
                    symbols::origin(&caller.name(), kernel_crate);
                warnings += &format!(
                    "warning: `{function}` of the crate `{crate_name}`, or code inlined there, calls \
                     `{name}`, which a GPU does not have; the module will not load unless you link it \
                     with a definition\n"
                );
            }
        }
    }
    warnings
}
