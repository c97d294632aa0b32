cmake_minimum_required(VERSION 3.20)
project(warpheap VERSION 0.1.0 LANGUAGES NONE)

include(CMakePackageConfigHelpers)
set(WARPHEAP_INSTALL_CMAKEDIR share/cmake/warpheap)

add_library(warpheap INTERFACE)
target_include_directories(warpheap INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:include>)
target_link_libraries(warpheap INTERFACE ${CMAKE_DL_LIBS})

add_library(warpheap_replace INTERFACE)
target_link_libraries(warpheap_replace INTERFACE warpheap)
target_compile_options(warpheap_replace INTERFACE
  "$<$<COMPILE_LANGUAGE:CUDA,CXX>:SHELL:-include warpheap/replace.h>")

add_library(warpheap_checked INTERFACE)
target_link_libraries(warpheap_checked INTERFACE warpheap)
target_compile_definitions(warpheap_checked INTERFACE WARPHEAP_CHECKED)
# The checks would take more, and a block of 1,024 threads has no more for each.
target_compile_options(warpheap_checked INTERFACE $<$<COMPILE_LANGUAGE:CUDA>:-maxrregcount=64>)

add_library(warpheap::warpheap ALIAS warpheap)
foreach(part IN ITEMS replace checked)
  add_library(warpheap::${part} ALIAS warpheap_${part})
  set_target_properties(warpheap_${part} PROPERTIES EXPORT_NAME ${part})
endforeach()

install(DIRECTORY include/ DESTINATION include)
install(TARGETS warpheap warpheap_replace warpheap_checked EXPORT warpheap)
install(EXPORT warpheap NAMESPACE warpheap:: FILE warpheapConfig.cmake
  DESTINATION ${WARPHEAP_INSTALL_CMAKEDIR})
write_basic_package_version_file(warpheapConfigVersion.cmake
  COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/warpheapConfigVersion.cmake
  DESTINATION ${WARPHEAP_INSTALL_CMAKEDIR})
