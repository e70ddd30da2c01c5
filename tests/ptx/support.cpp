#include "ptx/support.h"

#include <filesystem>
#include <stdexcept>

#include "runtime/kernels/compiler_client.h"
#include "support/files.h"
#include "support/text.h"

namespace twofold {

std::string moduleWith(const std::string& code, const std::string& declarations) {
  return formatted(R"(.version 8.0
.target sm_90
.address_size 64
{}
.entry k(.param .u64 pa, .param .u64 pb, .param .u64 pc, .param .align 8 .b8 pair[16]) {{
  .reg .pred p, q; .reg .b32 r, s, t; .reg .b64 a, b, c, x, y, z;
  ld.param.u64 a, [pa]; ld.param.u64 b, [pb]; ld.param.u64 c, [pc]; mov.u32 t, %tid.x;
  {}
}}
)",
                   declarations, code);
}

CompileResult compilePtx(const std::string& text, const Variant& variant) {
  constexpr uint32_t kHopper = 9;
  return runCompiler({.source = {.language = Language::Ptx, .name = "k.ptx", .text = text},
                      .target = {Architecture::Nvidia, kHopper},
                      .variant = variant});
}

KernelManifest manifestFor(const std::string& code, const std::string& declarations) {
  const CompileResult result = compilePtx(moduleWith(code, declarations));
  if (result.kernels.empty()) throw std::runtime_error("no kernel was compiled: " + result.error);
  return result.kernels.back();
}

std::string compiledFile(const std::string& name) {
  const std::filesystem::path tests = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  return readFile(tests / "cuda-files" / name, size_t{1} << 24);
}

}  // namespace twofold
