# For the presets `address` and `thread`, which scripts/sanitize builds and runs.
set(TWOFOLD_SANITIZE "" CACHE STRING "What clang's -fsanitize gets; empty for none")

if(TWOFOLD_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -gline-tables-only -fno-omit-frame-pointer")
  add_compile_options(-fsanitize=${TWOFOLD_SANITIZE} -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
  # Shared, because the interceptor is also preloaded into programs that have none, such as a linker.
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so
                  OUTPUT_VARIABLE runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
  cmake_path(GET runtime PARENT_PATH runtimes)
  add_link_options(-fsanitize=${TWOFOLD_SANITIZE} -shared-libsan LINKER:-rpath,${runtimes})
endif()

# twofold_runs(TARGET PROGRAM) builds a program that the target starts. A sanitized build gets copies
# of the plain build's instead.
function(twofold_runs target program)
  if(NOT TWOFOLD_SANITIZE)
    add_dependencies(${target} ${program})
  endif()
endfunction()
