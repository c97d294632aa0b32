// warpheap for CUDA C++: malloc and free in kernels. There is nothing to link.
//
//   warpheap/calls.h                        has the calls for kernels, and warpheap_init
//   warpheap/growing.h                      makes, trims and destroys heaps that grow
//   warpheap/queries.h, warpheap/host.h     have what the host can ask of a heap
//   warpheap/rows.h, warpheap/row_writer.h  bring back results of any length
//
// Define WARPHEAP_CHECKED, for the whole program, to have misuse of the heap found.

#pragma once

#include "warpheap/calls.h"
#include "warpheap/row_writer.h"

#ifndef __CUDACC_RTC__
#include "warpheap/host.h"
#endif

#if defined(__linux__) && !defined(__CUDACC_RTC__)
#include "warpheap/growing.h"
#endif

#if defined(__CUDACC__) && !defined(__CUDACC_RTC__)
#include "warpheap/rows.h"
#endif
