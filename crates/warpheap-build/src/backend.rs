//! Turns a kernel crate's bitcode into PTX.
//!
//! rustc could do that, but LLVM's NVPTX target gets some of ordinary Rust wrong, and rustc has no way to
//! step in before it.

use std::ops::Range;
use std::sync::Arc;

use crate::architecture::Architecture;
use crate::llvm::{self, Context, Linkage, Module};
use crate::stack::{self, Need};
use crate::{Error, atomics, link, symbols};

#[derive(Clone)]
pub struct Backend {
    pub bitcode: Arc<Vec<Vec<u8>>>,
    pub kernel_crate: String,
    pub architecture: Architecture,
    pub spare_stack: Option<usize>,
}

pub struct Compiled {
    pub ptx: String,
    pub stack: Option<Need>,
    pub has_global: bool,
    pub warnings: String,
}

impl Backend {
    pub fn run(&self) -> Result<Compiled, Error> {
        let this = self.clone();
        let compiled = llvm::isolated(move |context| {
            let (module, features) = this.prepare(context);
            let warnings = link::undefined(&module, &this.kernel_crate);
            let ptx = module.to_ptx(&this.architecture.name, features);
            let has_global = link::has_global_handle(&module);
            Compiled { stack: Need::of(&module, &ptx, this.spare_stack), ptx, has_global, warnings }
        })?;
        compiled.or_else(|reason| Err(self.blame(reason)?))
    }

    /// Also returns the target's features.
    fn prepare<'c>(&self, context: &'c Context) -> (Module<'c>, &'static str) {
        const TIDY: &str = "always-inline,globaldce";
        let module = link::program(context, &self.bitcode);
        atomics::mend(&module);
        module.run(TIDY, None);
        let has_checks = stack::add_checks(&module);
        module.run(TIDY, None);
        link::define_global_handle(&module);
        (module, self.architecture.features(has_checks))
    }

    /// LLVM seldom says where it failed, so this compiles fewer and fewer of the functions.
    fn blame(&self, mut reason: String) -> Result<Error, Error> {
        let this = self.clone();
        let names = llvm::isolated(move |context| {
            Vec::from_iter(this.prepare(context).0.functions().into_iter().map(|it| it.name()))
        })?;
        let names = names.unwrap_or_default();
        let mut suspects = 0..names.len();
        if suspects.is_empty() || self.compile_only(0..0)?.is_err() {
            return Ok(Error::Backend { crate_name: self.kernel_crate.clone(), reason });
        }
        while suspects.len() > 1 {
            let middle = suspects.start.midpoint(suspects.end);
            match self.compile_only(suspects.start..middle)? {
                Ok(()) => suspects.start = middle,
                Err(theirs) => (suspects.end, reason) = (middle, theirs),
            }
        }
        let symbols::Origin { function, crate_name } =
            symbols::origin(&names[suspects.start], &self.kernel_crate);
        Ok(Error::Unsupported { crate_name, function, reason })
    }

    fn compile_only(&self, chosen: Range<usize>) -> Result<Result<(), String>, Error> {
        let this = self.clone();
        llvm::isolated(move |context| {
            let (module, features) = this.prepare(context);
            for (index, function) in module.functions().into_iter().enumerate() {
                if function.is_defined() && !chosen.contains(&index) {
                    function.set_linkage(Linkage::NOT_COMPILED);
                }
            }
            module.to_ptx(&this.architecture.name, features);
        })
    }
}
