//! LLVM's C functions, looked up in the library that the compiler itself runs on.
//!
//! Only that LLVM is sure to read the compiler's bitcode, and every toolchain for Linux has it.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::sync::LazyLock;

use libloading::Library;

use crate::{Error, tools};

/// Any of LLVM's objects.
pub type Object = *mut c_void;
type Text = *const c_char;
type Bool = c_int;
type Code = c_uint;

static LOADED: LazyLock<Result<Api, String>> = LazyLock::new(|| {
    let path = tools::llvm_library().map_err(|error| error.to_string())?;
    // SAFETY: LLVM is safe to load, and is never unloaded.
    let library = unsafe { Library::new(path) };
    library.and_then(|it| Api::of(Box::leak(Box::new(it)))).map_err(|error| error.to_string())
});

pub fn api() -> Result<&'static Api, Error> {
    LOADED.as_ref().map_err(|reason| Error::MissingLlvm { reason: reason.clone() })
}

/// Calls one of the functions, once [`api`] has succeeded.
macro_rules! llvm {
    ($function:ident($($argument:expr),*)) => {
        ($crate::llvm::api::api().expect("LLVM is loaded before its first use").$function)($($argument),*)
    };
}
pub(super) use llvm;

macro_rules! functions {
    ($($name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        #[expect(non_snake_case, reason = "LLVM's names")]
        pub struct Api {
            $(pub $name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
        }

        impl Api {
            fn of(library: &'static Library) -> Result<Self, libloading::Error> {
                // SAFETY: the signatures are those of the headers in `llvm-c`.
                unsafe {
                    Ok(Self { $($name: *library.get(concat!("LLVM", stringify!($name)).as_bytes())?,)* })
                }
            }
        }
    };
}

functions! {
    InitializeNVPTXTargetInfo();
    InitializeNVPTXTarget();
    InitializeNVPTXTargetMC();
    InitializeNVPTXAsmPrinter();
    ParseCommandLineOptions(c_int, *const Text, Text);
    InstallFatalErrorHandler(extern "C" fn(Text));

    ContextCreate() -> Object;
    ContextDispose(Object);
    ContextSetDiagnosticHandler(Object, extern "C" fn(Object, Object), Object);
    GetDiagInfoSeverity(Object) -> Code;
    GetDiagInfoDescription(Object) -> *mut c_char;
    DisposeMessage(*mut c_char);
    GetErrorMessage(Object) -> *mut c_char;

    CreateMemoryBufferWithMemoryRange(Text, usize, Text, Bool) -> Object;
    GetBufferStart(Object) -> Text;
    GetBufferSize(Object) -> usize;
    DisposeMemoryBuffer(Object);
    ParseBitcodeInContext2(Object, Object, *mut Object) -> Bool;
    LinkModules2(Object, Object) -> Bool;

    GetTargetFromTriple(Text, *mut Object, *mut *mut c_char) -> Bool;
    CreateTargetMachine(Object, Text, Text, Text, Code, Code, Code) -> Object;
    TargetMachineEmitToMemoryBuffer(Object, Object, Code, *mut *mut c_char, *mut Object) -> Bool;
    DisposeTargetMachine(Object);
    CreatePassBuilderOptions() -> Object;
    DisposePassBuilderOptions(Object);
    RunPasses(Object, Text, Object, Object) -> Object;
    RunPassesOnFunction(Object, Text, Object, Object) -> Object;

    GetModuleContext(Object) -> Object;
    GetFirstFunction(Object) -> Object;
    GetNextFunction(Object) -> Object;
    GetFirstGlobal(Object) -> Object;
    GetNextGlobal(Object) -> Object;
    GetNamedFunction(Object, Text) -> Object;
    GetNamedGlobal(Object, Text) -> Object;
    AddFunction(Object, Text, Object) -> Object;

    FunctionType(Object, *const Object, c_uint, Bool) -> Object;
    Int1TypeInContext(Object) -> Object;
    PrintTypeToString(Object) -> *mut c_char;
    TypeOf(Object) -> Object;
    GlobalGetValueType(Object) -> Object;
    ConstNull(Object) -> Object;

    GetValueName2(Object, *mut usize) -> Text;
    GetFirstUse(Object) -> Object;
    GetNextUse(Object) -> Object;
    GetUser(Object) -> Object;
    ReplaceAllUsesWith(Object, Object);
    IsAFunction(Object) -> Object;
    IsACallInst(Object) -> Object;
    IsAInlineAsm(Object) -> Object;
    IsAAllocaInst(Object) -> Object;

    IsDeclaration(Object) -> Bool;
    GetLinkage(Object) -> Code;
    SetLinkage(Object, Code);
    SetInitializer(Object, Object);
    GetFunctionCallConv(Object) -> Code;
    GetParam(Object, c_uint) -> Object;
    GetEnumAttributeKindForName(Text, usize) -> c_uint;
    CreateEnumAttribute(Object, c_uint, u64) -> Object;
    AddAttributeAtIndex(Object, c_uint, Object);
    GetEnumAttributeAtIndex(Object, c_uint, c_uint) -> Object;

    GetFirstBasicBlock(Object) -> Object;
    GetNextBasicBlock(Object) -> Object;
    AppendBasicBlockInContext(Object, Object, Text) -> Object;
    GetFirstInstruction(Object) -> Object;
    GetNextInstruction(Object) -> Object;
    GetInstructionOpcode(Object) -> Code;
    GetNumOperands(Object) -> c_int;
    GetNumArgOperands(Object) -> c_uint;
    GetOperand(Object, c_uint) -> Object;
    SetOperand(Object, c_uint, Object);
    GetCalledValue(Object) -> Object;
    GetCalledFunctionType(Object) -> Object;
    GetOrdering(Object) -> Code;
    IsAtomicSingleThread(Object) -> Bool;
    SetOrdering(Object, Code);
    InstructionClone(Object) -> Object;
    InstructionEraseFromParent(Object);

    CreateBuilderInContext(Object) -> Object;
    DisposeBuilder(Object);
    PositionBuilderAtEnd(Object, Object);
    PositionBuilderBefore(Object, Object);
    InsertIntoBuilder(Object, Object);
    BuildCall2(Object, Object, Object, *const Object, c_uint, Text) -> Object;
    BuildFence(Object, Code, Bool, Text) -> Object;
    BuildCondBr(Object, Object, Object, Object) -> Object;
    BuildRet(Object, Object) -> Object;
    BuildRetVoid(Object) -> Object;
}
