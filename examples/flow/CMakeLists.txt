# Whoever links these also links the runtime: the program the shared library, the benchmark its own.
add_library(twofold_flow STATIC flow.cpp views.cpp)
target_include_directories(twofold_flow PUBLIC .. ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(twofold_flow PUBLIC twofold_report)
twofold_embed(twofold_flow flowSource flow.cl)
twofold_embed_as_ptx(twofold_flow flowPtx flow.cl)

find_library(TWOFOLD_STB NAMES libstb.a stb REQUIRED)
add_executable(tiled-flow main.cpp image_files.cpp)
target_link_libraries(tiled-flow PRIVATE twofold_flow Twofold::runtime CLI11::CLI11 ${TWOFOLD_STB})
# It only parses arguments and prints, and CLI11 takes long to optimise.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
