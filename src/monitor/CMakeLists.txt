add_library(twofold_monitor STATIC announcer.cpp metrics.cpp metrics_server.cpp monitor.cpp status.cpp)
target_link_libraries(twofold_monitor PUBLIC twofold_launcher twofold_report PRIVATE ${CMAKE_DL_LIBS})
# Only for its header: the library is loaded if an endpoint is asked for.
find_path(MICROHTTPD_INCLUDE_DIR microhttpd.h REQUIRED)
target_include_directories(twofold_monitor SYSTEM PRIVATE ${MICROHTTPD_INCLUDE_DIR})
