# The tests of the headers. They build anywhere, and all but those labelled without_gpu need a GPU to run.
cmake_minimum_required(VERSION 3.27)
project(warpheap_tests LANGUAGES C CXX CUDA)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CUDA_STANDARD 17)
enable_testing()
add_subdirectory(.. warpheap)
find_package(CUDAToolkit REQUIRED)
set(headers ${CMAKE_CURRENT_SOURCE_DIR}/../include)
set(strict -Wall -Wextra -Wshadow -Wconversion -Werror)
list(JOIN strict "$<COMMA>" for_nvcc)
add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings;-Xcompiler=${for_nvcc}>"
  "$<$<COMPILE_LANGUAGE:CXX>:${strict};-Wpedantic;-Wundef;-Wold-style-cast;-Wzero-as-null-pointer-constant>")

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
test(rows FILES rows.cu WITH warpheap::warpheap)
test(rows_checked FILES rows.cu WITH warpheap::checked)

add_subdirectory(agree)
add_subdirectory(mallocmc)
add_subdirectory(stand_in)

add_executable(messages messages.cu)
target_link_libraries(messages warpheap::replace unreplaced)
function(expect_line case line)
  add_test(NAME says_${case} COMMAND messages ${case})
  set_tests_properties(says_${case} PROPERTIES PASS_REGULAR_EXPRESSION "^[^\n]*${line}[^\n]*\n$")
endfunction()
expect_line(full "10000 requests were refused")
expect_line(crash "1 request was refused")
expect_line(unseen "call warpheap_get_replacement before the launch")
expect_line(foreign "freed a block that is not from its heap")

add_test(NAME says_own_operator COMMAND ${CMAKE_CUDA_COMPILER} -I ${headers} -include warpheap/replace.h
  -ptx ${CMAKE_CURRENT_SOURCE_DIR}/agree/own_operator.cu)
set_tests_properties(says_own_operator PROPERTIES LABELS without_gpu
  PASS_REGULAR_EXPRESSION "already been defined[^\n]*define_WARPHEAP_KEEP_OPERATORS")

test(compiled FILES compiled.cpp WITH warpheap::warpheap CUDA::nvrtc CUDA::nvptxcompiler_static)
target_compile_definitions(compiled PRIVATE HEADERS="${headers}")
set_tests_properties(compiled PROPERTIES LABELS without_gpu)
