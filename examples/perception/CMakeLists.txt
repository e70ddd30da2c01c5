if(NOT (TWOFOLD_WITH_VISION AND TWOFOLD_CAN_OFFLOAD))
  return()
endif()

add_executable(perception main.cpp)
target_link_libraries(perception PRIVATE Twofold::image twofold_support)
twofold_enable_offload(perception)
