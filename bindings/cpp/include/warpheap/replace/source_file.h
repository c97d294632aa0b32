// Makes a CUDA source file known to the program, for as long as that or its library is loaded.

#pragma once

#include "../queries.h"
#include "program.h"

namespace warpheap_detail {

static bool locate_this_file(Module* module) {
  const cudaError_t earlier = cudaPeekAtLastError();
  void* binding = nullptr;
  cudaFunction_t kernel = nullptr;
  const bool is_found =
      cudaGetSymbolAddress(&binding, warpheap_replacement) == cudaSuccess &&
      cudaGetFuncBySymbol(&kernel, reinterpret_cast<const void*>(warpheap_init_kernel)) ==
          cudaSuccess;
  // The launch itself will tell if it lacks code for this GPU.
  if (!is_found && earlier == cudaSuccess) cudaGetLastError();
  *module = {reinterpret_cast<Address>(binding), reinterpret_cast<Address>(kernel)};
  return is_found;
}

static bool has_no_block(Address heap) {
  warpheap_usage usage;
  return warpheap_get_usage(reinterpret_cast<void*>(heap), &usage) == WARPHEAP_OK &&
         usage.live_blocks == 0;
}

static void print_report(Address heap) {
  Report report = {};
  cudaDeviceSynchronize();
  if (warpheap_status status =
          ask("report", reinterpret_cast<void*>(heap), &report, sizeof report, nullptr)) {
    print_to(kStandardError, "warpheap: no report, since %s\n", warpheap_describe(status));
  } else if (report.faults != 0 || report.live_blocks != 0) {
    print_to(kStandardError, "warpheap found:\n%.*s", static_cast<int>(report.length), report.text);
  }
}

namespace {

struct ThisFile {
  ThisFile() {
    Program::with([this](Program& program) { program.add(&file); });
  }
  ~ThisFile() {
    Program::with([this](Program& program) { program.remove(&file); });
  }

  SourceFile file = {locate_this_file, {has_no_block, print_report}, kIsChecked, 0};
} this_file;

}  // namespace
}  // namespace warpheap_detail
