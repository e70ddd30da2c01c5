add_library(twofold_report STATIC
  campaign_caveats.cpp campaign_reader.cpp campaign_record.cpp campaign_summary.cpp campaign_writer.cpp comparison.cpp criteria.cpp
  fleet.cpp fleet_summary.cpp json.cpp json_field.cpp kernel_groups.cpp kernel_listing.cpp
  origin_reader.cpp outcome_counts.cpp overview.cpp phrases.cpp record_head.cpp
  record_kind.cpp record_set.cpp
  run_outcome.cpp run_reader.cpp sampling.cpp summary.cpp table.cpp vulnerability.cpp
  watch_summary.cpp wrapping.cpp
  page/campaign_section.cpp page/comparison_section.cpp page/fleet_section.cpp page/html.cpp page/limits_section.cpp
  page/page.cpp page/run_section.cpp page/unit_map.cpp page/verdicts.cpp page/widgets.cpp)
target_link_libraries(twofold_report PUBLIC twofold_support nlohmann_json::nlohmann_json)
twofold_embed(twofold_report pageStyle page/page.css)
