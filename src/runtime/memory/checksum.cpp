#include "runtime/memory/checksum.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "support/arithmetic.h"

namespace twofold {
namespace {

constexpr size_t kBlockWords = kChecksumBlockBytes / sizeof(uint32_t);

// Each line permutes the odd numbers.
constexpr uint32_t weightOf(uint32_t place) {
  uint32_t weight = (2 * place + 1) * 0x9E3779B1;
  weight ^= weight >> 15 & ~1U;
  return weight * 0x85EBCA6B;
}

constexpr auto kWeights = [] {
  std::array<uint32_t, kBlockWords> weights{};
  for (uint32_t place = 0; place < kBlockWords; ++place) weights[place] = weightOf(place);
  return weights;
}();

uint64_t checksumOfWholeBlock(const std::byte* block) {
  uint64_t sum = 0;
  for (size_t place = 0; place < kBlockWords; ++place) {
    uint32_t word = 0;
    std::memcpy(&word, block + place * sizeof word, sizeof word);
    sum += uint64_t{word} * kWeights[place];
  }
  return sum;
}

}  // namespace

BlockRange blocksCovering(ByteRange bytes) {
  const size_t first = bytes.offset / kChecksumBlockBytes;
  return {first, bytes.size == 0 ? 0 : divideRoundingUp(bytes.end(), kChecksumBlockBytes) - first};
}

uint64_t checksumOf(std::span<const std::byte> block) {
  if (block.size() == kChecksumBlockBytes) return checksumOfWholeBlock(block.data());
  std::array<std::byte, kChecksumBlockBytes> filled{};
  std::ranges::copy(block, filled.begin());
  return checksumOfWholeBlock(filled.data());
}

std::vector<uint64_t> checksumsOf(std::span<const std::byte> bytes) {
  std::vector<uint64_t> sums(blocksCovering({0, bytes.size()}).count);
  for (uint64_t& sum : sums) {
    const size_t size = std::min(bytes.size(), kChecksumBlockBytes);
    sum = checksumOf(bytes.first(size));
    bytes = bytes.subspan(size);
  }
  return sums;
}

// One changed word moves the sum by a multiple of its weight, which other weights hardly ever
// divide.
ByteRange locateDamage(uint64_t baseline, uint64_t found) {
  const auto explains = [&](uint32_t weight) {
    return std::ranges::any_of(std::array{found - baseline, baseline - found}, [&](uint64_t move) {
      return move % weight == 0 && move / weight <= UINT32_MAX;
    });
  };
  if (std::ranges::count_if(kWeights, explains) != 1) return {0, kChecksumBlockBytes};
  const size_t place = std::ranges::find_if(kWeights, explains) - kWeights.begin();
  return {place * sizeof(uint32_t), sizeof(uint32_t)};
}

}  // namespace twofold
