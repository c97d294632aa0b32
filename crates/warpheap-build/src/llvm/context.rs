//! Runs LLVM so that its errors come back as values. By itself it would end the process.

use std::cell::OnceCell;
use std::ffi::{CStr, c_char};
use std::sync::{Once, mpsc};
use std::{panic, ptr, thread};

use super::{Object, api, llvm, take_text};
use crate::Error;

const OPTIONS: [&CStr; 4] = [
    c"warpheap-build",
    // The pass `slsr` takes `sext(!p)` for `sext(p) - 1`, and so miscompiles `sort` among others. It has
    // no switch, but it rewrites nothing until this many chances have passed.
    c"-debug-counter=slsr-counter=2000000000",
    // As rustc has it.
    c"-trap-unreachable",
    c"-no-trap-after-noreturn",
];

/// LLVM recurses over long expressions.
const STACK_BYTES: usize = 64 << 20;

thread_local! {
    static ON_FAILURE: OnceCell<Box<dyn Fn(String)>> = const { OnceCell::new() };
}

/// Owns modules, and all that is in them.
pub struct Context(pub(super) Object);

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: no handle outlives its borrow of this.
        unsafe { llvm!(ContextDispose(self.0)) }
    }
}

/// Runs `work` on a thread of its own. The inner error is LLVM's reason for giving up.
pub fn isolated<T: Send + 'static>(
    work: impl FnOnce(&Context) -> T + Send + 'static,
) -> Result<Result<T, String>, Error> {
    api::api()?;
    set_up();
    let (sender, receiver) = mpsc::channel();
    let worker = thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
        let on_failure = sender.clone();
        ON_FAILURE.with(|it| _ = it.set(Box::new(move |reason| _ = on_failure.send(Err(reason)))));
        // SAFETY: the handler takes no data.
        let context = unsafe {
            let context = Context(llvm!(ContextCreate()));
            llvm!(ContextSetDiagnosticHandler(context.0, on_diagnostic, ptr::null_mut()));
            context
        };
        _ = sender.send(Ok(work(&context)));
    });
    let worker = worker.map_err(Error::at("a thread for LLVM"))?;
    Ok(receiver.recv().unwrap_or_else(|_| panic::resume_unwind(worker.join().unwrap_err())))
}

fn set_up() {
    static DONE: Once = Once::new();
    // SAFETY: these come once, before any other call.
    DONE.call_once(|| unsafe {
        llvm!(InitializeNVPTXTargetInfo());
        llvm!(InitializeNVPTXTarget());
        llvm!(InitializeNVPTXTargetMC());
        llvm!(InitializeNVPTXAsmPrinter());
        llvm!(InstallFatalErrorHandler(on_fatal_error));
        let options = OPTIONS.map(CStr::as_ptr);
        llvm!(ParseCommandLineOptions(options.len() as _, options.as_ptr(), ptr::null()));
    });
}

/// Ends the work. LLVM can neither go on nor be unwound, so its thread sleeps for good.
pub(super) fn fail(reason: String) -> ! {
    ON_FAILURE.with(|it| it.get().map(|tell| tell(reason)));
    loop {
        thread::park();
    }
}

extern "C" fn on_fatal_error(reason: *const c_char) {
    // SAFETY: LLVM passes a string.
    fail(unsafe { CStr::from_ptr(reason) }.to_string_lossy().into_owned())
}

extern "C" fn on_diagnostic(diagnostic: Object, _: Object) {
    const ERROR: u32 = 0;
    // SAFETY: LLVM passes a diagnostic.
    unsafe {
        if llvm!(GetDiagInfoSeverity(diagnostic)) == ERROR {
            fail(take_text(llvm!(GetDiagInfoDescription(diagnostic))))
        }
    }
}
