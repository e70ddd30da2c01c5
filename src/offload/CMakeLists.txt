twofold_add_component(twofold_offload cpu_queue.cpp host_service.cpp places.cpp profile.cpp queue.cpp
                      twin_faults.cpp twins.cpp write_log.cpp)
if(CUDAToolkit_FOUND)
  target_sources(twofold_offload PRIVATE cuda_gpu.cpp cuda_queue.cpp kernel_request.cpp)
else()
  target_sources(twofold_offload PRIVATE no_gpu.cpp)
endif()

find_package(TBB 2021 REQUIRED)
add_library(twofold_offload_threads STATIC threads.cpp)
target_include_directories(twofold_offload_threads PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(twofold_offload_threads PRIVATE TBB::tbb PUBLIC Threads::Threads)
add_library(twofold_offload_interface INTERFACE)
add_library(Twofold::offload ALIAS twofold_offload_interface)
target_link_libraries(twofold_offload_interface INTERFACE twofold_offload_threads Twofold::runtime)

# It takes LLVM from the clang that loads it.
find_package(LLVM 22.1 REQUIRED CONFIG HINTS /usr/lib/llvm-22)
add_library(twofold-offload-plugin MODULE plugin/call_graph.cpp plugin/embed_kernels.cpp
            plugin/hash_loads.cpp plugin/log_writes.cpp plugin/plugin.cpp plugin/split_at_barriers.cpp)
target_include_directories(twofold-offload-plugin PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
target_include_directories(twofold-offload-plugin SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
# Its time goes into LLVM's functions; optimising it only slows the build.
target_compile_options(twofold-offload-plugin PRIVATE -O0)
target_precompile_headers(twofold-offload-plugin PRIVATE <llvm/IR/IRBuilder.h> <llvm/IR/InstIterator.h>
                          <llvm/IR/IntrinsicInst.h> <llvm/IR/Module.h>)
set_target_properties(twofold-offload-plugin PROPERTIES PREFIX "")
set(TWOFOLD_OFFLOAD_PLUGIN ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/twofold-offload-plugin.so CACHE INTERNAL "")

include(${PROJECT_SOURCE_DIR}/cmake/Offload.cmake)
