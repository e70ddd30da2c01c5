# The planner's tests use these too.
add_library(twofold_schedule_optimum STATIC instances.cpp optimum.cpp)
target_include_directories(twofold_schedule_optimum INTERFACE ${PROJECT_SOURCE_DIR})
target_link_libraries(twofold_schedule_optimum PUBLIC twofold_core)

twofold_add_suite(twofold_schedule_suite suite.cpp)
target_link_libraries(twofold_schedule_suite PRIVATE twofold_schedule_optimum)
