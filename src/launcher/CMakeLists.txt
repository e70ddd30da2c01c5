add_library(twofold_launcher STATIC acceptance.cpp child_process.cpp collector.cpp descendants.cpp driver_watch.cpp
            environment.cpp follow.cpp unmatched_settings.cpp)
target_link_libraries(twofold_launcher PUBLIC twofold_core)
add_dependencies(twofold_launcher twofold-intercept)
