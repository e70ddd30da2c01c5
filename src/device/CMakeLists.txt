add_library(twofold_device STATIC clock.cpp device_uuid.cpp devices.cpp group_size.cpp nvml.cpp
            opencl/api.cpp opencl/device.cpp opencl/device_info.cpp opencl/pocl_affinity.cpp
            opencl/queue.cpp)
target_link_libraries(twofold_device PUBLIC twofold_manifest)
target_compile_definitions(twofold_device PUBLIC CL_TARGET_OPENCL_VERSION=300)

if(CUDAToolkit_FOUND)
  target_sources(twofold_device PRIVATE cuda/api.cpp cuda/available.cpp cuda/device.cpp cuda/gpcs.cpp
                 cuda/heap.cpp cuda/partitions.cpp cuda/program.cpp cuda/queue.cpp)
  target_include_directories(twofold_device SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
else()
  target_sources(twofold_device PRIVATE cuda/absent.cpp)
endif()
