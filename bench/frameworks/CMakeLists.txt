twofold_add_suite(twofold_frameworks_suite suite.cpp watch_suite.cpp workload_pair.cpp workload_process.cpp
                  workloads.cpp)
target_link_libraries(twofold_frameworks_suite PRIVATE nlohmann_json::nlohmann_json)
twofold_embed(twofold_frameworks_suite frameworkWorkloads workloads.py)
