# Each part may use only those above it.
add_subdirectory(support)
add_subdirectory(manifest)
add_subdirectory(compiler)
add_subdirectory(runtime)
add_subdirectory(intercept)
add_subdirectory(report)
add_subdirectory(bench)
add_subdirectory(cli)
