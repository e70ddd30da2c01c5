find_package(GTest REQUIRED)

# twofold_add_test(NAME SOURCES ... LIBRARIES ...) builds a GoogleTest program into tests/, from
# where it finds bin/ and lib/ as the product does. Each program is one CTest test, because starting
# an OpenCL driver costs more than most cases do. The cases that match SLOW go to NAME_slow.
function(twofold_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "SLOW" "SOURCES;LIBRARIES")
  add_executable(${name} ${test_SOURCES})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name} PRIVATE ${test_LIBRARIES} GTest::gmock GTest::gtest_main)
  # Tests spend their time in the product; optimising them only slows the build.
  target_compile_options(${name} PRIVATE -O0)
  add_dependencies(${name} twofold)
  if(test_SLOW)
    set(quick --gtest_filter=-${test_SLOW})
    add_test(NAME ${name}_slow COMMAND ${name} --gtest_filter=${test_SLOW})
    twofold_set_test_environment(${name}_slow)
    set_tests_properties(${name}_slow PROPERTIES LABELS slow TIMEOUT 3600)
  endif()
  add_test(NAME ${name} COMMAND ${name} ${quick})
  twofold_set_test_environment(${name})
endfunction()

function(twofold_set_test_environment name)
  set_tests_properties(${name} PROPERTIES TIMEOUT 900
                       ENVIRONMENT TWOFOLD_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache)
endfunction()

# twofold_add_fuzzer(NAME MAIN READERS ... LIBRARIES ...) adds a libFuzzer target, which is built only
# on request and needs libclang-rt-22-dev. READERS, from the project's root, are compiled again with
# the sanitizers.
function(twofold_add_fuzzer name main)
  if(NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang)
    return()
  endif()
  cmake_parse_arguments(PARSE_ARGV 2 fuzzer "" "" "READERS;LIBRARIES")
  list(TRANSFORM fuzzer_READERS PREPEND ${PROJECT_SOURCE_DIR}/)
  add_library(${name}-readers OBJECT EXCLUDE_FROM_ALL ${fuzzer_READERS})
  # Otherwise clang-tidy would check them twice.
  set_target_properties(${name}-readers PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  target_include_directories(${name}-readers PUBLIC ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/examples)
  target_link_libraries(${name}-readers PUBLIC ${fuzzer_LIBRARIES} twofold_support)
  target_compile_options(${name}-readers PUBLIC -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
  add_executable(${name} EXCLUDE_FROM_ALL ${main})
  target_link_libraries(${name} PRIVATE ${name}-readers)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer,address,undefined)
endfunction()

add_subdirectory(compiler)
add_subdirectory(device)
add_subdirectory(runtime)
add_subdirectory(intercept)
add_subdirectory(cli)
add_subdirectory(install)
add_subdirectory(report)
add_subdirectory(programs)
# The fake driver has the signatures of CUDA 13.
if(CUDAToolkit_FOUND AND CUDAToolkit_VERSION_MAJOR EQUAL 13)
  add_subdirectory(cuda)
endif()
add_subdirectory(ptx)
add_subdirectory(faults)
add_subdirectory(rmt)
add_subdirectory(guards)
add_subdirectory(screen)
add_subdirectory(schedule)
add_subdirectory(service)
add_subdirectory(tiling)
add_subdirectory(offload)
add_subdirectory(governor)

# The examples check their own results.
add_test(NAME example_protected_saxpy COMMAND protected-saxpy)
twofold_set_test_environment(example_protected_saxpy)
foreach(library clblast cublas)
  if(TARGET partitioned-${library})
    add_test(NAME example_partitioned_${library} COMMAND partitioned-${library})
    twofold_set_test_environment(example_partitioned_${library})
    set_tests_properties(example_partitioned_${library} PROPERTIES SKIP_RETURN_CODE 77)
  endif()
endforeach()
add_test(NAME demo COMMAND ${PROJECT_SOURCE_DIR}/scripts/demo --built ${PROJECT_BINARY_DIR})
twofold_set_test_environment(demo)
