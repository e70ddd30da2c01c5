add_executable(spawner spawner.cpp)
# One names a driver, as a program must that opens it, and the other does not.
add_executable(static_with_driver static_program.c)
target_compile_definitions(static_with_driver PRIVATE TEXT="libcuda.so.1")
add_executable(static_plain static_program.c)
target_compile_definitions(static_plain PRIVATE TEXT="plain")
foreach(program static_with_driver static_plain)
  set_target_properties(${program} PROPERTIES COMPILE_OPTIONS "" LINK_OPTIONS -static)
endforeach()
set_target_properties(spawner static_with_driver static_plain PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_dependencies(twofold_protected_run spawner)

add_executable(linked_program linked_program.cpp)
target_link_libraries(linked_program PRIVATE Twofold::runtime)
find_package(OpenCL REQUIRED)
add_executable(launch_on_fault launch_on_fault.cpp)
target_link_libraries(launch_on_fault PRIVATE Twofold::runtime OpenCL::OpenCL)
target_compile_definitions(launch_on_fault PRIVATE CL_TARGET_OPENCL_VERSION=120)
set_target_properties(linked_program launch_on_fault PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

twofold_add_test(launcher_test SOURCES children_test.cpp collector_test.cpp linked_test.cpp monitor_test.cpp origin_test.cpp
                 LIBRARIES twofold_protected_run twofold_monitor)
add_dependencies(launcher_test launch_on_fault linked_program static_with_driver static_plain)
