# Static libraries, so that a program which reads pictures needs nothing more where it runs.
find_path(STB_INCLUDE_DIR stb/stb_image.h REQUIRED)
find_library(STB_ARCHIVE libstb.a REQUIRED)
find_library(JPEG_ARCHIVE libjpeg.a REQUIRED)
find_library(ZLIB_ARCHIVE libz.a REQUIRED)
add_library(twofold_image_codec STATIC codec.cpp jpeg.cpp png.cpp)
target_include_directories(twofold_image_codec SYSTEM PRIVATE ${STB_INCLUDE_DIR})
target_link_libraries(twofold_image_codec PUBLIC twofold_support
                      PRIVATE ${STB_ARCHIVE} ${JPEG_ARCHIVE} ${ZLIB_ARCHIVE})

add_library(twofold_image_files STATIC files.cpp)
add_library(Twofold::image ALIAS twofold_image_files)
target_link_libraries(twofold_image_files PRIVATE twofold_image_codec)

twofold_add_component(twofold_image context.cpp weights.cpp)
