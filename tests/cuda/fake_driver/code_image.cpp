#include "cuda/fake_driver/code_image.h"

#include <cstring>

#include <elf.h>

#include "cuda/fake_driver/driver.h"
#include "ptx/fatbin.h"
#include "support/digest.h"
#include "support/files.h"
#include "support/subprocess.h"
#include "support/text.h"
#include "twofold/error.h"

namespace fake {
namespace {

std::string inverted(std::string_view text) {
  std::string bytes(text);
  for (char& byte : bytes) byte = static_cast<char>(~byte);
  return bytes;
}

std::string extractPtx(const twofold::ptx::Image& image) {
  using twofold::ptx::ImageKind;
  if (image.kind == ImageKind::Ptx) return std::string(image.bytes);
  if (image.kind == ImageKind::Cubin) {
    require(image.bytes[EI_OSABI] == static_cast<char>(ELFOSABI_STANDALONE),
            CUDA_ERROR_NO_BINARY_FOR_GPU);
    return inverted(image.bytes.substr(sizeof(Elf64_Ehdr)));
  }
  try {
    auto ptx = twofold::ptx::ptxIn(image.bytes, kArchitecture);
    require(ptx.has_value(), CUDA_ERROR_NO_BINARY_FOR_GPU);
    return std::move(*ptx);
  } catch (const twofold::UsageError& error) {
    throw Failure{CUDA_ERROR_INVALID_IMAGE, error.what()};
  }
}

void assemble(const std::string& ptxas, const std::string& ptx) {
  const twofold::TemporaryDirectory directory;
  const std::string path = directory.path() / "module.ptx";
  twofold::replaceFile(path, ptx);
  const char* target = ptx.find("sm_90a") != std::string::npos ? "sm_90a" : "sm_90";
  const twofold::SubprocessResult result =
      twofold::run({.command = {ptxas, "-O0", "-arch", target, "-o", path + ".cubin", path},
                    .environment = {{"LD_PRELOAD", std::nullopt}}});
  if (result.status != 0) throw Failure{CUDA_ERROR_INVALID_PTX, result.errors};
}

// Tests start hundreds of processes that load the same few modules.
void assembleOnce(const std::string& ptxas, const std::string& ptx) {
  const auto directory = twofold::environmentValue("FAKE_CUDA_ACCEPTED");
  if (!directory) return assemble(ptxas, ptx);
  const auto mark = std::filesystem::path(*directory) / twofold::digest({ptxas, ptx});
  if (std::filesystem::exists(mark)) return;
  assemble(ptxas, ptx);
  std::filesystem::create_directories(*directory);
  twofold::replaceFile(mark, "");
}

}  // namespace

std::string cubinFrom(std::string_view ptx) {
  Elf64_Ehdr header{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                                EV_CURRENT, ELFOSABI_STANDALONE},
                    .e_type = ET_EXEC,
                    .e_machine = EM_CUDA,
                    .e_shoff = sizeof header + ptx.size(),
                    .e_ehsize = sizeof header};
  return std::string(reinterpret_cast<const char*>(&header), sizeof header) + inverted(ptx);
}

std::string ptxOf(const void* image) {
  require(image != nullptr);
  std::string ptx = extractPtx(twofold::ptx::imageAt(image));
  require(ptx.find(".version") != std::string::npos, CUDA_ERROR_INVALID_IMAGE);
  if (const auto ptxas = twofold::environmentValue("FAKE_CUDA_PTXAS")) assembleOnce(*ptxas, ptx);
  return ptx;
}

}  // namespace fake
