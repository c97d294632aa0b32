// Sends every malloc, free, new and delete in kernels to warpheap. Host code keeps its own.
//
//   nvcc -include warpheap/replace.h program.cu
//
// Give it to every source file of the program. Each context gets a heap before its first
// launch, which grows unless the program sets cudaLimitMallocHeapSize. A host that is not built
// with it writes a heap's address to the start of the module's variable `warpheap_replacement`
// instead.
//
// Define WARPHEAP_KEEP_OPERATORS if the program has a global operator new or delete of its own.

#ifndef WARPHEAP_REPLACE_H
#define WARPHEAP_REPLACE_H

// A file in C has no kernels, and a launch from it is like one from a file without the header.
#if defined(__cplusplus) && __cplusplus >= 201103L

#if defined(__CUDA__) && !defined(__NVCC__)
#error "clang lets nothing replace malloc in its kernels: compile with nvcc, or call <warpheap.h>"
#endif

#if !defined(__CUDACC_RTC__) && !defined(__CUDA_ARCH__)
#include "replace/interception.h"
#endif

#ifdef __CUDACC__
#include "replace/operators.h"
#endif

#if defined(__CUDACC__) && !defined(__CUDACC_RTC__)
#if CUDART_VERSION < 12080
#error "warpheap/replace.h needs CUDA 12.8 or later"
#endif
#include "replace/source_file.h"
#endif

#ifndef __CUDACC_RTC__
#include "replace/program.h"

// The heap behind malloc and new in the current context, for warpheap's other calls; null if there
// is no code for this GPU. It makes the heap, as a launch from a file without the header cannot.
#ifdef __CUDACC__
static inline cudaError_t
#else
static inline int
#endif
warpheap_get_replacement(void** heap) {
  using namespace warpheap_detail;
#ifdef WARPHEAP_CHECKED
  const bool is_checked = true;
#else
  const bool is_checked = false;
#endif
  Code code = 0;
  *heap = nullptr;
  Program::with([&](Program& program) {
    if (const Context* const context = program.prepare()) {
      *heap = reinterpret_cast<void*>(context->heaps[is_checked].memory());
      code = context->heaps[is_checked].lacks_memory() ? Code{kNoMemory} : 0;
    }
  });
  return decltype(warpheap_get_replacement(heap))(code);
}
#endif

#endif  // C++11

#endif  // WARPHEAP_REPLACE_H
