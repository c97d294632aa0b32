//! Makes `core`'s atomics do on a GPU what they do on a CPU.
//!
//! LLVM drops the ordering of a read-modify-write, so that becomes a relaxed one between fences. And an
//! atomic instruction faults on a thread's own stack, which no other thread can reach, so there the
//! access is a plain one.

use crate::llvm::{Builder, Module, Opcode, Ordering, Value};

pub fn mend(module: &Module<'_>) {
    for instruction in Vec::from_iter(module.functions().into_iter().flat_map(Value::instructions))
    {
        if instruction.is_fence_for_one_thread() {
            // It has done its work in the optimiser, since a GPU has no signals. LLVM would fail on it.
            instruction.delete();
        } else if is_atomic(instruction) {
            Builder::replace(module, instruction, anywhere(module, instruction));
        }
    }
}

fn is_atomic(instruction: Value<'_>) -> bool {
    instruction.opcode() == Opcode::COMPARE_EXCHANGE
        || instruction.ordering().is_some_and(|it| it != Ordering::NOT_ATOMIC)
}

fn anywhere<'c>(module: &Module<'c>, atomic: Value<'c>) -> Value<'c> {
    let plain = plain(module, atomic);
    let (code, function, operands) = Builder::stand_in(module, atomic);
    let address = [operands[usize::from(atomic.opcode() == Opcode::STORE)]];
    let test = module.declare("llvm.nvvm.isspacep.local", module.boolean(), &address);
    let branches: [&dyn Fn() -> _; 2] =
        [&|| code.call(plain, &operands), &|| ordered(&code, atomic, &operands)];
    code.give_either(function, code.call(test, &address), branches);
    function
}

fn plain<'c>(module: &Module<'c>, atomic: Value<'c>) -> Value<'c> {
    let (code, function, operands) = Builder::stand_in(module, atomic);
    code.give(code.repeat(atomic, &operands));
    module.run("lower-atomic", Some(function));
    function
}

fn ordered<'c>(code: &Builder<'_, 'c>, atomic: Value<'c>, operands: &[Value<'c>]) -> Value<'c> {
    use Ordering as O;
    let is_dropped = atomic.opcode() == Opcode::READ_MODIFY_WRITE;
    let Some(ordering) = atomic.ordering().filter(|_| is_dropped) else {
        return code.repeat(atomic, operands);
    };
    match ordering {
        O::RELEASE | O::ACQ_REL => code.fence(O::RELEASE),
        O::SEQ_CST => code.fence(O::SEQ_CST),
        _ => {}
    }
    let old = code.repeat(atomic, operands);
    old.set_ordering(O::RELAXED);
    if let O::ACQUIRE | O::ACQ_REL | O::SEQ_CST = ordering {
        code.fence(O::ACQUIRE);
    }
    old
}
