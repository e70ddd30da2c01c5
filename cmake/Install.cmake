# The programs find each other and the libraries by relative path, so bin/ and lib/ are fixed.
include(CMakePackageConfigHelpers)

set(programs twofold twofold-compile twofold-bench twofold-launch-probe twofold-counted-probe
    twofold-offload-probe twofold-image-probe twofold-rays-probe
    twofold_library twofold-intercept twofold-gles twofold-offload-plugin)
set(archives twofold_offload_threads twofold_image_files twofold_image_codec twofold_rays twofold_support)
foreach(target IN LISTS programs archives)
  if(TARGET ${target})
    install(TARGETS ${target} RUNTIME DESTINATION bin LIBRARY DESTINATION lib ARCHIVE DESTINATION lib/twofold)
    list(APPEND installed_targets ${target})
  endif()
endforeach()
install(DIRECTORY include/twofold DESTINATION include)
install(DIRECTORY docs examples DESTINATION share/doc/twofold)
# Only the wheel needs __main__.py, which starts the command that is packed beside it.
install(DIRECTORY python/twofold DESTINATION lib/python3/dist-packages PATTERN __main__.py EXCLUDE
        PATTERN __pycache__ EXCLUDE)
install(DIRECTORY fleet DESTINATION share/twofold USE_SOURCE_PERMISSIONS)
install(FILES README.md CHANGELOG.md CONTRIBUTING.md LICENSE DESTINATION share/doc/twofold)
install(FILES LICENSE DESTINATION share/doc/twofold RENAME copyright)

function(_twofold_install_generated kind path)
  set(file ${PROJECT_BINARY_DIR}/share/${path})
  cmake_path(GET path PARENT_PATH folder)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/${folder})
  add_custom_command(OUTPUT ${file} COMMAND twofold generate ${kind} > ${file} DEPENDS twofold)
  add_custom_target(twofold_generated_${kind} DEPENDS ${file})
  add_dependencies(installed twofold_generated_${kind})
  install(FILES ${file} DESTINATION share/${folder})
endfunction()

# All that is installed, without tests and examples.
add_custom_target(installed ALL)
add_dependencies(installed ${installed_targets})
_twofold_install_generated(man man/man1/twofold.1)
_twofold_install_generated(bash bash-completion/completions/twofold)
_twofold_install_generated(zsh zsh/vendor-completions/_twofold)
_twofold_install_generated(fish fish/vendor_completions.d/twofold.fish)

if(TARGET twofold_rays)
  get_target_property(RAYS_COMPILE_OPTIONS twofold_rays INTERFACE_COMPILE_OPTIONS)
  get_property(RAYS_LINK_OPTIONS TARGET twofold_rays PROPERTY INTERFACE_LINK_OPTIONS)
endif()
configure_package_config_file(cmake/TwofoldConfig.cmake.in TwofoldConfig.cmake
                              INSTALL_DESTINATION lib/cmake/Twofold)
write_basic_package_version_file(TwofoldConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/TwofoldConfig.cmake ${PROJECT_BINARY_DIR}/TwofoldConfigVersion.cmake
        cmake/Offload.cmake DESTINATION lib/cmake/Twofold)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME twofold)
set(CPACK_PACKAGE_CONTACT "The Twofold project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "finds and survives a GPU's silent errors")
set(CPACK_PACKAGE_DESCRIPTION "Runs each kernel of an unmodified CUDA or OpenCL program twice, on disjoint
compute units. It compares the runs, recovers, and names the bad unit.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
file(CONFIGURE OUTPUT triggers CONTENT "activate-noawait ldconfig\n")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_BINARY_DIR}/triggers)
# These are loaded at run time, where dpkg-shlibdeps cannot see them.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ocl-icd-libopencl1 | libopencl1")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "pocl-opencl-icd | opencl-icd, libmicrohttpd12")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "clang-22, cmake, libtbb-dev, libjpeg-dev, libpng-dev, zlib1g-dev, glpk-utils, jq")
include(CPack)
