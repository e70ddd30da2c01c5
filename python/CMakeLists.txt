# What scikit-build-core builds: the command, its compiler and the preloaded library, inside the
# Python package. They find each other by relative path there too.
cmake_minimum_required(VERSION 3.25)

set(TWOFOLD_BUILT "" CACHE PATH "A build folder to take the programs from, instead of compiling them")
if(TWOFOLD_BUILT)
  project(TwofoldWheel NONE)
  find_program(CMAKE_STRIP strip REQUIRED)
  set(built ${TWOFOLD_BUILT})
  add_custom_target(wheel)
else()
  find_program(TWOFOLD_CLANG clang-22)
  if(NOT TWOFOLD_CLANG)
    message(FATAL_ERROR "Building Twofold needs clang 22, LLVM 22 and the other packages that "
                        "scripts/demo installs. The wheel from scripts/package needs none of them.")
  endif()
  # scikit-build-core sets CXX to the compiler that built Python, which is GCC as a rule.
  if(NOT CMAKE_CXX_COMPILER AND NOT "$ENV{CXX}" MATCHES clang)
    set(CMAKE_C_COMPILER clang-22)
    set(CMAKE_CXX_COMPILER clang++-22)
  endif()
  find_program(CMAKE_CXX_COMPILER_LAUNCHER ccache)
  if(NOT CMAKE_CXX_COMPILER_LAUNCHER)
    set(CMAKE_CXX_COMPILER_LAUNCHER "")
  endif()
  project(TwofoldWheel C CXX)
  set(TWOFOLD_WITH_REALTIME OFF CACHE BOOL "")
  set(built ${PROJECT_BINARY_DIR}/twofold)
  add_subdirectory(.. ${built} EXCLUDE_FROM_ALL)
  add_custom_target(wheel)
  add_dependencies(wheel twofold twofold-compile twofold-intercept)
  find_package(CUDAToolkit 13.0 QUIET)
  if(NOT CUDAToolkit_FOUND AND NOT TWOFOLD_WITHOUT_CUDA)
    message(FATAL_ERROR "The CUDA 13 toolkit was not found, so this wheel could protect no CUDA program. "
                        "Put nvcc on the PATH, or accept that with -Ccmake.define.TWOFOLD_WITHOUT_CUDA=ON.")
  endif()
endif()

foreach(file bin/twofold bin/twofold-compile lib/libtwofold-intercept.so)
  cmake_path(GET file PARENT_PATH folder)
  install(PROGRAMS ${built}/${file} DESTINATION twofold/${folder} COMPONENT wheel)
  install(CODE "execute_process(COMMAND \"${CMAKE_STRIP}\" \"\${CMAKE_INSTALL_PREFIX}/twofold/${file}\"
                                COMMAND_ERROR_IS_FATAL ANY)" COMPONENT wheel)
endforeach()
