add_library(twofold_ptx STATIC declarations.cpp lexer.cpp linker.cpp literals.cpp module_index.cpp parser.cpp syntax.cpp)
target_link_libraries(twofold_ptx PUBLIC twofold_support)

# This is linked into users' processes, which may hold other versions of these libraries.
find_library(TWOFOLD_STATIC_LZ4 liblz4.a REQUIRED)
find_library(TWOFOLD_STATIC_ZSTD libzstd.a REQUIRED)
add_library(twofold_fatbin STATIC fatbin.cpp kernel_traits.cpp loaded_addresses.cpp module_state.cpp)
target_link_libraries(twofold_fatbin PUBLIC twofold_support PRIVATE ${TWOFOLD_STATIC_LZ4} ${TWOFOLD_STATIC_ZSTD})
target_link_options(twofold_fatbin INTERFACE LINKER:--exclude-libs,liblz4.a LINKER:--exclude-libs,libzstd.a)
