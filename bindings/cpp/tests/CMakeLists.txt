# The tests of the headers. They build anywhere, and `ctest` runs them on a GPU.
cmake_minimum_required(VERSION 3.25)
project(warpheap_tests LANGUAGES CXX CUDA)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CUDA_STANDARD 17)
enable_testing()
add_subdirectory(.. warpheap)
find_package(CUDAToolkit REQUIRED)
add_compile_options("$<IF:$<COMPILE_LANGUAGE:CUDA>,-Werror=all-warnings;-Xcompiler=-Wall$<COMMA>-Wextra,-Wall;-Wextra;-Werror>")

function(test name)
  cmake_parse_arguments(PARSE_ARGV 1 TEST "" "" "FILES;WITH;FLAGS")
  add_executable(${name} ${TEST_FILES})
  target_link_libraries(${name} ${TEST_WITH} CUDA::cudart_static)
  target_compile_options(${name} PRIVATE ${TEST_FLAGS})
  add_test(NAME ${name} COMMAND ${name})
endfunction()

set(header header.cu host_side.cpp)
test(header FILES ${header} WITH warpheap::warpheap)
test(header_checked FILES ${header} WITH warpheap::checked)

set(replace replace.cu replace_elsewhere.cu)
test(replace FILES ${replace} WITH warpheap::replace)
test(replace_debug FILES ${replace} WITH warpheap::replace FLAGS -G)
test(replace_rdc FILES ${replace} WITH warpheap::replace FLAGS --default-stream=per-thread)
set_target_properties(replace_rdc PROPERTIES CUDA_SEPARABLE_COMPILATION ON)
test(replace_checked FILES ${replace} WITH warpheap::replace warpheap::checked)
set_tests_properties(replace_checked PROPERTIES
  PASS_REGULAR_EXPRESSION "^warpheap found:\na block of 123 bytes at 0x[0-9a-f]+ has not been freed\n$")

test(compiled FILES compiled.cpp WITH warpheap::warpheap CUDA::nvrtc CUDA::nvptxcompiler_static)
target_compile_definitions(compiled PRIVATE HEADERS="${CMAKE_CURRENT_SOURCE_DIR}/../include")
set_tests_properties(compiled PROPERTIES LABELS without_gpu)
