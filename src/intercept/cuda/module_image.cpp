#include "intercept/cuda/module_image.h"

#include <algorithm>

#include "intercept/binary_index.h"
#include "intercept/cuda/calling_library.h"
#include "intercept/lookup.h"
#include "intercept/process.h"
#include "record/reason.h"
#include "support/files.h"
#include "support/text.h"

namespace twofold::cuda {
namespace fs = std::filesystem;
namespace {

constexpr const char* kKeepPtx =
    "build with nvcc -arch=sm_{0} or -gencode arch=compute_{0},code=compute_{0}, which keep it, "
    "and without -dc or -rdc=true";

// Triton runs ptxas itself, and keeps NAME.ptx beside NAME.cubin in one folder for each kernel.
std::optional<std::string> ptxInTritonsCache(const std::string& kernel, const std::string& key,
                                             size_t size) {
  const fs::path home =
      environmentValue("TRITON_HOME").value_or(environmentValue("HOME").value_or(""));
  const fs::path cache = environmentValue("TRITON_CACHE_DIR").value_or(home / ".triton/cache");
  std::error_code error;
  for (fs::directory_iterator folder(cache, error), end; !error && folder != end;
       folder.increment(error)) {
    const std::optional<std::string> cubin = tryReadFile(folder->path() / (kernel + ".cubin"));
    if (cubin && binaryKey(cubin->substr(0, size)) == key) {
      return tryReadFile(folder->path() / (kernel + ".ptx"));
    }
  }
  return std::nullopt;
}

uint32_t targetOf(std::string_view ptx) {
  constexpr std::string_view kTarget = "\n.target sm_";
  const size_t start = ptx.find(kTarget);
  if (start == std::string_view::npos) return 0;
  ptx.remove_prefix(start + kTarget.size());
  return static_cast<uint32_t>(
      parseUnsigned(ptx.substr(0, ptx.find_first_not_of("0123456789"))).value_or(0));
}

}  // namespace

ModuleImage::ModuleImage(const void* data, bool staysLoaded) : library_(fileHolding(data)) {
  if (library_.empty()) library_ = callingLibrary();
  if (isClosedLibrary(library_)) {
    whyNoPtx_ = {ReasonCode::ClosedLibrary,
                 formatted("it belongs to {}, which is closed", library_)};
    if (staysLoaded || !fileHolding(data).empty()) closed_ = data;
    return;
  }
  take(ptx::imageAt(data), staysLoaded);
}

ModuleImage::ModuleImage(const fs::path& file) : library_(callingLibrary()) {
  if (const std::optional<std::string> bytes = tryReadFile(file)) {
    take(ptx::imageAt(bytes->c_str()), false);
  } else {
    whyNoPtx_ = {ReasonCode::NoSource,
                 formatted("Twofold cannot read its module {}", file.string())};
  }
}

void ModuleImage::take(const ptx::Image& image, bool staysLoaded) {
  kind_ = image.kind;
  if (staysLoaded) {
    borrowed_ = image.bytes;
  } else {
    copy_ = image.bytes;
  }
}

const ptx::ModuleState& ModuleImage::state(uint32_t sm) {
  const auto [row, isNew] = states_.try_emplace(sm);
  ptx::ModuleState& state = row->second;
  if (!isNew || bytes().empty()) return state;
  try {
    if (kind_ != ptx::ImageKind::Fatbin)
      return state = kind_ == ptx::ImageKind::Ptx ? ptx::stateOfPtx(bytes())
                                                  : ptx::stateOfCubin(bytes());
    const std::optional<std::string> cubin = ptx::cubinIn(bytes(), sm);
    state =
        cubin ? ptx::stateOfCubin(*cubin) : ptx::stateOfPtx(ptx::ptxIn(bytes(), sm).value_or(""));
  } catch (const UsageError&) {
    state.anyKernelMayCallOut = true;
  }
  return state;
}

ptx::Accesses ModuleImage::accessesOf(const std::string& kernel, uint32_t sm) try {
  if (kind_ == ptx::ImageKind::Ptx) return ptx::unknownAccesses();
  if (kind_ == ptx::ImageKind::Cubin) return ptx::accessesOfMachineCode(bytes(), kernel);
  if (!cubins_.contains(sm)) cubins_[sm] = ptx::cubinIn(bytes(), sm).value_or("");
  return ptx::accessesOfMachineCode(cubins_.at(sm), kernel);
} catch (const UsageError&) {
  return ptx::unknownAccesses();
}

std::string ModuleImage::findPtx(const std::string& kernel, uint32_t virtualSm) const {
  if (whyNoPtx_) throw Unprotectable(*whyNoPtx_);
  const std::string_view bytes = this->bytes();
  if (kind_ == ptx::ImageKind::Ptx) return std::string(bytes);
  if (kind_ == ptx::ImageKind::Cubin) {
    const std::string key = binaryKey(bytes);
    if (const auto known = recallSource(key)) return known->text;
    if (const auto ptx = ptxInTritonsCache(kernel, key, bytes.size())) return *ptx;
  } else if (!bytes.empty()) {
    try {
      // PTX for another architecture may have been compiled with other tile sizes than the host's.
      const std::optional<std::string> ptx = ptx::ptxIn(bytes, virtualSm);
      if (ptx && targetOf(*ptx) == virtualSm) return *ptx;
    } catch (const UsageError& damage) {
      throw Unprotectable(ReasonCode::NoSource, damage.what());
    }
  }
  throw Unprotectable(ReasonCode::NoSource,
                      "its machine code comes without its PTX; " + formatted(kKeepPtx, virtualSm));
}

std::shared_ptr<const ProgramSource> ModuleImage::source(const std::string& kernel,
                                                         uint32_t virtualSm) {
  const auto sourceOf = [](std::string name, std::string text) {
    return std::make_shared<const ProgramSource>(
        ProgramSource{.language = Language::Ptx, .name = std::move(name), .text = std::move(text)});
  };
  if (processRun()->kernels.bundle()) {
    std::shared_ptr<const ProgramSource>& whole = wholeSources_[virtualSm];
    if (!whole) whole = sourceOf("module.ptx", findPtx(kernel, virtualSm));
    return whole;
  }
  std::shared_ptr<const ptx::ModuleIndex>& index = indexes_[virtualSm];
  if (!index) index = std::make_shared<const ptx::ModuleIndex>(findPtx(kernel, virtualSm));
  return sourceOf("kernel.ptx", index->extract(kernel));
}

}  // namespace twofold::cuda
