add_library(twofold_report STATIC
  campaign_reader.cpp campaign_record.cpp campaign_summary.cpp campaign_writer.cpp json.cpp
  json_field.cpp outcome_counts.cpp phrases.cpp record_kind.cpp run_outcome.cpp summary.cpp table.cpp)
target_link_libraries(twofold_report PUBLIC twofold_support PRIVATE nlohmann_json::nlohmann_json)
