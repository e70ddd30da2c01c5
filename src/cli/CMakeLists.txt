find_package(tomlplusplus REQUIRED)

add_executable(twofold compile_command.cpp configuration.cpp devices_command.cpp main.cpp
               gantt_chart.cpp report_command.cpp run_command.cpp schedule_command.cpp schedule_views.cpp
               govern_command.cpp manual.cpp screen_command.cpp)
target_link_libraries(twofold PRIVATE twofold_bench twofold_campaign twofold_screen
                      twofold_launcher twofold_ptx twofold_report CLI11::CLI11)
twofold_embed(twofold manPageFrame twofold.1.in)
target_compile_definitions(twofold PRIVATE TWOFOLD_VERSION="${PROJECT_VERSION}")
if(TARGET twofold-gles)
  add_dependencies(twofold twofold-gles)
endif()
