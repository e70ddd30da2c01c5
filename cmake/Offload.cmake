# Whether this build's compiler can load the plugin.
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_COMPILER_VERSION MATCHES "^22\\.")
  set(TWOFOLD_CAN_OFFLOAD TRUE CACHE INTERNAL "")
else()
  set(TWOFOLD_CAN_OFFLOAD FALSE CACHE INTERNAL "")
endif()

# twofold_enable_offload(TARGET [STATIC]) lets the target's sources launch kernels with parallel_for,
# and links it with Twofold::offload. Call it once the target has its sources. STATIC links a copy of
# the runtime, and is only for Twofold's own programs.
function(twofold_enable_offload target)
  cmake_parse_arguments(PARSE_ARGV 1 offload "STATIC" "" "")
  if(NOT TWOFOLD_CAN_OFFLOAD)
    message(FATAL_ERROR "${target} launches kernels, which needs clang 22, not "
                        "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
  endif()
  set(plugin ${TWOFOLD_OFFLOAD_PLUGIN})
  # -fplugin makes ccache hash the plugin. -Rpass makes clang keep lines, for the call chain.
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:-fpass-plugin=${plugin};-fplugin=${plugin};-Rpass=twofold-offload>")
  target_compile_definitions(${target} PRIVATE TWOFOLD_OFFLOAD)
  target_compile_features(${target} PRIVATE cxx_std_20)
  if(TARGET twofold-offload-plugin)
    add_dependencies(${target} twofold-offload-plugin)
  endif()
  get_target_property(sources ${target} SOURCES)
  set_property(SOURCE ${sources} TARGET_DIRECTORY ${target} APPEND PROPERTY OBJECT_DEPENDS ${plugin})
  if(offload_STATIC)
    target_link_libraries(${target} PRIVATE twofold_offload_threads twofold_core)
  else()
    target_link_libraries(${target} PRIVATE Twofold::offload)
  endif()
endfunction()
