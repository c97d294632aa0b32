mod buffer;
mod loaded;

use std::ffi::CStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytemuck::{Pod, Zeroable};
use cust::context::{Context, CurrentContext, ResourceLimit};
use cust::device::Device;
use cust::error::CudaError;
use cust::function::{Function, FunctionAttribute};
use cust::memory::{CopyDestination, DeviceCopy};
use cust::module::Module;
use cust::stream::{Stream, StreamFlags};
use warpheap::policy::{Alignment, Creation};
use warpheap::reserve::CompatibleWith;
use warpheap::{Allocator, Handle};

pub use self::buffer::GpuBuffer;
use self::loaded::{Loaded, failed};
use crate::machine::sealed;
use crate::{Error, Grid, Kernel, Machine};

/// `warpheap-build` defines these in every module.
const STACK_BYTES: &CStr = c"WARPHEAP_STACK_BYTES";
const HAS_GLOBAL: &CStr = c"WARPHEAP_HAS_GLOBAL";

/// A module of kernels and a stream to launch them on, in a device's primary context.
///
/// Use it on the thread that made it, and [`fork`](Self::fork) it for another. Its calls make that
/// context the thread's current one.
#[derive(Debug)]
pub struct Gpu {
    prefix: String,
    stream: Stream,
    // Last, so that the context outlives the stream.
    loaded: Arc<Loaded>,
}

impl Gpu {
    /// Loads a module on the first GPU: PTX, a fat binary or a cubin. It raises the context's stack
    /// limit to what `warpheap-build` has worked out.
    pub fn load(module: impl AsRef<[u8]>) -> Result<Self, Error> {
        Self::load_on_device(0, module)
    }

    /// Loads a module on the GPU of that ordinal, whose context becomes this thread's.
    pub fn load_on_device(ordinal: u32, module: impl AsRef<[u8]>) -> Result<Self, Error> {
        let device = cust::init(cust::CudaFlags::empty())
            .and_then(|()| Device::get_device(ordinal))
            .map_err(failed(format!("GPU {ordinal} could not be opened")))?;
        let context = Context::new(device).map_err(failed("the GPU could not be opened"))?;
        // The driver tells the three forms apart, and cust adds the zero byte that ends PTX.
        let module =
            Module::from_fatbin(module, &[]).map_err(failed("the driver rejected the kernels"))?;
        widen_stack(fact(&module, STACK_BYTES)?.unwrap_or(0))?;
        // Another compiler's module may have one too.
        let has_global = fact(&module, HAS_GLOBAL)? != Some(0)
            && module.get_global::<u64>(c"WARPHEAP_GLOBAL").is_ok();
        Self::with_new_stream(
            String::new(),
            Arc::new(Loaded {
                module,
                ordinal,
                device,
                has_global,
                bound: AtomicU64::new(0),
                context,
            }),
        )
    }

    /// Of the kernels in [`entry_points!`](crate::entry_points), launches from now on those of `name`.
    #[must_use]
    pub fn variant(mut self, name: &str) -> Self {
        self.prefix = format!("{name}_");
        self
    }

    /// Another stream for the same module and variant, for use on the calling thread.
    pub fn fork(&self) -> Result<Self, Error> {
        Self::with_new_stream(self.prefix.clone(), Arc::clone(&self.loaded))
    }

    fn with_new_stream(prefix: String, loaded: Arc<Loaded>) -> Result<Self, Error> {
        // Not a non-blocking one, so that buffers' copies and fills stay in order with kernels.
        let stream = loaded.enter().and_then(|()| Stream::new(StreamFlags::DEFAULT, None));
        Ok(Self { prefix, stream: stream.map_err(failed("no stream could be made"))?, loaded })
    }

    /// Binds the module to a heap, for [`launch`](Machine::launch). [`run`](Machine::run) does so itself.
    ///
    /// # Safety
    ///
    /// As for [`Allocator::bind_global`].
    pub unsafe fn bind_global<C: Creation, A: Alignment>(
        &self,
        allocator: &Allocator<C, impl CompatibleWith<C>, A>,
    ) -> Result<(), warpheap::Error> {
        let Loaded { module, bound, .. } = &*self.loaded;
        bound.store(0, Ordering::Release);
        // SAFETY: the caller's promise.
        unsafe {
            allocator.bind_global(|name, value| {
                self.loaded.enter()?;
                module.get_global(name)?.copy_from(&value)
            })
        }?;
        bound.store(allocator.handle().to_bits(), Ordering::Release);
        Ok(())
    }

    /// The stream that kernels are launched on.
    pub fn stream(&self) -> &Stream {
        &self.stream
    }

    /// How many registers each thread of a kernel takes.
    pub fn registers<K: Kernel>(&self) -> Result<u32, Error> {
        self.attribute::<K>(FunctionAttribute::NumRegisters)
    }

