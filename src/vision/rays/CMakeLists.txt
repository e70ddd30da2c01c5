if(NOT TWOFOLD_CAN_OFFLOAD)
  return()
endif()

include(CheckCXXSourceRuns)
check_cxx_source_runs("int main() { return !__builtin_cpu_supports(\"x86-64-v3\"); }" TWOFOLD_HOST_HAS_AVX2)
option(TWOFOLD_RAYS_AVX2 "Compile the ray tracing kit for AVX2 and FMA" ${TWOFOLD_HOST_HAS_AVX2})

find_package(TBB 2021 REQUIRED)
find_path(TINYOBJLOADER_INCLUDE_DIR tiny_obj_loader.h REQUIRED)
add_library(twofold_rays STATIC bvh.cpp knot_garden.cpp mapping.cpp obj.cpp renderer.cpp sah_tree.cpp scene.cpp
            stages.cpp storage.cpp task_graph.cpp trace.cpp)
add_library(Twofold::rays ALIAS twofold_rays)
twofold_enable_offload(twofold_rays STATIC)
target_include_directories(twofold_rays PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_include_directories(twofold_rays SYSTEM PRIVATE ${TINYOBJLOADER_INCLUDE_DIR})
target_link_libraries(twofold_rays PRIVATE twofold_image_codec TBB::tbb)
# Left to contract, each width and each processor would round in its own way.
target_compile_options(twofold_rays PUBLIC -ffp-contract=off
                       $<IF:$<BOOL:${TWOFOLD_RAYS_AVX2}>,-march=x86-64-v3,-Wno-psabi>)
