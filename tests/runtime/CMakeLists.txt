twofold_add_test(runtime_tests
  SOURCES bundle_test.cpp cache_test.cpp checker_test.cpp geometry_test.cpp journal_test.cpp mirror_test.cpp
          partitions_test.cpp placement_test.cpp recovery_test.cpp rig.cpp sampling_test.cpp session_test.cpp state_lock_test.cpp
  LIBRARIES twofold_core)
if(CUDAToolkit_FOUND)
  target_sources(runtime_tests PRIVATE launch_log_test.cpp)
endif()
