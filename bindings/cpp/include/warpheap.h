// warpheap for CUDA C++: malloc and free in kernels. There is nothing to link.
//
//   warpheap/calls.h                   has the calls for kernels, and warpheap_init
//   warpheap/queries.h, warpheap/host.h  have what the host can ask of a heap
//
// Define WARPHEAP_CHECKED, for the whole program, to have misuse of the heap found.

#pragma once

#include "warpheap/calls.h"

#ifndef __CUDACC_RTC__
#include "warpheap/host.h"
#endif
