if(NOT TWOFOLD_CAN_OFFLOAD)
  return()
endif()

add_executable(offload-lookup lookup.cpp)
twofold_enable_offload(offload-lookup)

add_executable(offload-ring ring.cpp)
twofold_enable_offload(offload-ring)
