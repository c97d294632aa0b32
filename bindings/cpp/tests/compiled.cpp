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

std::string ptx_of(const char* source, const char* standard) {
  nvrtcProgram program;
  EXPECT_OK(nvrtcCreateProgram(&program, source, "kernels.cu", 0, nullptr, nullptr));
  const char* options[] = {"-arch=compute_90", "-I" HEADERS, standard};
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

// The registers of each kernel.
std::vector<int> assemble(const std::string& ptx) {
  nvPTXCompilerHandle compiler;
  EXPECT_OK(nvPTXCompilerCreate(&compiler, ptx.size(), ptx.data()));
  const char* options[] = {"--gpu-name=sm_90", "--verbose"};
  EXPECT_OK(nvPTXCompilerCompile(compiler, 2, options));
  size_t bytes;
  EXPECT_OK(nvPTXCompilerGetInfoLogSize(compiler, &bytes));
  std::string log(bytes + 1, 0);
  EXPECT_OK(nvPTXCompilerGetInfoLog(compiler, log.data()));
  const std::regex used("Used (\\d+) registers");
  std::vector<int> registers;
  for (std::sregex_iterator at(log.begin(), log.end(), used), end; at != end; ++at) {
    registers.push_back(std::stoi((*at)[1]));
  }
  return registers;
}

int main() {
  const std::string ptx = ptx_of(kKernels, "-std=c++17");
  // The built-in heap's functions would be declared so.
  for (const std::string& text : {ptx, ptx_of(kKernels, "-std=c++11")}) {
    EXPECT(!std::regex_search(text, std::regex("\\.extern .*(malloc|free)")));
  }
  EXPECT(ptx_of("__global__ void k(void* p) { free(p); }", "-std=c++17").find(".extern") !=
         std::string::npos);

  const std::vector<int> kernels = assemble(ptx);
  EXPECT(kernels.size() == 3);
  for (int registers : kernels) EXPECT(registers * 1024 <= 65536);
  EXPECT(assemble(warpheap_detail::query_module()).size() == 5);
}
