//! Functions, variables and instructions.
//!
//! LLVM does not check what kind of value it is given, so each group of methods says which it takes.

use std::marker::PhantomData;
use std::slice;

use super::context::Context;
use super::{Object, list, llvm, take_text};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Value<'c>(pub(super) Object, PhantomData<&'c Context>);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Type<'c>(pub(super) Object, pub(super) PhantomData<&'c Context>);

/// Those of a C enumeration's members that are needed here.
macro_rules! codes {
    ($($name:ident { $($member:ident = $code:literal),* })*) => {$(
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub struct $name(pub(super) u32);

        impl $name {
            $(pub const $member: Self = Self($code);)*
        }
    )*};
}

codes! {
    Opcode {
        UDIV = 14, SDIV = 15, UREM = 17, SREM = 18, FREM = 19, LOAD = 27, STORE = 28, FP_TO_UI = 33,
        FP_TO_SI = 34, UI_TO_FP = 35, SI_TO_FP = 36, CALL = 45, FENCE = 55, COMPARE_EXCHANGE = 56,
        READ_MODIFY_WRITE = 57
    }
    Ordering { NOT_ATOMIC = 0, RELAXED = 2, ACQUIRE = 4, RELEASE = 5, ACQ_REL = 6, SEQ_CST = 7 }
    Linkage { NOT_COMPILED = 1, ON_DEMAND = 3, INTERNAL = 8, PRIVATE = 9 }
}

/// Where a function's own attributes are, as opposed to its parameters'.
const FUNCTION_INDEX: u32 = u32::MAX;

impl Type<'_> {
    /// As LLVM's assembly has it: `i128`, `double`, `<2 x float>`.
    pub fn name(self) -> String {
        // SAFETY: the text is the caller's to free.
        unsafe { take_text(llvm!(PrintTypeToString(self.0))) }
    }
}

impl<'c> Value<'c> {
    pub(super) fn new(object: Object) -> Option<Self> {
        (!object.is_null()).then(|| Self::of(object))
    }

    pub(super) fn of(object: Object) -> Self {
        Self(object, PhantomData)
    }

    pub fn name(self) -> String {
        let mut length = 0;
        // SAFETY: the name is copied at once.
        let bytes = unsafe {
            let start = llvm!(GetValueName2(self.0, &mut length));
            slice::from_raw_parts(start.cast(), length)
        };
        String::from_utf8_lossy(bytes).into()
    }

    pub fn type_of(self) -> Type<'c> {
        // SAFETY: every value has one.
        Type(unsafe { llvm!(TypeOf(self.0)) }, PhantomData)
    }

    /// One for each use.
    pub fn users(self) -> impl Iterator<Item = Self> {
        // SAFETY: walks the value's own list.
        unsafe {
            let uses = list(llvm!(GetFirstUse(self.0)), |it| llvm!(GetNextUse(it)));
            uses.map(|it| Self::of(llvm!(GetUser(it))))
        }
    }

    /// What it calls, if it is a call and not inline assembly.
    pub fn callee(self) -> Option<Self> {
        // SAFETY: only a call is asked for its callee.
        unsafe {
            let callee = llvm!(GetCalledValue(Self::new(llvm!(IsACallInst(self.0)))?.0));
            llvm!(IsAInlineAsm(callee)).is_null().then(|| Self::of(callee))
        }
    }

    pub fn is_function(self) -> bool {
        // SAFETY: takes any value.
        !unsafe { llvm!(IsAFunction(self.0)) }.is_null()
    }

    pub fn is_local_variable(self) -> bool {
        // SAFETY: takes any value.
        !unsafe { llvm!(IsAAllocaInst(self.0)) }.is_null()
    }
}

/// For functions and global variables.
impl<'c> Value<'c> {
    pub fn is_defined(self) -> bool {
        // SAFETY: it is global.
        unsafe { llvm!(IsDeclaration(self.0)) == 0 }
    }

    pub fn linkage(self) -> Linkage {
        // SAFETY: it is global.
        Linkage(unsafe { llvm!(GetLinkage(self.0)) })
    }

    pub fn set_linkage(self, linkage: Linkage) {
        // SAFETY: it is global.
        unsafe { llvm!(SetLinkage(self.0, linkage.0)) }
    }

