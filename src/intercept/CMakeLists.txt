# Both an OpenCL layer and a library to preload.
add_library(twofold-opencl MODULE
  worker.cpp
  opencl/context_hooks.cpp opencl/entry_points.cpp opencl/event_hooks.cpp opencl/extension_hooks.cpp
  opencl/gate.cpp opencl/interceptor.cpp opencl/kernel_hooks.cpp opencl/launch_hooks.cpp
  opencl/memory_hooks.cpp opencl/program_hooks.cpp opencl/transfer_hooks.cpp)
target_link_libraries(twofold-opencl PRIVATE twofold_runtime)
# The program may have loaded an older libstdc++, and must see none of our C++ symbols.
target_link_options(twofold-opencl PRIVATE -static-libstdc++ LINKER:--gc-sections LINKER:-z,nodelete
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/opencl/exports.map)
add_dependencies(twofold-opencl twofold-compile)

add_library(twofold_environment STATIC environment.cpp)
target_link_libraries(twofold_environment PUBLIC twofold_core)
add_dependencies(twofold_environment twofold-opencl)
