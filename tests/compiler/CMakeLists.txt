add_library(twofold_compiler_test_support STATIC compile.cpp)
target_link_libraries(twofold_compiler_test_support PUBLIC twofold_core)
twofold_embed(twofold_compiler_test_support languageKernels language.cl)

twofold_add_test(compiler_test
  SOURCES manifest_test.cpp printer_test.cpp vendor_test.cpp verdict_test.cpp
  LIBRARIES twofold_compiler_test_support twofold_core)
twofold_add_test(compiler_execution_test
  SOURCES execution_test.cpp
  LIBRARIES twofold_compiler_test_support twofold_core)
add_test(NAME compiler_execution_rmt COMMAND compiler_execution_test)
twofold_set_test_environment(compiler_execution_rmt)
set_property(TEST compiler_execution_rmt APPEND PROPERTY ENVIRONMENT TEST_MULTITHREADING=1)
set_tests_properties(compiler_execution_rmt PROPERTIES LABELS slow TIMEOUT 3600)
twofold_add_test(same_program_test
  SOURCES same_program_test.cpp stored_bundle_test.cpp
  LIBRARIES twofold_core)
target_compile_definitions(same_program_test PRIVATE BUNDLES="${CMAKE_CURRENT_SOURCE_DIR}/bundles")
