add_library(twofold_interface OBJECT campaign.cpp guards.cpp partitions.cpp partitions_c.cpp process_c.cpp
            record_file.cpp session.cpp)
target_link_libraries(twofold_interface PUBLIC twofold_runtime)

# For the programs and tests of this project, which reach past the public interface.
add_library(twofold_core STATIC $<TARGET_OBJECTS:twofold_interface>)
target_link_libraries(twofold_core PUBLIC twofold_runtime)
twofold_runs(twofold_core twofold-compile)

add_library(twofold_library SHARED $<TARGET_OBJECTS:twofold_interface>)
foreach(name runtime ${TWOFOLD_PARTS_OF_RUNTIME})
  add_library(Twofold::${name} ALIAS twofold_library)
endforeach()
set_target_properties(twofold_library PROPERTIES OUTPUT_NAME twofold SOVERSION 0.2)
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
