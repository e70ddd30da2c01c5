# twofold_embed(TARGET FUNCTION FILE) adds `std::string_view twofold::embedded::FUNCTION()`, which
# returns the bytes of FILE, to TARGET.
function(twofold_embed target function file)
  cmake_path(ABSOLUTE_PATH file)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/embedded_${function}.cpp)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DFUNCTION=${function} -DINPUT=${file} -DOUTPUT=${output}
            -P ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/WriteEmbedded.cmake
    DEPENDS ${file} ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/WriteEmbedded.cmake
    VERBATIM)
  target_sources(${target} PRIVATE ${output})
endfunction()

# twofold_embed_digest(TARGET FUNCTION FILE...) embeds a digest of the files instead.
function(twofold_embed_digest target function)
  set(digest ${CMAKE_CURRENT_BINARY_DIR}/${function}.txt)
  add_custom_command(
    OUTPUT ${digest}
    COMMAND ${CMAKE_COMMAND} "-DINPUTS=${ARGN}" -DOUTPUT=${digest}
            -P ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/WriteDigest.cmake
    DEPENDS ${ARGN}
    VERBATIM)
  twofold_embed(${target} ${function} ${digest})
endfunction()

# twofold_embed_as_ptx(TARGET FUNCTION [FOR_HOPPER] FILE...) embeds the OpenCL C files, compiled
# together to PTX, so that both back ends run the same source.
function(twofold_embed_as_ptx target function)
  cmake_parse_arguments(PARSE_ARGV 2 given FOR_HOPPER "" "")
  set(level -march=sm_70 -Xclang -target-feature -Xclang +ptx70)
  if(given_FOR_HOPPER)
    set(level -march=sm_90 -Xclang -target-feature -Xclang +ptx78)
  endif()
  find_program(TWOFOLD_CLANG NAMES clang-22 clang REQUIRED)
  set(files ${PROJECT_SOURCE_DIR}/src/device/cuda/opencl_builtins.cl)
  foreach(file IN LISTS given_UNPARSED_ARGUMENTS)
    cmake_path(ABSOLUTE_PATH file)
    list(APPEND files ${file})
  endforeach()
  list(TRANSFORM files PREPEND --include= OUTPUT_VARIABLE includes)
  set(ptx ${CMAKE_CURRENT_BINARY_DIR}/${function}.ptx)
  add_custom_command(
    OUTPUT ${ptx}
    COMMAND ${TWOFOLD_CLANG} --target=nvptx64-nvidia-cuda ${level} -nogpulib -O2 -S -Werror
            -fno-ident ${includes} -x cl /dev/null -o ${ptx}
    DEPENDS ${files}
    VERBATIM)
  twofold_embed(${target} ${function} ${ptx})
endfunction()
