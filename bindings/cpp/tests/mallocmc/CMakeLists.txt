# <warpheap/mallocmc.hpp>, against stand-ins for mallocMC and alpaka.
include_directories(.)

test(mallocmc FILES kernels.cu WITH warpheap::warpheap)

add_executable(mallocmc_host host.cpp runtime.cpp)
target_link_libraries(mallocmc_host warpheap::warpheap CUDA::toolkit)
add_test(NAME mallocmc_host COMMAND mallocmc_host)
set_tests_properties(mallocmc_host PROPERTIES LABELS without_gpu)
