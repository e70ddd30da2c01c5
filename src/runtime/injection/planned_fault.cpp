#include "runtime/injection/planned_fault.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "support/text.h"

namespace twofold {
namespace {

// In the order of the enumeration.
constexpr std::array kSiteKinds{"integer result", "float result", "predicate",    "address",
                                "loaded value",   "stored value", "store address"};

uint64_t allOf(unsigned width) { return ~uint64_t{0} >> (64 - width); }

void forEachWidth(InjectionBlock& block, const std::function<Corruption(unsigned)>& draw) {
  std::ranges::transform(kCorruptedWidths, block.corruptions.begin(), draw);
}

}  // namespace

Dice::Dice(std::initializer_list<uint64_t> seeds) {
  for (const uint64_t seed : seeds) state_ = next() ^ seed;
}

uint64_t Dice::next() {
  uint64_t bits = state_ += 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return bits ^ bits >> 31;
}

std::string nameOf(SiteKind kind) { return kSiteKinds.at(static_cast<size_t>(kind)); }

std::string drawFlips(Dice& dice, InjectionBlock& block, unsigned bits) {
  if (bits == 0) bits = 1U << dice.below(3);
  forEachWidth(block, [&](unsigned width) {
    uint64_t flip = 0;
    while (std::cmp_less(std::popcount(flip), std::min(bits, width)))
      flip |= uint64_t{1} << dice.below(width);
    return Corruption{.flip = flip};
  });
  return counted(bits, "bit", "bits") + " flipped";
}

std::string drawTransientCorruption(Dice& dice, InjectionBlock& block) {
  const uint64_t pattern = dice.below(5);
  if (pattern < 3) return drawFlips(dice, block);
  const bool zero = pattern == 3;
  forEachWidth(block, [&](unsigned width) {
    return zero ? Corruption{.keep = 0} : Corruption{.flip = 1 + dice.below(allOf(width))};
  });
  return zero ? "zeroed" : "made random";
}

std::string drawStuckBit(Dice& dice, InjectionBlock& block) {
  const uint64_t bit = dice.below(64);
  const uint64_t value = dice.below(2);
  block.siteKind = static_cast<uint32_t>(dice.below(kSiteKinds.size()));
  forEachWidth(block, [&](unsigned width) {
    return Corruption{~(uint64_t{1} << bit % width), value << bit % width};
  });
  return formatted("bit {} (modulo the width) of each {} stuck at {}", bit,
                   kSiteKinds.at(block.siteKind), value);
}

}  // namespace twofold
