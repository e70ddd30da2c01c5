#include "intercept/cuda/calling_library.h"

#include <algorithm>
#include <array>

#include <unwind.h>

#include "intercept/lookup.h"

namespace twofold::cuda {
namespace {

struct Search {
  bool passesRuntime = false;
  std::string_view found;
};

std::string_view firstOtherFile(bool passesRuntime) {
  static const std::string_view kOwn = fileHolding(reinterpret_cast<const void*>(&firstOtherFile));
  Search search{passesRuntime};
  _Unwind_Backtrace(
      [](_Unwind_Context* frame, void* data) {
        Search& state = *static_cast<Search*>(data);
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the unwinder gives a number
        const std::string_view file = fileHolding(reinterpret_cast<void*>(_Unwind_GetIP(frame)));
        if (file == kOwn || (state.passesRuntime && file.starts_with("libcudart")))
          return _URC_NO_REASON;
        state.found = file;
        return _URC_END_OF_STACK;
      },
      &search);
  return search.found;
}

}  // namespace

std::string_view callingFile() { return firstOtherFile(false); }

std::string_view callingLibrary() { return firstOtherFile(true); }

bool isNccl(std::string_view file) { return file.starts_with("libnccl"); }

bool isClosedLibrary(std::string_view file) {
  return isNccl(file) ||
         std::ranges::any_of(
             std::array{"libcublas", "libcudnn", "libcufft", "libcurand", "libcusolver",
                        "libcusparse", "libcutensor", "libnpp", "libnvinfer", "libnvjpeg"},
             [&](const char* name) { return file.starts_with(name); });
}

}  // namespace twofold::cuda
