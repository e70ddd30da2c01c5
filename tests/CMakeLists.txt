find_package(GTest REQUIRED)

# twofold_add_test(NAME SOURCES ... LIBRARIES ...) builds a GoogleTest program into tests/, from
# where it finds bin/ and lib/ as the product does. Each program is one CTest test, because starting
# an OpenCL driver costs more than most cases do.
function(twofold_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${test_SOURCES})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name} PRIVATE ${test_LIBRARIES} GTest::gmock GTest::gtest_main)
  # Tests spend their time in the product; optimising them only slows the build.
  target_compile_options(${name} PRIVATE -O0)
  list(LENGTH test_SOURCES source_count)
  if(source_count GREATER 2)
    twofold_precompile(${name} <gmock/gmock.h>)
  endif()
  add_dependencies(${name} twofold)
  add_test(NAME ${name} COMMAND ${name})
  twofold_set_test_environment(${name})
endfunction()

function(twofold_set_test_environment name)
  set_tests_properties(${name} PROPERTIES TIMEOUT 900
                       ENVIRONMENT TWOFOLD_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache)
endfunction()

add_subdirectory(compiler)
add_subdirectory(device)
add_subdirectory(runtime)
add_subdirectory(intercept)
add_subdirectory(cli)
add_subdirectory(report)
add_subdirectory(programs)
# The fake driver has the signatures of CUDA 13.
if(CUDAToolkit_FOUND AND CUDAToolkit_VERSION_MAJOR EQUAL 13)
  add_subdirectory(cuda)
endif()
add_subdirectory(ptx)
add_subdirectory(faults)
add_subdirectory(guards)
add_subdirectory(screen)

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
