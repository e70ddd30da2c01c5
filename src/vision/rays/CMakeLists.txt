if(NOT TWOFOLD_CAN_OFFLOAD)
  return()
endif()

include(CheckCXXSourceRuns)
check_cxx_source_runs("int main() { return !__builtin_cpu_supports(\"x86-64-v3\"); }" TWOFOLD_HOST_HAS_AVX2)
option(TWOFOLD_RAYS_AVX2 "Compile the ray tracing kit for AVX2 and FMA" ${TWOFOLD_HOST_HAS_AVX2})
# Left to contract, each width and each processor would round in its own way.
set(options -ffp-contract=off $<IF:$<BOOL:${TWOFOLD_RAYS_AVX2}>,-march=x86-64-v3,-Wno-psabi>)

# The project's precompiled header does not go with these options.
_twofold_add_headers(twofold_rays_headers)
target_compile_options(twofold_rays_headers PRIVATE ${options})
function(twofold_use_rays_headers target)
  get_target_property(options twofold_rays_headers COMPILE_OPTIONS)
  target_compile_options(${target} PRIVATE ${options})
  target_precompile_headers(${target} REUSE_FROM twofold_rays_headers)
endfunction()

add_library(twofold_rays_kernels OBJECT stages.cpp trace.cpp)
twofold_enable_offload(twofold_rays_kernels)
twofold_use_rays_headers(twofold_rays_kernels)
target_link_libraries(twofold_rays_kernels PRIVATE twofold_support)

# It links no runtime: twofold_enable_offload gives the program the shared or the static one.
add_library(twofold_rays STATIC $<TARGET_OBJECTS:twofold_rays_kernels> bvh.cpp knot_garden.cpp mapping.cpp
            obj.cpp renderer.cpp sah_tree.cpp scene.cpp storage.cpp task_graph.cpp)
add_library(Twofold::rays ALIAS twofold_rays)
twofold_use_rays_headers(twofold_rays)
find_package(TBB 2021 REQUIRED)
find_path(TINYOBJLOADER_INCLUDE_DIR tiny_obj_loader.h REQUIRED)
target_include_directories(twofold_rays PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_include_directories(twofold_rays SYSTEM PRIVATE ${TINYOBJLOADER_INCLUDE_DIR})
target_link_libraries(twofold_rays PRIVATE twofold_image_codec twofold_offload_threads TBB::tbb)
target_compile_options(twofold_rays INTERFACE ${options})

if(TWOFOLD_RAYS_AVX2)
  add_library(twofold_rays_require_avx2 OBJECT require_avx2.c)
  target_sources(twofold_rays PRIVATE $<TARGET_OBJECTS:twofold_rays_require_avx2>)
  target_link_options(twofold_rays INTERFACE LINKER:--undefined=twofoldRequireAvx2)
endif()
