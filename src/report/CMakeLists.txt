add_library(twofold_report STATIC json.cpp run_outcome.cpp summary.cpp table.cpp)
target_link_libraries(twofold_report PUBLIC twofold_support PRIVATE nlohmann_json::nlohmann_json)
