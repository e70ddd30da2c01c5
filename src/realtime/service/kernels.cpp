#include "realtime/service/kernels.h"

#include "support/text.h"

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

// The user's module has the header, and defines the one function that ours only declares.
std::string asAppendix(std::string_view module) {
  std::string ptx(module.substr(module.find('\n', module.find(".address_size"))));
  const size_t declaration = ptx.find(".extern .func");
  return ptx.erase(declaration, ptx.find(';', declaration) + 1 - declaration);
}

// Slots are used again while a kernel runs, and a non-coherent load could give an earlier item.
// nvcc makes such loads for __restrict__ and __ldg.
ItemFunction withCoherentLoads(ItemFunction function) {
  std::string& ptx = function.source;
  for (size_t at = ptx.find("ld.global"); at != std::string::npos;
       at = ptx.find("ld.global", at + 1)) {
    const std::string_view opcode =
        std::string_view(ptx).substr(at, ptx.find_first_of(" \t\r\n", at) - at);
    if (const size_t modifier = opcode.find(".nc."); modifier != std::string::npos)
      ptx.erase(at + modifier, 3);
  }
  return function;
}

// The user's text comes first, so that the driver's log has its line numbers.
std::string joined(const ItemFunction& function, std::string kernels) {
  for (size_t at = kernels.find(kPlaceholder); at != std::string::npos;
       at = kernels.find(kPlaceholder, at + function.name.size())) {
    kernels.replace(at, kPlaceholder.size(), function.name);
  }
  // NVRTC counts a final zero as part of its PTX.
  return function.source.substr(0, function.source.find('\0')) + "\n" + kernels;
}

}  // namespace

std::string sharedProgram(const ItemFunction& function, Language language, uint32_t groupSize) {
  if (language == Language::OpenCl) {
    return joined(
        function,
        std::string(embedded::serviceMailboxSource()).append(embedded::serviceSharedSource()));
  }
  // A group has an SM to itself. Unless told so, the assembler saves registers, and makes loads
  // wait for each other.
  std::string ptx = asAppendix(embedded::serviceSharedPtx());
  for (size_t at = ptx.find(".entry"); at != std::string::npos; at = ptx.find(".entry", at + 1))
    ptx.insert(ptx.find(')', at) + 1, formatted(" .maxntid {} .minnctapersm 1", groupSize));
  return joined(withCoherentLoads(function), std::move(ptx));
}

std::string sessionProgram(const ItemFunction& function, Language language) {
  return joined(function, language == Language::OpenCl
                              ? std::string(embedded::serviceSessionSource())
                              : asAppendix(embedded::serviceSessionPtx()));
}

}  // namespace service
}  // namespace twofold
