if(NOT TARGET twofold_embree)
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
endif()

twofold_add_fuzzer(obj-fuzzer obj_fuzzer.cpp LIBRARIES twofold_image_codec
                   READERS src/vision/rays/obj.cpp src/vision/rays/scene.cpp)
if(TARGET obj-fuzzer)
  target_compile_options(obj-fuzzer-readers PUBLIC -Wno-psabi)
endif()
