// What NVRTC and ptxas make of the headers. It needs no GPU.

#include <nvPTXCompiler.h>
#include <nvrtc.h>
#include <warpheap.h>

#include <regex>

#include "expect.h"

const char kKernels[] = R"(
#include <warpheap/replace.h>

struct alignas(64) Wide { int value; };

extern "C" __global__ void grow(void* heap, void** blocks, size_t size) {
  blocks[threadIdx.x] = warpheap_realloc(heap, blocks[threadIdx.x], size);
}

extern "C" __global__ void swap(int** arrays, Wide** objects, void** blocks, size_t size) {
  delete[] arrays[threadIdx.x];
  delete objects[threadIdx.x];
  free(blocks[threadIdx.x]);
  arrays[threadIdx.x] = new int[size];
  objects[threadIdx.x] = new Wide;
  blocks[threadIdx.x] = malloc(size);
}
)";

// Programs launch these with thread blocks of 1,024, and no flag.
const char kLoops[] = R"(
#include <warpheap/replace.h>

struct Node { Node* next; };

extern "C" __global__ void list(int length) {
  Node* head = nullptr;
  for (int node = 0; node < length + threadIdx.x; ++node) head = new Node{head};
  while (Node* node = head) head = node->next, delete node;
}

extern "C" __global__ void churn(void* heap, size_t size, int steps) {
  void* old = nullptr;
  for (int step = 0; step < steps; ++step) {
    void* block = warpheap_malloc(heap, size + step);
    warpheap_free(heap, old);
    old = block;
  }
}

extern "C" __global__ void regrow(void* heap, size_t size, int steps) {
  for (int step = 0; step < steps; ++step) {
    void* block = warpheap_calloc(heap, step, size);
    void* grown = warpheap_realloc(heap, block, step * size + threadIdx.x);
    warpheap_free(heap, grown != nullptr ? grown : block);
  }
}
)";

std::string ptx_of(const char* source, const char* standard, const std::string& gpu = "90") {
  nvrtcProgram program;
  EXPECT_OK(nvrtcCreateProgram(&program, source, "kernels.cu", 0, nullptr, nullptr));
  const std::string architecture = "-arch=compute_" + gpu;
  const char* options[] = {architecture.c_str(), "-I" HEADERS, standard};
  const nvrtcResult result = nvrtcCompileProgram(program, 3, options);
  size_t bytes;
  EXPECT_OK(nvrtcGetProgramLogSize(program, &bytes));
  std::string text(bytes, 0);
  EXPECT_OK(nvrtcGetProgramLog(program, text.data()));
  std::fputs(text.c_str(), stderr);
  EXPECT(result == NVRTC_SUCCESS && bytes == 1);
  EXPECT_OK(nvrtcGetPTXSize(program, &bytes));
  text.resize(bytes);
  EXPECT_OK(nvrtcGetPTX(program, text.data()));
  return text;
}

std::string assemble(const std::string& ptx, const std::string& gpu = "90") {
  nvPTXCompilerHandle compiler;
  EXPECT_OK(nvPTXCompilerCreate(&compiler, ptx.size(), ptx.data()));
  const std::string architecture = "--gpu-name=sm_" + gpu;
  const char* options[] = {architecture.c_str(), "--verbose"};
  EXPECT_OK(nvPTXCompilerCompile(compiler, 2, options));
  size_t bytes;
  EXPECT_OK(nvPTXCompilerGetInfoLogSize(compiler, &bytes));
  std::string log(bytes + 1, 0);
  EXPECT_OK(nvPTXCompilerGetInfoLog(compiler, log.data()));
  return log;
}

// Each kernel's figure in a report of ptxas.
std::vector<int> counts(const std::string& report, const std::string& unit) {
  const std::regex figure("(\\d+) " + unit);
  std::vector<int> found;
  for (std::sregex_iterator at(report.begin(), report.end(), figure), end; at != end; ++at) {
    found.push_back(std::stoi((*at)[1]));
  }
  return found;
}

void expect_full_blocks_launch(const std::string& report, size_t kernels) {
  const std::vector<int> registers = counts(report, "registers");
  const std::vector<int> stacks = counts(report, "bytes cumulative stack");
  EXPECT(registers.size() == kernels && !stacks.empty());
  for (int count : registers) EXPECT(count * 1024 <= 65536);
  // What a heap adds to the context's limit.
  for (int bytes : stacks) EXPECT(bytes <= 2048);
}

int main() {
  const std::string ptx = ptx_of(kKernels, "-std=c++17");
  // The built-in heap's functions would be declared so.
  for (const std::string& text : {ptx, ptx_of(kKernels, "-std=c++11")}) {
    EXPECT(!std::regex_search(text, std::regex("\\.extern .*(malloc|free)")));
  }
  EXPECT(ptx_of("__global__ void k(void* p) { free(p); }", "-std=c++17").find(".extern") !=
         std::string::npos);

  expect_full_blocks_launch(assemble(ptx), 3);
  for (const char* gpu : {"75", "80", "86", "89", "90", "100", "120"}) {
    std::fprintf(stderr, "sm_%s\n", gpu);
    expect_full_blocks_launch(assemble(ptx_of(kLoops, "-std=c++17", gpu), gpu), 4);
  }
  EXPECT(counts(assemble(warpheap_detail::query_module()), "registers").size() == 5);
}
