twofold_add_test(generated_test SOURCES generated_test.cpp kernel_generator.cpp LIBRARIES twofold_core SLOW *.AtLength*)
twofold_add_test(stress_test SOURCES stress_test.cpp LIBRARIES twofold_protected_run SLOW *.AtLength*)
twofold_add_test(abuse_test SOURCES kill_test.cpp limits_test.cpp LIBRARIES twofold_protected_run SLOW *.AtLength*)

# Runs the quick and the slow cases of a program on the fake CUDA driver too.
function(_twofold_repeat_on_fake_cuda program variable)
  add_test(NAME cuda_${program} COMMAND ${program} --gtest_filter=-*.AtLength*)
  add_test(NAME cuda_${program}_slow COMMAND ${program} --gtest_filter=*.AtLength*)
  foreach(name cuda_${program} cuda_${program}_slow)
    twofold_set_test_environment(${name})
    twofold_use_fake_cuda(${name})
    set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT ${variable})
  endforeach()
  set_tests_properties(cuda_${program}_slow PROPERTIES LABELS slow TIMEOUT 3600)
  add_dependencies(${program} cuda_client)
endfunction()

if(TARGET fake_cuda)
  _twofold_repeat_on_fake_cuda(stress_test STRESS_CLIENT=cuda_client)
endif()
if(TARGET fake_cuda AND TARGET CUDA::nvrtc)
  # The target itself would link the driver too.
  target_link_libraries(generated_test PRIVATE $<TARGET_FILE:CUDA::nvrtc>)
  target_compile_definitions(generated_test PRIVATE TWOFOLD_HAS_NVRTC)
  _twofold_repeat_on_fake_cuda(generated_test TWOFOLD_DEVICE=CUDA)
  # It takes four times as long as the rest, so only the slow test has it.
  set_property(TEST cuda_generated_test APPEND PROPERTY ENVIRONMENT_MODIFICATION FAKE_CUDA_PTXAS=unset:)
endif()

twofold_add_fuzzer(core-fuzzer core_fuzzer.cpp LIBRARIES twofold_report twofold_core
  READERS src/cli/configuration.cpp src/manifest/codec.cpp src/report/campaign_reader.cpp src/report/json_field.cpp
          src/report/record_kind.cpp src/report/run_reader.cpp src/runtime/kernels/bundle.cpp src/record/journal_reader.cpp
          src/runtime/kernels/program_source.cpp src/runtime/units/quarantine.cpp src/runtime/config/settings.cpp
          src/runtime/config/option_table.cpp src/support/numbers.cpp)

# What scripts/sanitize runs.
add_custom_target(sanitized)
add_dependencies(sanitized twofold-intercept stress_test intercept_scenario_test intercept_test)
if(TARGET fake_cuda)
  add_dependencies(sanitized cuda_scenario_test cuda_unchanged_test cuda_watch_test)
endif()
if(TWOFOLD_SANITIZE MATCHES address)
  add_dependencies(sanitized runtime_tests fault_tests)
endif()
