# They compare with the optimum that the benchmarks find.
if(NOT TWOFOLD_WITH_BENCHMARKS)
  return()
endif()

twofold_add_test(schedule_tests
  SOURCES checker.cpp command_test.cpp execution_test.cpp planner_test.cpp
  LIBRARIES twofold_schedule_optimum twofold_core twofold_protected_run)
add_dependencies(schedule_tests scheduled-cameras twofold-bench)
target_compile_definitions(schedule_tests PRIVATE SAMPLE_PLAN="${PROJECT_SOURCE_DIR}/examples/cameras/plan.toml")

if(TARGET fake_cuda)
  add_test(NAME cuda_schedule_tests COMMAND schedule_tests --gtest_filter=OnDevice.*)
  add_test(NAME gpu_schedule_tests COMMAND schedule_tests --gtest_filter=OnDevice.*)
  foreach(name cuda_schedule_tests gpu_schedule_tests)
    twofold_set_test_environment(${name})
    set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT TWOFOLD_DEVICE=CUDA)
  endforeach()
  twofold_use_fake_cuda(cuda_schedule_tests)
  set_tests_properties(gpu_schedule_tests PROPERTIES LABELS gpu SKIP_REGULAR_EXPRESSION "there is no device")
endif()

twofold_add_fuzzer(plan-fuzzer plan_fuzzer.cpp LIBRARIES twofold_core
                   READERS src/realtime/schedule/plan.cpp src/realtime/schedule/plan_file.cpp)
