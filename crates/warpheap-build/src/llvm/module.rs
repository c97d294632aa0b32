use std::marker::PhantomData;
use std::{ptr, slice};

use super::context::{Context, fail};
use super::{Object, Type, Value, c_text, list, llvm, take_text};
use crate::tools;

/// Functions and variables. Its context frees it.
pub struct Module<'c>(Object, PhantomData<&'c Context>);

impl<'c> Module<'c> {
    pub fn parse(context: &'c Context, bitcode: &[u8]) -> Self {
        let (start, mut module) = (bitcode.as_ptr().cast(), ptr::null_mut());
        // SAFETY: the whole module is read before the buffer goes. A failure is a diagnostic.
        unsafe {
            let buffer =
                llvm!(CreateMemoryBufferWithMemoryRange(start, bitcode.len(), c"".as_ptr(), 0));
            llvm!(ParseBitcodeInContext2(context.0, buffer, &mut module));
            llvm!(DisposeMemoryBuffer(buffer));
        }
        Self(module, PhantomData)
    }

    pub fn link(&self, other: Self) {
        // SAFETY: both are of one context, and `other` is given up. A failure is a diagnostic.
        unsafe { llvm!(LinkModules2(self.0, other.0)) };
    }

    /// Those that it defines, and those that it only declares.
    pub fn functions(&self) -> Vec<Value<'c>> {
        // SAFETY: walks the module's own list.
        let all = unsafe { list(llvm!(GetFirstFunction(self.0)), |it| llvm!(GetNextFunction(it))) };
        all.filter_map(Value::new).collect()
    }

    /// The functions and variables that it defines.
    pub fn definitions(&self) -> impl Iterator<Item = Value<'c>> {
        // SAFETY: walks the module's own list.
        let all = unsafe { list(llvm!(GetFirstGlobal(self.0)), |it| llvm!(GetNextGlobal(it))) };
        all.map(Value::of).chain(self.functions()).filter(|it| it.is_defined())
    }

    pub fn function(&self, name: &str) -> Option<Value<'c>> {
        // SAFETY: a look-up.
        Value::new(unsafe { llvm!(GetNamedFunction(self.0, c_text(name).as_ptr())) })
    }

    pub fn variable(&self, name: &str) -> Option<Value<'c>> {
        // SAFETY: a look-up.
        Value::new(unsafe { llvm!(GetNamedGlobal(self.0, c_text(name).as_ptr())) })
    }

    /// Declares a function. If the name is taken, it gets a number.
    pub fn add_function(&self, name: &str, result: Type<'c>, like: &[Value<'c>]) -> Value<'c> {
        let parameters: Vec<_> = like.iter().map(|value| value.type_of().0).collect();
        // SAFETY: the types are of this context.
        Value::of(unsafe {
            let kind = llvm!(FunctionType(result.0, parameters.as_ptr(), like.len() as _, 0));
            llvm!(AddFunction(self.0, c_text(name).as_ptr(), kind))
        })
    }

    /// The function of that name, which is declared if need be.
    pub fn declare(&self, name: &str, result: Type<'c>, like: &[Value<'c>]) -> Value<'c> {
        self.function(name).unwrap_or_else(|| self.add_function(name, result, like))
    }

    pub fn boolean(&self) -> Type<'c> {
        // SAFETY: a look-up.
        Type(unsafe { llvm!(Int1TypeInContext(self.context())) }, PhantomData)
    }

    pub(super) fn context(&self) -> Object {
        // SAFETY: a look-up.
        unsafe { llvm!(GetModuleContext(self.0)) }
    }

    /// Runs passes, named as for `opt`, on one function or on the whole module.
    pub fn run(&self, passes: &str, only: Option<Value<'c>>) {
        let (passes, machine) = (c_text(passes), ptr::null_mut());
        // SAFETY: passes need no target machine, and an error comes with a message.
        unsafe {
            let options = llvm!(CreatePassBuilderOptions());
            let error = match only {
                Some(it) => llvm!(RunPassesOnFunction(it.0, passes.as_ptr(), machine, options)),
                None => llvm!(RunPasses(self.0, passes.as_ptr(), machine, options)),
            };
            llvm!(DisposePassBuilderOptions(options));
            if !error.is_null() {
                fail(
                    std::ffi::CStr::from_ptr(llvm!(GetErrorMessage(error)))
                        .to_string_lossy()
                        .into(),
                )
            }
        }
    }

    /// Compiles it. From then on its functions have the names that they have in the PTX.
    pub fn to_ptx(&self, architecture: &str, features: &str) -> String {
        const FULL_OPTIMISATION: u32 = 3;
        const ASSEMBLY: u32 = 0;
        let [triple, architecture, features] = [tools::TARGET, architecture, features].map(c_text);
        let (mut target, mut buffer, mut reason) =
            (ptr::null_mut(), ptr::null_mut(), ptr::null_mut());
        // SAFETY: each call sets either its result or the reason, and the text is copied in time.
        unsafe {
            if llvm!(GetTargetFromTriple(triple.as_ptr(), &mut target, &mut reason)) != 0 {
                fail(take_text(reason))
            }
            let (cpu, features) = (architecture.as_ptr(), features.as_ptr());
            let machine = llvm!(CreateTargetMachine(
                target,
                triple.as_ptr(),
                cpu,
                features,
                FULL_OPTIMISATION,
                0,
                0
            ));
            if llvm!(TargetMachineEmitToMemoryBuffer(
                machine,
                self.0,
                ASSEMBLY,
                &mut reason,
                &mut buffer
            )) != 0
            {
                fail(take_text(reason))
            }
            let (start, length) = (llvm!(GetBufferStart(buffer)), llvm!(GetBufferSize(buffer)));
            let text = String::from_utf8_lossy(slice::from_raw_parts(start.cast(), length)).into();
            llvm!(DisposeMemoryBuffer(buffer));
            llvm!(DisposeTargetMachine(machine));
            text
        }
    }
}
