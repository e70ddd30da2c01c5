add_library(twofold_runtime OBJECT
  allocation.cpp bundle.cpp cache.cpp checker.cpp chunking.cpp compiler_client.cpp describe_fault.cpp devices.cpp
  enqueue_replicas.cpp journal.cpp probes.cpp launch_plan.cpp program_source.cpp protected_kernel.cpp protector.cpp range_set.cpp
  settings.cpp sides.cpp stream.cpp stream_verdicts.cpp
  clock.cpp diagnosis.cpp first_run.cpp stream_recovery.cpp
  injection/device_injector.cpp injection/injector.cpp injection/judge.cpp injection/planned_fault.cpp
  injection/survey.cpp
  schemes.cpp scheme_timings.cpp stream_schemes.cpp stream_guards.cpp guards/auto_guard.cpp
  device_uuid.cpp event_log.cpp nvml.cpp quarantine.cpp
  opencl/api.cpp opencl/device.cpp opencl/device_info.cpp opencl/queue.cpp)
find_library(MD_ARCHIVE libmd.a REQUIRED)
target_link_libraries(twofold_runtime PUBLIC twofold_manifest PRIVATE nlohmann_json::nlohmann_json ${MD_ARCHIVE})
target_compile_definitions(twofold_runtime PUBLIC CL_TARGET_OPENCL_VERSION=300)
twofold_embed(twofold_runtime controlBlockSource ../manifest/control_block.h)
twofold_embed(twofold_runtime checkerSource checker.cl)
twofold_embed(twofold_runtime unitProbeSource unit_probe.cl)
twofold_embed_as_ptx(twofold_runtime checkerPtx ../manifest/control_block.h checker.cl)
twofold_embed_as_ptx(twofold_runtime unitProbePtx unit_probe.cl)

target_sources(twofold_runtime PRIVATE guards/checksum.cpp guards/checksum_guard.cpp guards/guard_kernels.cpp
               guards/invariant_guard.cpp guards/verifier.cpp)
twofold_embed(twofold_runtime guardsSource guards/guards.cl)
twofold_embed_as_ptx(twofold_runtime guardsPtx guards/guards.cl)

if(CUDAToolkit_FOUND)
  target_sources(twofold_runtime PRIVATE cuda/api.cpp cuda/available.cpp cuda/device.cpp cuda/gpcs.cpp
                 cuda/heap.cpp cuda/partitions.cpp cuda/program.cpp cuda/queue.cpp)
  target_include_directories(twofold_runtime SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
else()
  target_sources(twofold_runtime PRIVATE cuda/absent.cpp)
endif()

# Part of every cache key, so that a changed compiler never meets its predecessor's results.
file(GLOB_RECURSE compiler_sources CONFIGURE_DEPENDS ../compiler/*.cpp ../compiler/*.h
     ../manifest/*.cpp ../manifest/*.h ../ptx/*.cpp ../ptx/*.h)
twofold_embed_digest(twofold_runtime compilerDigest ${compiler_sources})

add_library(twofold_interface OBJECT campaign.cpp guards.cpp partitions.cpp partitions_c.cpp session.cpp)
target_link_libraries(twofold_interface PUBLIC twofold_runtime)

# For the programs and tests of this project, which reach past the public interface.
add_library(twofold_core STATIC $<TARGET_OBJECTS:twofold_interface>)
target_link_libraries(twofold_core PUBLIC twofold_runtime)
twofold_runs(twofold_core twofold-compile)

add_library(twofold_library SHARED $<TARGET_OBJECTS:twofold_interface>)
foreach(name runtime ${TWOFOLD_PARTS_OF_RUNTIME})
  add_library(Twofold::${name} ALIAS twofold_library)
endforeach()
set_target_properties(twofold_library PROPERTIES OUTPUT_NAME twofold SOVERSION 0)
target_link_libraries(twofold_library PRIVATE twofold_runtime)
target_link_options(twofold_library PRIVATE LINKER:--exclude-libs,ALL)
target_include_directories(twofold_library INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(twofold_library INTERFACE cxx_std_20)
twofold_runs(twofold_library twofold-compile)

# twofold_add_component(NAME SOURCE...) makes a part of the library that is built on the runtime.
function(twofold_add_component name)
  add_library(${name} OBJECT ${ARGN})
  target_link_libraries(${name} PRIVATE twofold_runtime)
  if(NOT TWOFOLD_SANITIZE)
    target_sources(twofold_core PRIVATE $<TARGET_OBJECTS:${name}>)
  endif()
  target_sources(twofold_library PRIVATE $<TARGET_OBJECTS:${name}>)
endfunction()