    /// A function's signature, or what a variable holds.
    pub fn inner_type(self) -> Type<'c> {
        // SAFETY: it is global.
        Type(unsafe { llvm!(GlobalGetValueType(self.0)) }, PhantomData)
    }
}

/// For global variables.
impl Value<'_> {
    pub fn define_as_zero(self) {
        // SAFETY: it is a variable, and the value has its type.
        unsafe { llvm!(SetInitializer(self.0, llvm!(ConstNull(self.inner_type().0)))) }
    }
}

/// For functions.
impl Value<'_> {
    pub fn is_kernel(self) -> bool {
        const PTX_KERNEL: u32 = 71;
        // SAFETY: it is a function.
        unsafe { llvm!(GetFunctionCallConv(self.0)) == PTX_KERNEL }
    }

    pub fn never_returns(self) -> bool {
        // SAFETY: it is a function.
        !unsafe { llvm!(GetEnumAttributeAtIndex(self.0, FUNCTION_INDEX, attribute("noreturn"))) }
            .is_null()
    }

    pub fn instructions(self) -> Vec<Self> {
        // SAFETY: walks the function's own lists.
        unsafe {
            let blocks = list(llvm!(GetFirstBasicBlock(self.0)), |it| llvm!(GetNextBasicBlock(it)));
            let instructions =
                |block| list(llvm!(GetFirstInstruction(block)), |it| llvm!(GetNextInstruction(it)));
            blocks.flat_map(instructions).map(Self::of).collect()
        }
    }

    pub(super) fn add_attribute(self, context: Object, name: &str) {
        // SAFETY: it is a function of that context.
        unsafe {
            let attribute = llvm!(CreateEnumAttribute(context, attribute(name), 0));
            llvm!(AddAttributeAtIndex(self.0, FUNCTION_INDEX, attribute));
        }
    }
}

fn attribute(name: &str) -> u32 {
    // SAFETY: a look-up.
    unsafe { llvm!(GetEnumAttributeKindForName(name.as_ptr().cast(), name.len())) }
}

/// For instructions.
impl<'c> Value<'c> {
    pub fn opcode(self) -> Opcode {
        // SAFETY: takes any value.
        Opcode(unsafe { llvm!(GetInstructionOpcode(self.0)) })
    }

    /// Of a call, only the arguments.
    pub fn operands(self) -> Vec<Self> {
        // SAFETY: the indices are below the count.
        unsafe {
            let count = match self.opcode() {
                Opcode::CALL => llvm!(GetNumArgOperands(self.0)),
                _ => llvm!(GetNumOperands(self.0)) as u32,
            };
            (0..count).map(|index| Self::of(llvm!(GetOperand(self.0, index)))).collect()
        }
    }

    /// The signature that a call expects.
    pub fn called_type(self) -> Type<'c> {
        assert!(self.opcode() == Opcode::CALL);
        // SAFETY: it is a call.
        Type(unsafe { llvm!(GetCalledFunctionType(self.0)) }, PhantomData)
    }

    /// Whether it is a `compiler_fence`.
    pub fn is_fence_for_one_thread(self) -> bool {
        // SAFETY: only a fence is asked.
        self.opcode() == Opcode::FENCE && unsafe { llvm!(IsAtomicSingleThread(self.0)) } != 0
    }

    /// Nothing may use its result.
    pub fn delete(self) {
        assert!(self.users().next().is_none());
        // SAFETY: nothing refers to it.
        unsafe { llvm!(InstructionEraseFromParent(self.0)) }
    }

    fn has_ordering(self) -> bool {
        [Opcode::LOAD, Opcode::STORE, Opcode::READ_MODIFY_WRITE].contains(&self.opcode())
    }

    /// That of a load, a store or a read-modify-write.
    pub fn ordering(self) -> Option<Ordering> {
        // SAFETY: it has one.
        self.has_ordering().then(|| Ordering(unsafe { llvm!(GetOrdering(self.0)) }))
    }

    pub fn set_ordering(self, ordering: Ordering) {
        assert!(self.has_ordering());
        // SAFETY: it has one.
        unsafe { llvm!(SetOrdering(self.0, ordering.0)) }
    }
}
