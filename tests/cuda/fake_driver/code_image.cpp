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
    Elf64_Ehdr header{};
    std::memcpy(&header, image.bytes.data(), sizeof header);
    return inverted(image.bytes.substr(header.e_entry, header.e_shoff - header.e_entry));
  }
  try {
    auto ptx = twofold::ptx::ptxIn(image.bytes, kArchitecture);
    require(ptx.has_value(), CUDA_ERROR_NO_BINARY_FOR_GPU);
    return std::move(*ptx);
  } catch (const twofold::UsageError& error) {
    throw Failure{CUDA_ERROR_INVALID_IMAGE, error.what()};
  }
}

std::string assemble(const std::string& ptxas, const std::string& ptx, const char* level = "-O0") {
  const twofold::TemporaryDirectory directory;
  const std::string path = directory.path() / "module.ptx";
  twofold::replaceFile(path, ptx);
  const char* target = ptx.find("sm_90a") != std::string::npos ? "sm_90a" : "sm_90";
  const twofold::SubprocessResult result =
      twofold::run({.command = {ptxas, level, "-arch", target, "-o", path + ".cubin", path},
                    .environment = {{"LD_PRELOAD", std::nullopt}}});
  if (result.status != 0) throw Failure{CUDA_ERROR_INVALID_PTX, result.errors};
  return twofold::readFile(path + ".cubin");
}

// Tests start hundreds of processes that load the same few modules.
void assembleOnce(const std::string& ptxas, const std::string& ptx) {
  const auto directory = twofold::environmentValue("FAKE_CUDA_ACCEPTED");
  if (!directory) return void(assemble(ptxas, ptx));
  const auto mark = std::filesystem::path(*directory) / twofold::digest({ptxas, ptx});
  if (std::filesystem::exists(mark)) return;
  assemble(ptxas, ptx);
  std::filesystem::create_directories(*directory);
  twofold::replaceFile(mark, "");
}

}  // namespace

// With ptxas it has a real cubin's tables. The PTX hides in front of those.
std::string cubinFrom(std::string_view ptx) {
  const auto ptxas = twofold::environmentValue("FAKE_CUDA_PTXAS");
  Elf64_Ehdr header{
      .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
      .e_type = ET_EXEC,
      .e_machine = EM_CUDA,
      .e_ehsize = sizeof header};
  std::string cubin(sizeof header, '\0');
  if (ptxas) {
    cubin = assemble(*ptxas, std::string(ptx), "-O3");
    std::memcpy(&header, cubin.data(), sizeof header);
  }
  const std::string sections = cubin.substr(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
  header.e_ident[EI_OSABI] = ELFOSABI_STANDALONE;
  header.e_entry = cubin.size();
  header.e_shoff = cubin.size() + ptx.size();
  std::memcpy(cubin.data(), &header, sizeof header);
  return cubin + inverted(ptx) + sections;
}

std::string ptxOf(const void* image) {
  require(image != nullptr);
  std::string ptx = extractPtx(twofold::ptx::imageAt(image));
  require(ptx.find(".version") != std::string::npos, CUDA_ERROR_INVALID_IMAGE);
  if (const auto ptxas = twofold::environmentValue("FAKE_CUDA_PTXAS")) assembleOnce(*ptxas, ptx);
  return ptx;
}

}  // namespace fake
