find_package(OpenCL REQUIRED)

add_library(opencl_client_scenarios OBJECT
  client/client.cpp client/event_scenarios.cpp client/failure_scenarios.cpp client/launch_scenarios.cpp
  client/lifetime_scenarios.cpp client/main.cpp client/memory_scenarios.cpp
  client/observer_scenarios.cpp client/program_scenarios.cpp client/stress_scenarios.cpp
  client/unordered_scenarios.cpp client/watch_scenarios.cpp)
target_include_directories(opencl_client_scenarios PUBLIC ${PROJECT_SOURCE_DIR}/tests ${OpenCL_INCLUDE_DIRS})
target_compile_options(opencl_client_scenarios PRIVATE -O0)

add_executable(opencl_client client/linked_api.cpp)
target_link_libraries(opencl_client PRIVATE opencl_client_scenarios OpenCL::OpenCL)
add_executable(opencl_client_dlopen client/loaded_api.cpp)
target_link_libraries(opencl_client_dlopen PRIVATE opencl_client_scenarios ${CMAKE_DL_LIBS})
set_target_properties(opencl_client opencl_client_dlopen PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests SKIP_BUILD_RPATH ON)

add_library(twofold_protected_run STATIC protected_run.cpp)
target_include_directories(twofold_protected_run PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(twofold_protected_run PUBLIC twofold_support GTest::gmock nlohmann_json::nlohmann_json)
target_compile_options(twofold_protected_run PRIVATE -O0)
add_dependencies(twofold_protected_run opencl_client opencl_client_dlopen)

twofold_add_test(intercept_scenario_test SOURCES scenario_test.cpp LIBRARIES twofold_protected_run SLOW *_Rmt*)
twofold_add_test(intercept_test SOURCES fault_test.cpp process_test.cpp LIBRARIES twofold_protected_run)
twofold_add_test(intercept_fail_closed_test SOURCES fail_closed_test.cpp LIBRARIES twofold_failure_sweep
                 SLOW *AtEveryCall*)
twofold_add_test(intercept_transparency_test SOURCES transparency_test.cpp LIBRARIES twofold_protected_run)

twofold_add_opencl_layer(poor-device-opencl-layer poor_device_layer.cpp)
twofold_add_test(intercept_watch_test SOURCES watch_test.cpp LIBRARIES twofold_protected_run)
add_dependencies(intercept_watch_test poor-device-opencl-layer failing-opencl-layer)

twofold_add_opencl_layer(extension-opencl-layer extension_layer.cpp)
twofold_add_test(intercept_entry_point_test SOURCES entry_point_test.cpp LIBRARIES twofold_protected_run)
target_compile_definitions(intercept_entry_point_test PRIVATE INSTALLED_HEADERS="${OpenCL_INCLUDE_DIR}/CL")
add_dependencies(intercept_entry_point_test extension-opencl-layer)
