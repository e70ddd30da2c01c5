#include "ptx/kernel_traits.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <unordered_map>
#include <vector>

#include "ptx/machine_instruction.h"
#include "ptx/words.h"

namespace twofold::ptx {
namespace {

struct Instruction : MachineInstruction {
  bool hasResult() const { return bits(16, 8) != 0xff; }
  uint32_t type() const { return bits(73, 3); }
  uint32_t fenceScope() const { return bits(76, 3); }
  uint32_t ordering() const { return bits(77, 4); }
  bool isExchange() const { return bits(87, 4) == 8; }
};

bool isFloatAtomic(const Instruction& one, uint32_t architecture) {
  constexpr uint32_t kFirstWithFloatOpcodes = 90;
  constexpr std::array<uint64_t, 3> kFloatTypes{3, 4, 6};
  return architecture >= kFirstWithFloatOpcodes
             ? one.isOneOf({0x1a2, 0x1a3, 0x1a6})
             : one.isOneOf({0x18a, 0x18e, 0x1a8}) &&
                   std::ranges::count(kFloatTypes, one.type()) != 0;
}

KernelTraits traitsOf(const Instruction& one, uint32_t architecture) {
  constexpr uint64_t kWholeDevice = 2;
  const uint64_t firstCoherentOrdering = architecture >= 80 ? 7 : 8;
  const bool isGlobalAtomic = one.isOneOf({0x18a, 0x18b, 0x1a2, 0x1a3, 0x1a8, 0x1a9});
  const bool isAtomic = isGlobalAtomic || one.isOneOf({0x18c, 0x18d});
  const bool isSwap = one.isOneOf({0x18b, 0x18d, 0x1a9}) || (isAtomic && one.isExchange());
  const bool isCoherentLoad =
      one.isOneOf({0x180, 0x181}) && one.ordering() >= firstCoherentOrdering;
  const bool isFence = one.isOneOf({0x192}) && one.fenceScope() >= kWholeDevice;
  return {
      .dependsOnOrder = isSwap || isFloatAtomic(one, architecture) || (isAtomic && one.hasResult()),
      .mayWait = isCoherentLoad || isFence || (isGlobalAtomic && one.hasResult())};
}

}  // namespace

KernelTraits traitsOfMachineCode(std::string_view code, uint32_t architecture) {
  KernelTraits traits;
  for (Instruction one{}; code.size() >= sizeof one; code.remove_prefix(sizeof one)) {
    std::memcpy(&one, code.data(), sizeof one);
    traits |= traitsOf(one, architecture);
  }
  return traits;
}

KernelTraits traitsOfPtx(std::string_view function) {
  const std::vector<std::string_view> words = wordsIn(function);
  std::unordered_map<std::string_view, size_t> mentions;
  // An atomic always has a result in PTX, which stands right behind it.
  const auto resultIsUsed = [&](size_t atomic) {
    if (mentions.empty()) {
      for (const std::string_view word : words) ++mentions[word];
    }
    return atomic + 1 < words.size() && mentions[words[atomic + 1]] > 1;
  };
  KernelTraits traits;
  for (size_t index = 0; index < words.size(); ++index) {
    const std::string_view word = words[index];
    const bool isRead = word.starts_with("atom.") && resultIsUsed(index);
    const bool isCoherentLoad = word.starts_with("ld.") &&
                                hasAny(word, {".volatile", ".relaxed", ".acquire", ".cg", ".cv"});
    const bool isFence = word.starts_with("membar.") || word.starts_with("fence.");
    if (word.starts_with("atom.") || word.starts_with("red."))
      traits.dependsOnOrder |=
          isRead || hasAny(word, {".f16", ".bf16", ".f32", ".f64", ".cas", ".exch"});
    if (isFence) traits.mayWait |= hasAny(word, {".gl", ".gpu", ".sys"});
    if (isRead || isCoherentLoad) traits.mayWait |= !hasAny(word, {".shared"});
  }
  return traits;
}

}  // namespace twofold::ptx
