find_package(tomlplusplus REQUIRED)

twofold_add_component(twofold_schedule energy.cpp executor.cpp plan.cpp plan_file.cpp planner.cpp
                      profiler.cpp search.cpp timeline.cpp)
# It only reads a small file, and toml++ takes long to optimise.
set_source_files_properties(plan_file.cpp PROPERTIES COMPILE_OPTIONS -O0)
