twofold_add_suite(twofold_rays_suite suite.cpp)
if(NOT TWOFOLD_CAN_OFFLOAD)
  return()
endif()

# Embree is loaded at run time, so that the suite also runs where it is missing.
find_path(EMBREE_INCLUDE_DIR embree3/rtcore.h REQUIRED)
add_library(twofold_embree STATIC embree.cpp)
target_include_directories(twofold_embree SYSTEM PRIVATE ${EMBREE_INCLUDE_DIR})
target_link_libraries(twofold_embree PUBLIC twofold_rays twofold_support)
twofold_enable_offload(twofold_embree STATIC)

add_executable(twofold-rays-probe probe.cpp ../timing.cpp)
target_link_libraries(twofold-rays-probe PRIVATE twofold_embree twofold_report)
twofold_enable_offload(twofold-rays-probe STATIC)
add_dependencies(twofold_bench twofold-rays-probe)
