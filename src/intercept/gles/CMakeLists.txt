# It serves the governor.
if(NOT TWOFOLD_WITH_REALTIME)
  return()
endif()

# Only for the headers: the program brings the libraries.
find_path(TWOFOLD_EGL_HEADERS EGL/eglext.h)
find_path(TWOFOLD_GLES_HEADERS GLES3/gl3.h)
if(NOT TWOFOLD_EGL_HEADERS OR NOT TWOFOLD_GLES_HEADERS)
  message(STATUS "Without the headers of EGL and OpenGL ES, libtwofold-gles is not built")
  return()
endif()

add_library(twofold-gles MODULE hooks.cpp real.cpp scale.cpp small_buffer.cpp ../real_symbols.cpp)
target_include_directories(twofold-gles PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_include_directories(twofold-gles SYSTEM PRIVATE ${TWOFOLD_EGL_HEADERS} ${TWOFOLD_GLES_HEADERS})
target_link_libraries(twofold-gles PRIVATE ${CMAKE_DL_LIBS})
target_link_options(twofold-gles PRIVATE -static-libstdc++ LINKER:--gc-sections LINKER:-Bsymbolic
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
