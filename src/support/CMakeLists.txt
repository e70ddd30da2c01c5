add_library(twofold_support STATIC csv.cpp descriptor_passing.cpp digest.cpp file_kind.cpp files.cpp initial_environment.cpp installation.cpp numbers.cpp
            origin.cpp outputs.cpp preloading.cpp range_set.cpp run_host.cpp
            state_lock.cpp subprocess.cpp symbols.cpp terminal.cpp text.cpp)
target_include_directories(twofold_support PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(twofold_support PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
# Only text.cpp instantiates fmt, so that no libfmt is loaded into a user's process.
set_source_files_properties(text.cpp PROPERTIES COMPILE_DEFINITIONS FMT_HEADER_ONLY)
set_source_files_properties(origin.cpp PROPERTIES COMPILE_DEFINITIONS TWOFOLD_VERSION="${PROJECT_VERSION}")
target_compile_options(twofold_support PUBLIC "-DFMT_ASSERT(condition,message)=")
