if(NOT TARGET Twofold::rays)
  return()
endif()

add_executable(raytrace main.cpp outputs.cpp)
target_link_libraries(raytrace PRIVATE Twofold::rays twofold_image_codec twofold_report)
twofold_enable_offload(raytrace STATIC)
twofold_use_rays_headers(raytrace)
