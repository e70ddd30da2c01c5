# Most of the time for a file, in the build and in clang-tidy, goes into the standard library's
# headers. So they are precompiled once for optimised code, and once for tests.

# A precompiled header fits only code that is position-independent in the same way.
set(CMAKE_CXX_COMPILE_OPTIONS_PIE ${CMAKE_CXX_COMPILE_OPTIONS_PIC})

# _twofold_add_headers(NAME HEADER...) adds a target whose precompiled header others reuse.
function(_twofold_add_headers name)
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "")
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  target_link_libraries(${name} PRIVATE twofold_support)
  target_precompile_headers(${name} PRIVATE <algorithm> <chrono> <deque> <filesystem> <functional> <future> <map>
                            <memory> <mutex> <optional> <set> <span> <thread> <variant> <fmt/core.h> ${ARGN})
endfunction()

# Gives them to each target under the directory that has the same flags, and no header of its own.
function(_twofold_reuse_headers directory)
  get_directory_property(common DIRECTORY ${PROJECT_SOURCE_DIR} COMPILE_OPTIONS)
  get_directory_property(targets DIRECTORY ${directory} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    foreach(property TYPE SOURCES COMPILE_OPTIONS PRECOMPILE_HEADERS DISABLE_PRECOMPILE_HEADERS LINK_LIBRARIES)
      get_property(${property} TARGET ${target} PROPERTY ${property})
    endforeach()
    if(TYPE MATCHES "UTILITY|INTERFACE" OR PRECOMPILE_HEADERS OR DISABLE_PRECOMPILE_HEADERS
       OR NOT SOURCES MATCHES "\\.cpp" OR SOURCES MATCHES "\\.c(;|$)")
      continue()
    endif()
    foreach(source IN LISTS SOURCES)
      cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${directory})
      get_property(own SOURCE ${source} DIRECTORY ${directory} PROPERTY COMPILE_OPTIONS)
      if(own)
        set_property(SOURCE ${source} DIRECTORY ${directory} PROPERTY SKIP_PRECOMPILE_HEADERS ON)
      endif()
    endforeach()
    list(REMOVE_ITEM COMPILE_OPTIONS ${common})
    # The offload plugin works after parsing.
    list(FILTER COMPILE_OPTIONS EXCLUDE REGEX "plugin=|-Rpass=")
    if(COMPILE_OPTIONS STREQUAL "")
      target_precompile_headers(${target} REUSE_FROM twofold_headers)
    elseif(COMPILE_OPTIONS STREQUAL "-O0" AND LINK_LIBRARIES MATCHES "GTest::")
      target_precompile_headers(${target} REUSE_FROM twofold_test_headers)
    endif()
  endforeach()
  get_directory_property(children DIRECTORY ${directory} SUBDIRECTORIES)
  foreach(child IN LISTS children)
    _twofold_reuse_headers(${child})
  endforeach()
endfunction()

# Call it once all targets exist.
function(twofold_share_precompiled_headers)
  _twofold_add_headers(twofold_headers)
  if(BUILD_TESTING)
    find_package(GTest REQUIRED)
    _twofold_add_headers(twofold_test_headers <gmock/gmock.h>)
    target_compile_options(twofold_test_headers PRIVATE -O0)
    target_link_libraries(twofold_test_headers PRIVATE GTest::gmock)
  endif()
  _twofold_reuse_headers(${PROJECT_SOURCE_DIR})
endfunction()
