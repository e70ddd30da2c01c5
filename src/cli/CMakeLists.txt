find_package(tomlplusplus REQUIRED)

# twofold-bench parses its flags with this too.
add_library(twofold_flags STATIC bench_arguments.cpp flags.cpp)
target_link_libraries(twofold_flags PUBLIC twofold_core CLI11::CLI11)

add_executable(twofold bench_command.cpp command_line.cpp compile_command.cpp configuration.cpp
               devices_command.cpp main.cpp manual.cpp saved_cases.cpp report_command.cpp run_command.cpp screen_command.cpp)
target_link_libraries(twofold PRIVATE twofold_campaign twofold_flags twofold_screen
                      twofold_monitor twofold_ptx twofold_report)
twofold_embed(twofold manPageFrame twofold.1.in)
target_compile_definitions(twofold PRIVATE TWOFOLD_VERSION="${PROJECT_VERSION}")
if(CUDAToolkit_FOUND)
  set_source_files_properties(saved_cases.cpp PROPERTIES COMPILE_DEFINITIONS TWOFOLD_HAS_CUDA)
endif()
# These run once and briefly, and CLI11 and toml++ take long to optimise.
set_source_files_properties(bench_arguments.cpp command_line.cpp configuration.cpp flags.cpp
                            PROPERTIES COMPILE_OPTIONS -O0)

if(TWOFOLD_WITH_REALTIME)
  target_sources(twofold PRIVATE realtime/gantt_chart.cpp realtime/govern_command.cpp
                 realtime/schedule_command.cpp realtime/schedule_views.cpp)
else()
  target_sources(twofold PRIVATE realtime/absent.cpp)
endif()
if(TARGET twofold-gles)
  add_dependencies(twofold twofold-gles)
endif()
