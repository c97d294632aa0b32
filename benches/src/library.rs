//! An allocator in CUDA C++, as a shared library that was built from `cuda/library.cu`.

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::{self, Path};
use std::ptr::{self, NonNull};

use anyhow::{Context, Result, bail, ensure};
use cust::stream::Stream;
use warpheap_launch::{Grid, Kernel};

/// What the library exports. An `int` is a `cudaError_t`.
#[repr(C)]
struct Exports {
    name: *const c_char,
    describe: extern "C" fn(c_int) -> *const c_char,
    find: unsafe extern "C" fn(name: *const c_char, argument_bytes: usize) -> *const c_void,
    create: unsafe extern "C" fn(bytes: usize, heap: *mut u64) -> c_int,
    end_round: unsafe extern "C" fn(heap: u64) -> c_int,
    destroy: unsafe extern "C" fn(heap: u64),
    registers: unsafe extern "C" fn(kernel: NonNull<c_void>, count: *mut u32) -> c_int,
    launch: unsafe extern "C" fn(
        kernel: NonNull<c_void>,
        heap: u64,
        arguments: *const c_void,
        blocks: u32,
        width: u32,
        stream: *mut c_void,
    ) -> c_int,
}

/// It is never unloaded.
pub struct Library {
    pub name: &'static str,
    exports: &'static Exports,
    kernels: HashMap<&'static str, NonNull<c_void>>,
}

impl Library {
    /// It needs no GPU.
    pub fn open(path: &Path) -> Result<Self> {
        // SAFETY: the user vouches for the file's code, and this name is only ever an `Exports`.
        let exports = unsafe {
            let file = Box::leak(Box::new(libloading::Library::new(path::absolute(path)?)?));
            let exports = file.get::<*const Exports>(b"warpheap_bench_exports");
            &**exports.context("it was not built from benches/cuda/library.cu")?
        };
        macro_rules! sizes {
            ($($name:ident = $kernel:ty),*) => { [$((stringify!($name), size_of::<$kernel>())),*] };
        }
        let kernels = warpheap_bench_kernels::with_heap_kernels!(sizes!).map(|(name, bytes)| {
            // SAFETY: it only reads the name.
            let kernel = unsafe { (exports.find)(CString::new(name)?.as_ptr(), bytes) };
            let lack = || format!("it has no kernel {name} that takes {bytes} B; build it again");
            Ok((name, NonNull::new(kernel.cast_mut()).with_context(lack)?))
        });
        // SAFETY: the name is a string literal.
        let name = unsafe { CStr::from_ptr(exports.name) }.to_str()?;
        Ok(Self { name, exports, kernels: kernels.into_iter().collect::<Result<_>>()? })
    }

    /// Kernels that never call the heap are not the library's.
    pub fn has<K: Kernel>(&self) -> bool {
        self.kernels.contains_key(K::NAME)
    }

    pub fn registers<K: Kernel>(&self) -> Result<u32> {
        let mut count = 0;
        // SAFETY: the kernel is this library's.
        self.check(unsafe { (self.exports.registers)(self.kernels[K::NAME], &raw mut count) })?;
        Ok(count)
    }

    /// # Safety
    ///
    /// `heap` is the address of a live [`Heap`] of this library, and [`Kernel::run`]'s contract holds.
    pub unsafe fn launch<K: Kernel>(
        &self,
        heap: u64,
        grid: Grid,
        stream: &Stream,
        arguments: K,
    ) -> Result<()> {
        let (kernel, arguments) = (self.kernels[K::NAME], ptr::from_ref(&arguments).cast());
        let (Grid { blocks, block, .. }, stream) = (grid, stream.as_inner().cast());
        // SAFETY: the caller's promise, and the kernel's arguments have this size.
        self.check(unsafe {
            (self.exports.launch)(kernel, heap, arguments, blocks, block[0], stream)
        })
    }

    fn check(&self, code: c_int) -> Result<()> {
        if code != 0 {
            // SAFETY: the runtime has a static name for any code.
            bail!(unsafe { CStr::from_ptr((self.exports.describe)(code)) }.to_string_lossy());
        }
        Ok(())
    }
}

/// An object of the adapter's.
pub struct Heap {
    library: &'static Library,
    pub address: u64,
}

impl Heap {
    pub fn new(library: &'static Library, bytes: usize) -> Result<Self> {
        let mut heap = Self { library, address: 0 };
        // SAFETY: it writes one word.
        library.check(unsafe { (library.exports.create)(bytes, &raw mut heap.address) })?;
        ensure!(heap.address != 0, "the adapter threw an exception");
        Ok(heap)
    }

    pub fn end_round(&mut self) -> Result<()> {
        // SAFETY: the heap is live.
        self.library.check(unsafe { (self.library.exports.end_round)(self.address) })
    }
}

impl Drop for Heap {
    fn drop(&mut self) {
        // SAFETY: the heap is null, or is not used again.
        unsafe { (self.library.exports.destroy)(self.address) };
    }
}
