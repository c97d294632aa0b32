# Programs for the built-in heap. Each is built with the header and without, and both must agree.

foreach(heap IN ITEMS plain replaced)
  add_library(${heap} INTERFACE)
endforeach()
target_link_libraries(replaced INTERFACE warpheap::replace)

# `@` in WITH stands for `plain` or `replaced`.
function(agree name)
  cmake_parse_arguments(PARSE_ARGV 1 TEST "" "" "FILES;WITH;FLAGS;PROPERTIES")
  foreach(heap IN ITEMS plain replaced)
    string(REPLACE @ ${heap} libraries "${TEST_WITH}")
    add_executable(${name}_${heap} ${TEST_FILES})
    target_link_libraries(${name}_${heap} ${heap} ${libraries} CUDA::cudart_static)
    target_compile_options(${name}_${heap} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${TEST_FLAGS}>")
    if(TEST_PROPERTIES)
      set_target_properties(${name}_${heap} PROPERTIES ${TEST_PROPERTIES})
    endif()
  endforeach()
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -DPLAIN=$<TARGET_FILE:${name}_plain>
    -DREPLACED=$<TARGET_FILE:${name}_replaced> -P ${CMAKE_CURRENT_SOURCE_DIR}/compare.cmake)
endfunction()

function(part name kind file heap)
  add_library(${name} ${kind} ${file})
  target_link_libraries(${name} PRIVATE ${heap} ${ARGN})
endfunction()

set(other_gpu CUDA_ARCHITECTURES 100a-real)
part(unreplaced STATIC unreplaced.cu plain)
part(second_plugin_plain MODULE plugin.cu plain)
part(second_plugin_replaced MODULE plugin.cu replaced warpheap::checked)
foreach(heap IN ITEMS plain replaced)
  part(first_plugin_${heap} MODULE plugin.cu ${heap})
  part(elsewhere_${heap} SHARED shapes_elsewhere.cu ${heap})
  part(other_gpu_${heap} OBJECT other_gpu.cu ${heap})
  set_target_properties(other_gpu_${heap} PROPERTIES ${other_gpu})
  part(module_${heap} OBJECT counting.cu ${heap})
  set_target_properties(module_${heap} PROPERTIES CUDA_FATBIN_COMPILATION ON)

  add_library(files_${heap} INTERFACE)
  add_dependencies(files_${heap} module_${heap} first_plugin_${heap} second_plugin_${heap})
  target_compile_definitions(files_${heap} INTERFACE MODULE_FILE="$<TARGET_OBJECTS:module_${heap}>"
    FIRST_FILE="$<TARGET_FILE:first_plugin_${heap}>" SECOND_FILE="$<TARGET_FILE:second_plugin_${heap}>")
endforeach()

set(rdc CUDA_SEPARABLE_COMPILATION ON)
set(shapes shapes.cu shapes_elsewhere.cu)
agree(shapes FILES ${shapes})
agree(shapes_rdc FILES ${shapes} PROPERTIES ${rdc})
agree(shapes_libraries FILES shapes.cu WITH elsewhere_@ other_gpu_@)
agree(ways FILES ways.cu ways.cpp WITH files_@ CUDA::cuda_driver)
agree(ways_per_thread FILES ways.cu ways.cpp WITH files_@ CUDA::cuda_driver
  PROPERTIES COMPILE_DEFINITIONS CUDA_API_PER_THREAD_DEFAULT_STREAM)
agree(limits FILES limits.cu WITH unreplaced)
agree(built_in FILES built_in.cu FLAGS -DWARPHEAP_KEEP_OPERATORS PROPERTIES ${rdc})
agree(own_operator FILES own_operator.cu FLAGS -DWARPHEAP_KEEP_OPERATORS)
agree(wrong_gpu FILES wrong_gpu.cu PROPERTIES ${other_gpu})
agree(plugins FILES plugins.cpp WITH files_@ ${CMAKE_DL_LIBS})

set(narrow narrow.cu names.c names.cpp)
agree(narrow_debug FILES ${narrow} FLAGS -G)
agree(narrow_rdc FILES ${narrow} FLAGS -maxrregcount=32 PROPERTIES ${rdc})
# As nvcc gives its flags to every file.
target_compile_options(narrow_rdc_replaced PRIVATE "$<$<COMPILE_LANGUAGE:C>:SHELL:-include warpheap/replace.h>")
set_tests_properties(limits PROPERTIES RUN_SERIAL ON)

test(shapes_checked FILES ${shapes} WITH warpheap::replace warpheap::checked)
set_tests_properties(shapes_checked PROPERTIES PASS_REGULAR_EXPRESSION
  "warpheap found:\nnot freed: a block of 123 bytes at 0x[0-9a-f]+, allocated by thread [0-9]+\n(for lack[^\n]*\n)?(every block was right\n)?$"
  FAIL_REGULAR_EXPRESSION ": not ")
