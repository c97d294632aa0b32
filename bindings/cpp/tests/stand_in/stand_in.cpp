// As much of the driver and the runtime as <warpheap/replace.h> and its test call. It is built as
// libcuda.so.1, and includes no header of CUDA's, so that a function whose arguments do not matter
// has none.

#include "stand_in.h"

#include <algorithm>
#include <cstring>

#include "../../include/warpheap/growing/board.h"
#include "../expect.h"

StandIn cuda;

using warpheap_detail::Address;
using warpheap_detail::Board;

static Address numbers;
enum {
  kToHost = 2,
  kInvalidValue = 1,
  kNoMemory = 2,
  kNoImage = 209,
  kUnsupported = 801,
  kUnknown = 999
};

static int call() { return --cuda.calls_to_failure == 0 ? kUnknown : 0; }

static size_t& limit_of(int name) {
  return name == 0 ? cuda.current().stack_limit : cuda.current().heap_limit;
}

static int copy(void* to, const void* from, size_t bytes) {
  std::memcpy(to, from, bytes);
  return 0;
}

// As the kernels would, for a heap with a header, a track, and 100 pages of 4 units.
static int carry_out(const char* order, Board& board) {
  const size_t unit = 2 << 20;
  cuda.board = &board;
  if (std::strcmp(order, "warpheap_plan") == 0) {
    board.unit = unit, board.units = 410, board.stride = board.ahead = 4;
    board.stretches[0] = {0, 256, 256};
    board.stretches[1] = {256, unit / 16, 256 + 100 * unit / 16};
    board.stretches[2] = {9 * unit, 4 * unit, 409 * unit};
  } else if (std::strcmp(order, "warpheap_trim") == 0) {
    board.needed[0] = board.needed[9] = 1;
    board.tell(Board::kBacked, 4);
  } else {
    ++cuda.heaps_made;
  }
  return 0;
}

