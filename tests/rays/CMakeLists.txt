if(NOT TWOFOLD_CAN_OFFLOAD)
  return()
endif()

# Like a user's program, it links the kit with the shared runtime.
twofold_add_test(rays_tests SOURCES example_test.cpp obj_test.cpp render_test.cpp trace_test.cpp
                 LIBRARIES Twofold::rays twofold_embree twofold_image_codec SLOW *Slow*)
twofold_enable_offload(rays_tests)
target_precompile_headers(rays_tests PRIVATE kit.h)
add_dependencies(rays_tests raytrace)

if(TARGET fake_cuda)
  foreach(name cuda_rays_tests gpu_rays_tests)
    if(name MATCHES "^cuda_")
      add_test(NAME ${name} COMMAND rays_tests --gtest_filter=Agent*:-*Slow*)
    else()
      add_test(NAME ${name} COMMAND rays_tests --gtest_filter=Agent*)
    endif()
    twofold_set_test_environment(${name})
    set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT TWOFOLD_DEVICE=CUDA)
  endforeach()
  twofold_use_fake_cuda(cuda_rays_tests)
  set_tests_properties(gpu_rays_tests PROPERTIES LABELS gpu SKIP_REGULAR_EXPRESSION "there is no device")

  add_test(NAME cuda_rays_suite COMMAND twofold bench --suite rays --quick --device CUDA)
  twofold_set_test_environment(cuda_rays_suite)
  twofold_use_fake_cuda(cuda_rays_suite)
endif()
add_test(NAME rays_probe COMMAND twofold-rays-probe cpu quick traversals)

# Needs libclang-rt-22-dev. Small OBJ files are good seeds.
add_executable(obj-fuzzer EXCLUDE_FROM_ALL obj_fuzzer.cpp ${PROJECT_SOURCE_DIR}/src/vision/rays/obj.cpp
               ${PROJECT_SOURCE_DIR}/src/vision/rays/scene.cpp)
target_link_libraries(obj-fuzzer PRIVATE twofold_image_codec)
target_compile_options(obj-fuzzer PRIVATE -O1 -Wno-psabi -fsanitize=fuzzer,address,undefined)
target_link_options(obj-fuzzer PRIVATE -fsanitize=fuzzer,address,undefined)
