#include "compile.h"

#include <stdexcept>

#include "runtime/kernels/compiler_client.h"
#include "support/text.h"

namespace twofold {

CompileRequest requestFor(std::string_view source, Architecture architecture,
                          const std::string& options) {
  constexpr uint32_t kAmpere = 8;
  return {.source = {.text = std::string(source), .options = splitOptions(options)},
          .target = {architecture,
                     architecture == Architecture::Nvidia ? kAmpere : 0,
                     {"cl_khr_fp64", "__opencl_c_fp64", "cl_khr_fp16", "__opencl_c_images"}}};
}

CompileResult compileOrThrow(const CompileRequest& request) {
  CompileResult result = runCompiler(request);
  if (result.kernels.empty()) throw std::runtime_error("no kernel was compiled: " + result.error);
  return result;
}

KernelManifest manifestOf(std::string_view source, const std::string& options) {
  return compileOrThrow(requestFor(source, Architecture::Nvidia, options)).kernels.front();
}

}  // namespace twofold
