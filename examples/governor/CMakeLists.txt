if(NOT (TWOFOLD_WITH_VISION AND TWOFOLD_CAN_OFFLOAD))
  return()
endif()

add_executable(governed-cameras cameras.cpp main.cpp plot.cpp)
twofold_enable_offload(governed-cameras)
target_link_libraries(governed-cameras PRIVATE twofold_support)
target_include_directories(governed-cameras PRIVATE ..)