    /// [`Machine::launch`] for a handle that has been turned into an integer.
    ///
    /// # Safety
    ///
    /// As for that.
    #[doc(hidden)]
    pub unsafe fn launch_with_bits<K: Kernel>(
        &self,
        handle: u64,
        grid: Grid,
        kernel: K,
    ) -> Result<(), Error> {
        grid.checked_block_threads().ok_or(Error::BadGrid(grid))?;
        let (function, stream) = (self.function::<K>()?, &self.stream);
        let (blocks, block) = (grid.blocks, <(u32, u32, u32)>::from(grid.block));
        // SAFETY: every entry point takes these two arguments; the rest is the caller's promise.
        match unsafe {
            cust::launch!(function<<<blocks, block, 0, stream>>>(handle, Arguments(kernel)))
        } {
            Ok(()) => Ok(()),
            Err(CudaError::LaunchOutOfResources) => Err(Error::BlockTooLarge {
                kernel: K::NAME,
                registers: self.registers::<K>()?,
                most_threads: self.attribute::<K>(FunctionAttribute::MaxThreadsPerBlock)?,
            }),
            Err(other) => Err(failed(format!("{} could not be launched", K::NAME))(other)),
        }
    }

    fn function<K: Kernel>(&self) -> Result<Function<'_>, Error> {
        let name = [&self.prefix, K::NAME].concat();
        let module = &self.loaded.module;
        // Those of `kernel!` belong to no variant.
        module
            .get_function(&name)
            .or_else(|error| module.get_function(K::NAME).or(Err(error)))
            .map_err(|reason| match reason {
                CudaError::NotFound => Error::NoKernel { name },
                other => failed(format!("{name} could not be loaded"))(other),
            })
    }

    fn attribute<K: Kernel>(&self, which: FunctionAttribute) -> Result<u32, Error> {
        let value = self.function::<K>()?.get_attribute(which);
        value.map(i32::unsigned_abs).map_err(failed("a kernel could not be queried"))
    }
}

fn fact(module: &Module, name: &CStr) -> Result<Option<usize>, Error> {
    let (Ok(variable), mut value) = (module.get_global(name), 0) else { return Ok(None) };
    variable.copy_to(&mut value).map_err(failed("the module could not be read"))?;
    Ok(Some(value))
}

fn widen_stack(bytes: usize) -> Result<(), Error> {
    let limit = CurrentContext::get_resource_limit(ResourceLimit::StackSize);
    if limit.map_err(failed("the stack limit could not be read"))? >= bytes {
        return Ok(());
    }
    CurrentContext::set_resource_limit(ResourceLimit::StackSize, bytes).map_err(|reason| {
        match reason {
            CudaError::OutOfMemory | CudaError::InvalidValue => Error::NoRoomForStack { bytes },
            other => failed("the kernels' stack could not be made")(other),
        }
    })
}

#[derive(Clone, Copy)]
#[repr(transparent)]
struct Arguments<K>(K);

// SAFETY: whoever launches a kernel promises that its pointers are the device's.
unsafe impl<K: Kernel> DeviceCopy for Arguments<K> {}

impl sealed::Machine for Gpu {}

impl Machine for Gpu {
    type Buffer<T: Zeroable> = GpuBuffer<T>;

    fn describe(&self) -> Result<String, Error> {
        self.loaded.device.name().map_err(failed("the GPU could not be queried"))
    }

    fn zeroed<T: Zeroable>(&self, length: usize) -> Result<GpuBuffer<T>, Error> {
        // SAFETY: it is cleared before anybody has it.
        let mut buffer = unsafe { GpuBuffer::uninitialized(&self.loaded, length) }?;
        buffer.clear().map(|()| buffer)
    }

    fn upload<T: Pod>(&self, values: &[T]) -> Result<GpuBuffer<T>, Error> {
        GpuBuffer::of(&self.loaded, values)
    }

    unsafe fn run<C: Creation, A: Alignment>(
        &self,
        allocator: &Allocator<C, impl CompatibleWith<C>, A>,
        grid: Grid,
        kernel: impl Kernel,
    ) -> Result<(), Error> {
        let is_bound = self.loaded.bound.load(Ordering::Acquire) == allocator.handle().to_bits();
        // SAFETY: the caller's promise.
        unsafe {
            // A module with neither a global allocator nor the panic handler has nothing to bind.
            if !is_bound && self.loaded.has_global {
                self.bind_global(allocator)?;
            }
            self.launch(allocator.handle(), grid, kernel)?;
        }
        // The heap may wait for other streams only, but it knows more about a failure.
        let waited = self.wait();
        allocator.synchronize()?;
        waited
    }

    unsafe fn launch<K: Kernel, C: Creation, A: Alignment>(
        &self,
        handle: Handle<'_, C, A>,
        grid: Grid,
        kernel: K,
    ) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        unsafe { self.launch_with_bits(handle.to_bits(), grid, kernel) }
    }

    fn wait(&self) -> Result<(), Error> {
        self.stream.synchronize().map_err(failed("a kernel failed"))
    }
}
