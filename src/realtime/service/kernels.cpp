#include "realtime/service/kernels.h"

namespace twofold {
namespace embedded {
std::string_view serviceMailboxSource();
std::string_view serviceSharedSource();
std::string_view serviceSessionSource();
std::string_view serviceSharedPtx();
std::string_view serviceSessionPtx();
}  // namespace embedded

namespace service {
namespace {

constexpr std::string_view kPlaceholder = "TWOFOLD_FUNCTION";

std::string kernelText(KernelSet kernels, Language language) {
  const bool shared = kernels == KernelSet::Shared;
  if (language == Language::OpenCl) {
    if (!shared) return std::string(embedded::serviceSessionSource());
    return std::string(embedded::serviceMailboxSource()).append(embedded::serviceSharedSource());
  }
  std::string ptx(shared ? embedded::serviceSharedPtx() : embedded::serviceSessionPtx());
  // The user's module has the header, and defines the one function that ours only declares.
  ptx.erase(0, ptx.find('\n', ptx.find(".address_size")));
  const size_t declaration = ptx.find(".extern .func");
  return ptx.erase(declaration, ptx.find(';', declaration) + 1 - declaration);
}

}  // namespace

// The user's text comes first, so that the driver's log has its line numbers.
std::string programAround(const ItemFunction& function, KernelSet kernels, Language language) {
  std::string text = kernelText(kernels, language);
  for (size_t at = text.find(kPlaceholder); at != std::string::npos;
       at = text.find(kPlaceholder, at + function.name.size())) {
    text.replace(at, kPlaceholder.size(), function.name);
  }
  // NVRTC counts a final zero as part of its PTX.
  return function.source.substr(0, function.source.find('\0')) + "\n" + text;
}

}  // namespace service
}  // namespace twofold
