# What a kernel spends its time in.
add_library(fake_cuda_interpreter OBJECT
  address_space.cpp interpreter/collectives.cpp interpreter/decoder.cpp interpreter/floats.cpp
  interpreter/integers.cpp interpreter/scheduler.cpp interpreter/special_registers.cpp
  interpreter/thread.cpp)
target_include_directories(fake_cuda_interpreter PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(fake_cuda_interpreter PUBLIC twofold_ptx CUDA::toolkit)
target_compile_options(fake_cuda_interpreter PRIVATE -frounding-math)
if(TWOFOLD_SANITIZE)
  target_compile_options(fake_cuda_interpreter PRIVATE -fno-sanitize=all)
endif()

add_library(fake_cuda SHARED
  background.cpp code_image.cpp contexts.cpp copies.cpp devices.cpp driver.cpp entry_points.cpp graphs.cpp
  green_contexts.cpp later_functions.cpp launches.cpp memory.cpp modules.cpp old_launches.cpp
  streams.cpp textures.cpp virtual_memory.cpp
  interpreter/builtins.cpp interpreter/program.cpp)
# Programs find it through LD_LIBRARY_PATH.
set_target_properties(fake_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/fake-cuda)
target_link_libraries(fake_cuda PRIVATE failing_calls fake_cuda_interpreter twofold_fatbin)
target_compile_options(fake_cuda PRIVATE -O0)
target_compile_definitions(fake_cuda PRIVATE CUDA_ENABLE_DEPRECATED)
target_precompile_headers(fake_cuda PRIVATE <algorithm> <chrono> <filesystem> <functional> <map>
                          <memory> <mutex> <thread> <variant> <vector> <fmt/core.h>)
# Like the real driver, it hands out and calls its own functions, whatever is preloaded.
target_link_options(fake_cuda PRIVATE LINKER:-Bsymbolic LINKER:--no-undefined LINKER:-z,nodelete)
