add_library(twofold_manifest STATIC codec.cpp)
target_link_libraries(twofold_manifest PUBLIC twofold_support PRIVATE nlohmann_json::nlohmann_json)
