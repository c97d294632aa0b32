use warpheap::Handle;
use warpheap::policy::{Alignment, Creation};

/// A kernel's arguments, as a `#[repr(C)]` struct, together with its body.
///
/// [`kernel!`](crate::kernel) implements this. Do so by hand for a kernel that calls the heap
/// itself, and list it in [`entry_points!`](crate::entry_points).
pub trait Kernel: Copy {
    /// The type's name, by which its entry points are found.
    const NAME: &'static str;

    /// The work of one thread. A grid is rounded up to whole blocks, so a thread may be surplus.
    ///
    /// `thread` counts along `x` alone. Where blocks have one dimension, as those of `Grid::of`
    /// have, it equals `warpheap::device::thread_index()`.
    ///
    /// # Safety
    ///
    /// The heap and every pointer in `self` can be reached from here, and are as the kernel's
    /// fields describe them.
    unsafe fn run<C: Creation, A: Alignment>(self, handle: Handle<'_, C, A>, thread: u32);
}

/// Defines kernels that allocate through the global allocator, each written as a function.
///
/// Calling the function on the host runs nothing. It gives a [`Kernel`] with those arguments, for
/// `Machine::run`. An argument is a [`Slice`](crate::Slice), a [`PerThread`](crate::PerThread), a
/// `RowWriter`, a number, a raw pointer, or a `#[repr(C)]` type that is `Copy`.
///
/// The calling crate needs `#![cfg_attr(target_arch = "nvptx64", feature(abi_ptx))]`.
#[macro_export]
macro_rules! kernel {
    ($(
        $(#[$attribute:meta])*
        $visibility:vis fn $name:ident($($argument:ident: $type:ty),* $(,)?) $body:block
    )+) => {$(
        $(#[$attribute])*
        #[must_use = "a kernel does nothing until a machine runs it"]
        $visibility fn $name($($argument: $type),*) -> impl $crate::Kernel {
            // Generic, since a field's type cannot leave out a lifetime as an argument's can. The
            // byte is there because a launch cannot pass an empty struct.
            #[allow(non_camel_case_types)]
            #[derive(Clone, Copy)]
            #[repr(C)]
            struct __Arguments<$($argument),*>($($argument,)* u8);

            #[inline(always)]
            fn __body(__Arguments($($argument,)* _): __Arguments<$($type),*>) $body

            #[cfg(target_arch = "nvptx64")]
            #[unsafe(export_name = stringify!($name))]
            #[allow(improper_ctypes_definitions)]
            extern "ptx-kernel" fn __entry(_handle: u64, arguments: $crate::Passed<__Arguments<$($type),*>>) {
                __body(arguments.get())
            }

            #[derive(Clone, Copy)]
            #[repr(C)]
            struct __Call<Arguments, Body>(Arguments, Body);

            impl<Arguments: Copy, Body: Copy + Fn(Arguments)> $crate::Kernel for __Call<Arguments, Body> {
                const NAME: &'static str = stringify!($name);

                unsafe fn run<C: $crate::warpheap::policy::Creation, A: $crate::warpheap::policy::Alignment>(
                    self,
                    _: $crate::warpheap::Handle<'_, C, A>,
                    _: u32,
                ) {
                    (self.1)(self.0)
                }
            }

            __Call(__Arguments($($argument,)* 0), __body)
        }
    )+};
}

/// Compiles [`Kernel`]s for one pair of policies, as GPU entry points named `<variant>_<kernel>`.
///
/// Write `entry_points!("checked", Checked<Scatter>, Align<16>: Insert, Remove);`, and launch
/// them on `Gpu::load(ptx)?.variant("checked")`.
///
/// The calling crate needs `#![cfg_attr(target_arch = "nvptx64", feature(abi_ptx))]`.
#[macro_export]
macro_rules! entry_points {
    ($variant:literal, $creation:ty, $alignment:ty: $($kernel:ident),+ $(,)?) => {$(
        const _: () = {
            let _: Option<($kernel, $crate::warpheap::Handle<'_, $creation, $alignment>)> = None;

            #[cfg(target_arch = "nvptx64")]
            #[unsafe(export_name = concat!($variant, "_", stringify!($kernel)))]
            unsafe extern "ptx-kernel" fn entry(
                handle: $crate::warpheap::Handle<'_, $creation, $alignment>,
                kernel: $crate::Passed<$kernel>,
            ) {
                // SAFETY: the launcher's promise.
                unsafe { $crate::Kernel::run(kernel.get(), handle, $crate::thread_along_x()) }
            }
        };
    )+};
}

/// A kernel's arguments as its entry point takes them. rustc panics at any that are aligned to over 16.
#[cfg(target_arch = "nvptx64")]
#[doc(hidden)]
#[repr(C, packed(16))]
pub struct Passed<T>(T);

#[cfg(target_arch = "nvptx64")]
impl<T> Passed<T> {
    #[inline(always)]
    pub fn get(self) -> T {
        self.0
    }
}

#[cfg(target_arch = "nvptx64")]
#[doc(hidden)]
#[inline(always)]
pub fn thread_along_x() -> u32 {
    use core::arch::nvptx::{_block_dim_x, _block_idx_x, _thread_idx_x};
    // SAFETY: reads registers.
    unsafe { _block_idx_x() * _block_dim_x() + _thread_idx_x() }
}