extern "C" {

int cuCtxGetId(void*, Address* id) {
  if (cuda.current().context == 0) cuda.current().context = ++numbers;
  *id = cuda.current().context + (cuda.is_green ? 1000000 : 0);
  return 0;
}

int cuCtxGetLimit(size_t* value, int name) {
  if (value == nullptr) return kInvalidValue;
  *value = limit_of(name);
  return 0;
}

int cuCtxSetLimit(int name, size_t value) {
  limit_of(name) = name == 0 ? value : std::clamp(value, size_t{4} << 20, size_t{16} << 30);
  return 0;
}

int cuMemAlloc_v2(Address* memory, size_t bytes) {
  if (bytes > cuda.free_bytes) return kNoMemory;
  if (int code = call()) return code;
  cuda.current().allocations[*memory = ++numbers << 20] = bytes;
  return 0;
}

int cuMemFree_v2(Address memory) {
  EXPECT(cuda.current().allocations.erase(memory) == 1);
  return 0;
}

int cuMemGetAllocationGranularity() { return cuda.can_map ? call() : kUnsupported; }

int cuMemAddressReserve(Address* start, size_t bytes) {
  if (int code = call()) return code;
  cuda.reservations[*start = ++numbers << 32] = bytes;
  return 0;
}

int cuMemAddressFree(Address start, size_t bytes) {
  EXPECT(cuda.reservations.at(start) == bytes && cuda.reservations.erase(start) == 1);
  return 0;
}

int cuMemCreate(Address*, size_t bytes) {
  if (bytes > cuda.free_bytes) return kNoMemory;
  if (int code = call()) return code;
  ++cuda.memory_handles;
  return 0;
}

int cuMemRelease() { return --cuda.memory_handles, 0; }

int cuMemMap(Address start, size_t bytes) {
  if (int code = call()) return code;
  const auto next = cuda.mappings.lower_bound(start);
  EXPECT(next == cuda.mappings.end() || next->first >= start + bytes);
  cuda.mappings[start] = bytes;
  cuda.free_bytes -= bytes;
  return 0;
}

int cuMemUnmap(Address start, size_t bytes) {
  EXPECT(cuda.mappings.at(start) == bytes && cuda.mappings.erase(start) == 1);
  cuda.free_bytes += bytes;
  return 0;
}

// A handle is the kernel's name.
int cuLibraryGetKernel(const char** kernel, void*, const char* name) {
  *kernel = name;
  return call();
}

// The only other kernel with arguments is the one that sets a fixed heap up.
int cuLaunchKernel(const char* kernel, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                   unsigned, void*, Address** arguments, void*) {
  if (arguments == nullptr) return 0;
  if (reinterpret_cast<Address>(kernel) != 1)
    return call() ? kUnknown : carry_out(kernel, *reinterpret_cast<Board*>(*arguments[0]));
  EXPECT(cuda.current().allocations.at(*arguments[0]) == *arguments[1]);
  ++cuda.heaps_made;
  return call();
}

int cuStreamCreate(void*, unsigned) {
  if (int code = call()) return code;
  ++cuda.open_streams;
  return 0;
}

int cuStreamDestroy_v2(void*) {
  --cuda.open_streams;
  return 0;
}

int cuMemHostRegister_v2(void* memory) { return cuda.current().pinned.insert(memory), 0; }
int cuMemHostUnregister(void* memory) { return cuda.current().pinned.erase(memory) != 1; }

int cuMemHostGetDevicePointer_v2(void** on_device, void* on_host, unsigned) {
  *on_device = on_host;
  return 0;
}

int cuPointerGetAttributes(unsigned, void*, Address** context, void* memory) {
  const auto has_it = [=](const StandIn::Device& it) { return it.pinned.count(memory) != 0; };
  **context = std::any_of(cuda.devices, cuda.devices + 2, has_it);
  return 0;
}

int cuCtxGetDevice(int* device) { return *device = cuda.device, 0; }
int cudaGetDevice(int* device) { return cuCtxGetDevice(device); }
int cudaStreamIsCapturing(void*, int* status) { return *status = 0; }
int cuMemSetAccess() { return call(); }

int cudaDeviceReset() {
  cuda.current() = {};
  return 0;
}

int cuMemcpyDtoHAsync_v2(void* to, const void* from, size_t bytes) { return copy(to, from, bytes); }
int cuMemcpyHtoDAsync_v2(void* to, const void* from, size_t bytes) { return copy(to, from, bytes); }
int cuStreamSynchronize() { return call(); }
int cudaDeviceGetLimit(size_t* value, int name) { return cuCtxGetLimit(value, name); }
int cudaDeviceSetLimit(int name, size_t value) { return cuCtxSetLimit(name, value); }
// The only copy to the host is of the answer to warpheap_get_usage.
int cudaMemcpyAsync(size_t* to, const void*, size_t, int kind) {
  if (kind == kToHost) to[2] = cuda.live_blocks;
  return 0;
}
// For the test's file that nvcc compiles.
int cudaGetSymbolAddress() { return kNoImage; }

#define SUCCEEDS(name) \
  int name() { return 0; }
#define BOTH_SUCCEED(name) SUCCEEDS(name) SUCCEEDS(name##_ptsz)
BOTH_SUCCEED(cudaLaunchKernel)
BOTH_SUCCEED(cudaLaunchCooperativeKernel)
BOTH_SUCCEED(cudaLaunchKernelExC)
BOTH_SUCCEED(cudaGraphInstantiateWithParams)
BOTH_SUCCEED(cudaStreamBeginCapture)
BOTH_SUCCEED(cudaStreamBeginCaptureToGraph)
BOTH_SUCCEED(cuLaunchCooperativeKernel)
BOTH_SUCCEED(cuLaunchKernelEx)
BOTH_SUCCEED(cuGraphInstantiateWithParams)
BOTH_SUCCEED(cuStreamBeginCapture_v2)
BOTH_SUCCEED(cuStreamBeginCaptureToGraph)
SUCCEEDS(cuLaunchKernel_ptsz)
SUCCEEDS(cudaMemcpyAsync_ptsz)
SUCCEEDS(cudaGetFuncBySymbol)
SUCCEEDS(cudaGetKernel)
SUCCEEDS(cudaGraphInstantiate)
SUCCEEDS(cudaGraphInstantiateWithFlags)
SUCCEEDS(cuGraphInstantiateWithFlags)
SUCCEEDS(cuLibraryLoadData)
SUCCEEDS(cuMemGetInfo_v2)
SUCCEEDS(cuCtxSynchronize)
SUCCEEDS(cudaDeviceSynchronize)
SUCCEEDS(cudaPeekAtLastError)
SUCCEEDS(cudaGetLastError)
SUCCEEDS(__cudaPushCallConfiguration)
SUCCEEDS(__cudaRegisterFatBinary)
SUCCEEDS(__cudaRegisterFatBinaryEnd)
SUCCEEDS(__cudaUnregisterFatBinary)
SUCCEEDS(__cudaRegisterFunction)
SUCCEEDS(__cudaRegisterVar)
// These are only linked to.
SUCCEEDS(__cudaGetKernel)
SUCCEEDS(__cudaInitModule)
SUCCEEDS(__cudaPopCallConfiguration)
SUCCEEDS(cudaLibraryGetKernel)
SUCCEEDS(cudaLibraryLoadData)
BOTH_SUCCEED(__cudaLaunchKernel)
BOTH_SUCCEED(cudaFreeAsync)
BOTH_SUCCEED(cudaMallocAsync)
BOTH_SUCCEED(cudaStreamSynchronize)

}  // extern "C"
