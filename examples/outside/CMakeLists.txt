# A project of its own, which uses an installed Twofold:
#   cmake -B build -DCMAKE_CXX_COMPILER=clang++-22 -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.25)
project(Outside CXX)

if(NOT TARGET Twofold::runtime)
  find_package(Twofold 0.2 REQUIRED COMPONENTS runtime guards image)
endif()

add_executable(outside main.cpp)
target_link_libraries(outside PRIVATE Twofold::runtime Twofold::guards Twofold::image)
twofold_enable_offload(outside)
