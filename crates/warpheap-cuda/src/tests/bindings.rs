//! This crate's part of `cuda.h` against cudarc's, which is generated from it.

use std::mem::offset_of;

use cudarc::driver::sys::{self, CUresult::*};

use crate::driver::functions::{LIBRARY, installed};
use crate::driver::types::*;

#[test]
fn the_constants_have_the_values_of_the_header() {
    use sys::CUpointer_attribute::*;
    let pairs = [
        (INVALID_VALUE, CUDA_ERROR_INVALID_VALUE as u32),
        (DEINITIALIZED, CUDA_ERROR_DEINITIALIZED as u32),
        (INVALID_CONTEXT, CUDA_ERROR_INVALID_CONTEXT as u32),
        (CONTEXT_IS_DESTROYED, CUDA_ERROR_CONTEXT_IS_DESTROYED as u32),
        (CAPTURE_MODE_RELAXED, sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED as u32),
        (CAPTURE_STATUS_NONE, sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE as u32),
        (LIMIT_STACK_SIZE, sys::CUlimit::CU_LIMIT_STACK_SIZE as u32),
        (LIMIT_MALLOC_HEAP_SIZE, sys::CUlimit::CU_LIMIT_MALLOC_HEAP_SIZE as u32),
        (REGISTER_PORTABLE, sys::CU_MEMHOSTREGISTER_PORTABLE),
        (REGISTER_DEVICE_MAP, sys::CU_MEMHOSTREGISTER_DEVICEMAP),
        (POINTER_CONTEXT, CU_POINTER_ATTRIBUTE_CONTEXT as u32),
        (POINTER_DEVICE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL as u32),
        (POINTER_RANGE_START, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR as u32),
        (
            GRANULARITY_RECOMMENDED,
            sys::CUmemAllocationGranularity_flags::CU_MEM_ALLOC_GRANULARITY_RECOMMENDED as u32,
        ),
        (ALLOCATION_PINNED, sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED as u32),
        (LOCATION_DEVICE, sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE as u32),
        (ACCESS_READ_WRITE, sys::CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE as u32),
    ];
    assert_eq!(pairs.map(|(ours, _)| ours), pairs.map(|(_, theirs)| theirs));
}

#[test]
fn the_structs_have_the_layouts_of_the_header() {
    macro_rules! assert_alike {
        ($ours:ty, $theirs:ty, $($our_field:ident = $their_field:ident),*) => {
            assert_eq!(
                [size_of::<$ours>(), align_of::<$ours>(), $(offset_of!($ours, $our_field)),*],
                [size_of::<$theirs>(), align_of::<$theirs>(), $(offset_of!($theirs, $their_field)),*],
            );
        };
    }
    assert_alike!(Location, sys::CUmemLocation, kind = type_, device = id);
    assert_alike!(MemoryProperties, sys::CUmemAllocationProp, kind = type_, location = location);
    assert_alike!(PoolProperties, sys::CUmemPoolProps, location = location, max_bytes = maxSize);
    assert_alike!(Access, sys::CUmemAccessDesc, location = location, flags = flags);
}

/// Continuous integration has the toolkit's stub of the driver. Elsewhere there may be none.
#[test]
fn a_driver_that_is_installed_has_every_function() {
    // SAFETY: the driver is safe to load.
    let is_installed = unsafe { libloading::Library::new(LIBRARY) }.map(std::mem::forget).is_ok();
    let loaded = installed();
    assert_eq!(loaded.is_ok(), is_installed, "{:?}", loaded.err());
}
