// The checksum of a block, as the host computes it; checksum.cl has the device's twin.
//
// It is the sum, modulo 2^64, of each 32-bit word times a weight for its place. The weights are
// odd, distinct and below 2^32, so it surely changes with any damage to one word, any two flipped
// bits, and any swap of two different words. They are scrambled, so that regular patterns do not
// cancel.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "support/range_set.h"

namespace twofold {

inline constexpr size_t kChecksumBlockBytes = 4096;

struct BlockRange {
  size_t first = 0;
  size_t count = 0;
};

BlockRange blocksCovering(ByteRange bytes);

/// Of at most one block. A short one counts as filled up with zeros.
uint64_t checksumOf(std::span<const std::byte> block);
std::vector<uint64_t> checksumsOf(std::span<const std::byte> bytes);

/// Where in a block the damage lies: the one word whose change explains it, or else all of it.
ByteRange locateDamage(uint64_t baseline, uint64_t found);

}  // namespace twofold
