# The host's side of replace.h, on a stand-in for CUDA.

add_library(stand_in SHARED stand_in.cpp)
set_target_properties(stand_in PROPERTIES OUTPUT_NAME cuda SOVERSION 1)

add_executable(heaps heaps.cpp limits.cu)
target_link_libraries(heaps warpheap::replace stand_in)
set_target_properties(heaps PROPERTIES CUDA_RUNTIME_LIBRARY None)
target_include_directories(heaps SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})

foreach(language IN ITEMS cu cpp)
  foreach(name IN ITEMS ${language}_starts ${language}_per_thread_starts)
    add_library(${name} OBJECT starts.${language})
    target_link_libraries(${name} warpheap::replace)
    target_compile_definitions(${name} PRIVATE STARTS=${name})
    target_include_directories(${name} SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
    target_sources(heaps PRIVATE $<TARGET_OBJECTS:${name}>)
  endforeach()
  target_compile_definitions(${language}_per_thread_starts PRIVATE CUDA_API_PER_THREAD_DEFAULT_STREAM)
endforeach()

add_test(NAME heaps COMMAND heaps)
set_tests_properties(heaps PROPERTIES LABELS without_gpu
  ENVIRONMENT LD_LIBRARY_PATH=$<TARGET_FILE_DIR:stand_in>
  PASS_REGULAR_EXPRESSION "^warpheap: 7 requests were refused [^\n]* 10 MiB[^\n]*cudaLimitMallocHeapSize[^\n]*\n$")
