twofold_add_test(cli_test
  SOURCES bundle_test.cpp compile_test.cpp degraded_test.cpp devices_test.cpp
          outputs_test.cpp run_test.cpp schemes_test.cpp usage_test.cpp watch_test.cpp
  LIBRARIES twofold_protected_run)

foreach(example classify-packets governed-cameras guarded-kmeans perception raytrace scheduled-cameras tiled-flow)
  if(TARGET ${example})
    add_test(NAME help_of_${example} COMMAND ${example} --help)
  endif()
endforeach()
