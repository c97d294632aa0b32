//! Adds instructions to a module.

use super::{Linkage, Module, Object, Ordering, Value, llvm};

const UNNAMED: *const std::ffi::c_char = c"".as_ptr();

pub struct Builder<'m, 'c> {
    builder: Object,
    module: &'m Module<'c>,
}

impl<'m, 'c> Builder<'m, 'c> {
    fn new(module: &'m Module<'c>) -> Self {
        // SAFETY: the context outlives the module's borrow.
        Self { builder: unsafe { llvm!(CreateBuilderInContext(module.context())) }, module }
    }

    pub fn before(module: &'m Module<'c>, instruction: Value<'c>) -> Self {
        let this = Self::new(module);
        // SAFETY: it is an instruction of this context.
        unsafe { llvm!(PositionBuilderBefore(this.builder, instruction.0)) };
        this
    }

    /// At the start of a new function, which takes the instruction's operands and gives its type of
    /// result, and which the pass `always-inline` will inline. Also returns its parameters.
    pub fn stand_in(
        module: &'m Module<'c>,
        instruction: Value<'c>,
    ) -> (Self, Value<'c>, Vec<Value<'c>>) {
        let (this, operands) = (Self::new(module), instruction.operands());
        let function = module.add_function("stand_in", instruction.type_of(), &operands);
        this.inline_always(function);
        this.continue_in(this.add_block(function));
        // SAFETY: it has a parameter for each operand.
        let parameter = |index| Value::of(unsafe { llvm!(GetParam(function.0, index)) });
        (this, function, (0..operands.len() as u32).map(parameter).collect())
    }

    pub fn inline_always(&self, function: Value<'c>) {
        function.set_linkage(Linkage::INTERNAL);
        function.add_attribute(self.module.context(), "alwaysinline");
    }

    fn add_block(&self, function: Value<'c>) -> Object {
        // SAFETY: it is a function of this context.
        unsafe { llvm!(AppendBasicBlockInContext(self.module.context(), function.0, UNNAMED)) }
    }

    fn continue_in(&self, block: Object) {
        // SAFETY: it is a block of this context.
        unsafe { llvm!(PositionBuilderAtEnd(self.builder, block)) }
    }

    pub fn call(&self, function: Value<'c>, arguments: &[Value<'c>]) -> Value<'c> {
        let arguments: Vec<_> = arguments.iter().map(|value| value.0).collect();
        let (kind, start, count) = (function.inner_type().0, arguments.as_ptr(), arguments.len());
        // SAFETY: all are of this context.
        Value::of(unsafe {
            llvm!(BuildCall2(self.builder, kind, function.0, start, count as _, UNNAMED))
        })
    }

    /// The same instruction with other operands.
    pub fn repeat(&self, instruction: Value<'c>, operands: &[Value<'c>]) -> Value<'c> {
        assert_eq!(operands.len(), instruction.operands().len());
        // SAFETY: it has that many operands.
        unsafe {
            let copy = llvm!(InstructionClone(instruction.0));
            for (index, operand) in (0..).zip(operands) {
                llvm!(SetOperand(copy, index, operand.0));
            }
            llvm!(InsertIntoBuilder(self.builder, copy));
            Value::of(copy)
        }
    }

    pub fn fence(&self, ordering: Ordering) {
        // SAFETY: takes plain values.
        unsafe { llvm!(BuildFence(self.builder, ordering.0, 0, UNNAMED)) };
    }

    pub fn give(&self, result: Value<'c>) {
        // SAFETY: it is of this context.
        unsafe {
            match result.type_of().name().as_str() {
                "void" => llvm!(BuildRetVoid(self.builder)),
                _ => llvm!(BuildRet(self.builder, result.0)),
            };
        }
    }

    /// Ends the function with the result of one of two branches.
    pub fn give_either(
        &self,
        function: Value<'c>,
        condition: Value<'c>,
        branches: [&dyn Fn() -> Value<'c>; 2],
    ) {
        let blocks = branches.map(|_| self.add_block(function));
        // SAFETY: all are of this context.
        unsafe { llvm!(BuildCondBr(self.builder, condition.0, blocks[0], blocks[1])) };
        for (block, branch) in blocks.into_iter().zip(branches) {
            self.continue_in(block);
            self.give(branch());
        }
    }

    /// Deletes an instruction, and calls a function with its operands instead.
    pub fn replace(module: &'m Module<'c>, instruction: Value<'c>, function: Value<'c>) {
        let call = Self::before(module, instruction).call(function, &instruction.operands());
        // SAFETY: both are of this context, and of one type.
        unsafe { llvm!(ReplaceAllUsesWith(instruction.0, call.0)) };
        instruction.delete();
    }
}

impl Drop for Builder<'_, '_> {
    fn drop(&mut self) {
        // SAFETY: it is not used again.
        unsafe { llvm!(DisposeBuilder(self.builder)) }
    }
}
