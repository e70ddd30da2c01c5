// Keeps the PTX from which the driver's linker makes a cubin, so that its kernels can be rewritten
// once it is loaded. A cubin with any other input takes the unchanged route.
#include <map>
#include <mutex>

#include "intercept/binary_index.h"
#include "intercept/cuda/calling_library.h"
#include "intercept/cuda/hooks.h"
#include "ptx/fatbin.h"
#include "ptx/linker.h"
#include "support/files.h"

namespace twofold::cuda {

namespace {

struct LinkInputs {
  std::vector<std::string> modules;
  bool areAllKnown = true;
};

class OpenLinks {
 public:
  void add(CUlinkState link, std::optional<std::string> ptx) {
    const std::scoped_lock lock(mutex_);
    LinkInputs& inputs = links_[link];
    inputs.areAllKnown &= ptx.has_value();
    if (ptx) inputs.modules.push_back(ptx->substr(0, ptx->find('\0')));
  }

  LinkInputs take(CUlinkState link) {
    const std::scoped_lock lock(mutex_);
    auto row = links_.extract(link);
    return row ? std::move(row.mapped()) : LinkInputs();
  }

 private:
  std::mutex mutex_;
  std::map<CUlinkState, LinkInputs> links_;
};

// Never destroyed: programs call the driver from their exit handlers.
OpenLinks& openLinks() {
  static auto* links = new OpenLinks;
  return *links;
}

bool mayRead(CUjitInputType type) {
  return type == CU_JIT_INPUT_PTX && !isClosedLibrary(callingLibrary());
}

constexpr auto kAddData = [](auto next, CUlinkState link, CUjitInputType type, void* data,
                             size_t size, auto... rest) {
  const CUresult status = next(link, type, data, size, rest...);
  if (status != CUDA_SUCCESS) return status;
  std::optional<std::string> ptx;
  if (mayRead(type)) ptx.emplace(static_cast<const char*>(data), size);
  openLinks().add(link, std::move(ptx));
  return status;
};

constexpr auto kAddFile = [](auto next, CUlinkState link, CUjitInputType type, const char* path,
                             auto... rest) {
  const CUresult status = next(link, type, path, rest...);
  if (status == CUDA_SUCCESS)
    openLinks().add(link, mayRead(type) ? tryReadFile(path) : std::nullopt);
  return status;
};

constexpr auto kComplete = [](auto next, CUlinkState link, void** cubin, size_t* size) {
  const CUresult status = next(link, cubin, size);
  const LinkInputs inputs = openLinks().take(link);
  // Whatever is added to it from now on is not all that it holds.
  openLinks().add(link, std::nullopt);
  if (status != CUDA_SUCCESS || !cubin || !inputs.areAllKnown) return status;
  if (const std::optional<std::string> ptx = ptx::link(inputs.modules))
    rememberSource(binaryKey(ptx::imageAt(*cubin).bytes),
                   {.language = Language::Ptx, .text = *ptx});
  return status;
};

}  // namespace

void hookLinker(Hooks& hooks) {
  hooks.on_cuLinkAddData = kAddData;
  hooks.on_cuLinkAddData_v2 = kAddData;
  hooks.on_cuLinkAddFile = kAddFile;
  hooks.on_cuLinkAddFile_v2 = kAddFile;
  hooks.on_cuLinkComplete = kComplete;
  hooks.on_cuLinkDestroy = [](auto next, CUlinkState link) {
    openLinks().take(link);
    return next(link);
  };
}

}  // namespace twofold::cuda
