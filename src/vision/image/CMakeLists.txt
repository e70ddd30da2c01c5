# Static libraries, so that a program which reads pictures needs nothing more where it runs.
find_library(PNG_ARCHIVE libpng.a REQUIRED)
find_library(JPEG_ARCHIVE libjpeg.a REQUIRED)
find_library(ZLIB_ARCHIVE libz.a REQUIRED)
add_library(twofold_image_codec STATIC codec.cpp jpeg.cpp orientation.cpp png.cpp)
target_link_libraries(twofold_image_codec PUBLIC twofold_support
                      PRIVATE ${PNG_ARCHIVE} ${JPEG_ARCHIVE} ${ZLIB_ARCHIVE})

add_library(twofold_image_files STATIC files.cpp)
add_library(Twofold::image ALIAS twofold_image_files)
target_link_libraries(twofold_image_files PRIVATE twofold_image_codec)

twofold_add_component(twofold_image context.cpp weights.cpp)
