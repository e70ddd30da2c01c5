twofold_add_suite(twofold_rays_suite suite.cpp)
if(NOT TWOFOLD_CAN_OFFLOAD)
  return()
endif()

# Embree is loaded at run time, so that the suite also runs where it is missing.
add_library(twofold_embree STATIC embree.cpp)
target_link_libraries(twofold_embree PUBLIC twofold_rays twofold_support)
twofold_use_rays_headers(twofold_embree)
find_path(EMBREE_INCLUDE_DIR embree3/rtcore.h)
if(EMBREE_INCLUDE_DIR)
  target_include_directories(twofold_embree SYSTEM PRIVATE ${EMBREE_INCLUDE_DIR})
  target_compile_definitions(twofold_embree PRIVATE TWOFOLD_HAS_EMBREE)
endif()

add_executable(twofold-rays-probe probe.cpp ../timing.cpp)
target_link_libraries(twofold-rays-probe PRIVATE twofold_embree twofold_report)
twofold_enable_offload(twofold-rays-probe STATIC)
twofold_use_rays_headers(twofold-rays-probe)
