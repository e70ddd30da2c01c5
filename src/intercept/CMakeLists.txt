# Both an OpenCL layer and a library to preload.
add_library(twofold-intercept MODULE
  binary_index.cpp child_environment.cpp exec_hooks.cpp fault_callback.cpp imports.cpp interposer.cpp lookup.cpp plugin_hooks.cpp process.cpp
  process_calls.cpp real_symbols.cpp run_host.cpp scope_file.cpp weak_references.cpp worker.cpp
  opencl/callbacks.cpp opencl/context_hooks.cpp opencl/entry_points.cpp opencl/event_hooks.cpp
  opencl/extension_hooks.cpp
  opencl/gate.cpp opencl/interceptor.cpp opencl/kernel_hooks.cpp opencl/launch_hooks.cpp
  opencl/memory_hooks.cpp opencl/program_hooks.cpp opencl/transfer_hooks.cpp opencl/unseen_work.cpp
  opencl/watch.cpp)
target_link_libraries(twofold-intercept PRIVATE twofold_runtime)
if(CUDAToolkit_FOUND)
  target_sources(twofold-intercept PRIVATE
    cuda/arguments.cpp cuda/calling_library.cpp cuda/context_entry.cpp cuda/context_hooks.cpp cuda/counted_launches.cpp
    cuda/device_hooks.cpp cuda/entry_points.cpp cuda/graph_hooks.cpp cuda/graph_launch.cpp
    cuda/graph_memory.cpp
    cuda/graph_conditions.cpp
    cuda/graph_steps.cpp cuda/interceptor.cpp cuda/ipc_hooks.cpp cuda/launch.cpp cuda/launch_hooks.cpp
    cuda/link_hooks.cpp cuda/textures.cpp
    cuda/mapping_hooks.cpp cuda/memory_hooks.cpp cuda/module_hooks.cpp cuda/module_image.cpp cuda/nvrtc_hooks.cpp
    cuda/outside_hooks.cpp cuda/program_memory.cpp cuda/routes.cpp cuda/stream_hooks.cpp
    cuda/transfer_hooks.cpp cuda/unchanged_launch.cpp cuda/unseen_work.cpp
    cuda/pytorch_hooks.cpp cuda/watch.cpp cuda/watched_graph.cpp cuda/verdicts.cpp)
  target_link_libraries(twofold-intercept PRIVATE twofold_fatbin)
  target_compile_definitions(twofold-intercept PRIVATE TWOFOLD_HAS_CUDA)
endif()
if(TWOFOLD_SANITIZE)
  # A sanitizer calls dlsym before it has started.
  set_source_files_properties(lookup.cpp real_symbols.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
else()
  # The program may have loaded an older libstdc++. A sanitizer sees only into the shared one.
  target_link_options(twofold-intercept PRIVATE -static-libstdc++)
endif()
# The program must see none of our C++ symbols.
target_link_options(twofold-intercept PRIVATE LINKER:--gc-sections LINKER:-z,nodelete
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
twofold_runs(twofold-intercept twofold-compile)

add_subdirectory(gles)
