//! The part of `cuda.h` that is used here. Enums are plain integers, since drivers add to them.

/// A `CUcontext`, `CUstream` or `CUmemoryPool`, which nothing here follows.
pub type Handle = usize;
pub type DevicePointer = u64;

pub const INVALID_VALUE: u32 = 1;
pub const DEINITIALIZED: u32 = 4;
pub const INVALID_CONTEXT: u32 = 201;
pub const CONTEXT_IS_DESTROYED: u32 = 709;

/// The errors after which a context runs nothing, for good: a kernel's faults, and the hardware's.
pub const FATAL: [u32; 15] =
    [214, 220, 226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911];

pub const LEGACY_STREAM: Handle = 0;
/// The last of the handles that name a default stream of the current context.
pub const PER_THREAD_STREAM: Handle = 2;
pub const CAPTURE_MODE_RELAXED: u32 = 2;
pub const CAPTURE_STATUS_NONE: u32 = 0;
pub const LIMIT_STACK_SIZE: u32 = 0;
pub const LIMIT_MALLOC_HEAP_SIZE: u32 = 2;
pub const REGISTER_PORTABLE: u32 = 1;
pub const REGISTER_DEVICE_MAP: u32 = 2;
pub const POINTER_CONTEXT: u32 = 1;
pub const POINTER_DEVICE: u32 = 9;
pub const POINTER_RANGE_START: u32 = 11;
pub const GRANULARITY_RECOMMENDED: u32 = 1;
pub const ALLOCATION_PINNED: u32 = 1;
pub const LOCATION_DEVICE: u32 = 1;
pub const ACCESS_READ_WRITE: u32 = 3;

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Location {
    pub kind: u32,
    pub device: i32,
}

/// `CUmemAllocationProp`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct MemoryProperties {
    pub kind: u32,
    pub handle_types: u32,
    pub location: Location,
    pub windows_attributes: usize,
    pub flags: [u8; 8],
}

/// `CUmemPoolProps`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct PoolProperties {
    pub kind: u32,
    pub handle_types: u32,
    pub location: Location,
    pub windows_attributes: usize,
    pub max_bytes: usize,
    pub reserved: [u64; 7],
}

/// `CUmemAccessDesc`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Access {
    pub location: Location,
    pub flags: u32,
}
