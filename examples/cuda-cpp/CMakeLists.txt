# With -DWARPHEAP_GIT=URL this fetches warpheap. Without, it finds one that is installed.
cmake_minimum_required(VERSION 3.20)
project(warpheap_examples LANGUAGES CUDA)

if(WARPHEAP_GIT)
  include(FetchContent)
  FetchContent_Declare(warpheap GIT_REPOSITORY ${WARPHEAP_GIT} GIT_TAG main SOURCE_SUBDIR bindings/cpp)
  FetchContent_MakeAvailable(warpheap)
else()
  find_package(warpheap REQUIRED)
endif()

add_executable(collatz collatz.cu)
target_link_libraries(collatz warpheap::warpheap)

add_executable(lists lists.cu)
target_link_libraries(lists warpheap::replace)
