cmake_minimum_required(VERSION 3.25)
project(Twofold VERSION 0.1.0 LANGUAGES C CXX)

option(TWOFOLD_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)
include(CTest)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
# The programs find each other and the libraries by relative path.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)
if(TWOFOLD_WARNINGS_AS_ERRORS)
  add_compile_options(-Werror)
endif()

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(CLI11 REQUIRED)
# Only for its headers and for tests: the driver is loaded at run time.
find_package(CUDAToolkit 13.0 QUIET)
include(cmake/Embed.cmake)

# Most of the time for a file goes into the standard library's headers.
function(twofold_precompile target)
  target_precompile_headers(${target} PRIVATE <algorithm> <chrono> <deque> <filesystem> <functional>
                            <map> <memory> <mutex> <optional> <set> <span> <variant> <fmt/core.h> ${ARGN})
endfunction()

add_subdirectory(src)
add_subdirectory(examples)
if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
