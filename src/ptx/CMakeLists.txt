add_library(twofold_ptx STATIC declarations.cpp lexer.cpp linker.cpp literals.cpp module_index.cpp parser.cpp syntax.cpp
            accesses/doubt.cpp)
target_link_libraries(twofold_ptx PUBLIC twofold_support)

# This is linked into users' processes, which may hold other versions of these libraries.
find_library(TWOFOLD_STATIC_LZ4 liblz4.a REQUIRED)
find_library(TWOFOLD_STATIC_ZSTD libzstd.a REQUIRED)
add_library(twofold_fatbin STATIC cubin.cpp fatbin.cpp kernel_traits.cpp module_state.cpp
            accesses/conditions.cpp accesses/machine_code_accesses.cpp accesses/machine_program.cpp
            accesses/machine_state.cpp accesses/machine_step.cpp
            accesses/origins.cpp accesses/ptx_accesses.cpp)
target_link_libraries(twofold_fatbin PUBLIC twofold_ptx PRIVATE ${TWOFOLD_STATIC_LZ4} ${TWOFOLD_STATIC_ZSTD})
target_link_options(twofold_fatbin INTERFACE LINKER:--exclude-libs,liblz4.a LINKER:--exclude-libs,libzstd.a)
