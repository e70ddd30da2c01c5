// Device memory as 32-bit words, in which Twofold's own kernels report.
#pragma once

#include "device/device.h"

namespace twofold {

/// Blocks.
inline std::vector<uint32_t> readWords(Queue& queue, Memory& memory, size_t first, size_t count) {
  std::vector<uint32_t> words(count);
  queue.read(memory, first * sizeof(uint32_t), std::as_writable_bytes(std::span(words)));
  return words;
}

/// Blocks.
inline void writeWords(Queue& queue, Memory& memory, size_t first,
                       std::span<const uint32_t> words) {
  queue.write(memory, first * sizeof(uint32_t), std::as_bytes(words));
}

inline void zeroWords(Queue& queue, Memory& memory, size_t first, size_t count) {
  queue.zero(memory, first * sizeof(uint32_t), count * sizeof(uint32_t));
}

}  // namespace twofold
