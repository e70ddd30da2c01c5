// Transfers that guards add, counted.
#pragma once

#include "runtime/guards/device_tally.h"

namespace twofold {

struct Traffic {
  template <class Element>
  std::vector<Element> read(Queue& queue, Memory& memory, size_t first, size_t count) {
    std::vector<Element> elements(count);
    queue.read(memory, first * sizeof(Element), std::as_writable_bytes(std::span(elements)));
    toHost += count * sizeof(Element);
    return elements;
  }

  std::optional<DeviceTally::Failure> read(Queue& queue, DeviceTally& tally) {
    toHost += DeviceTally::kBytes;
    return tally.read(queue);
  }

  void write(Queue& queue, Memory& memory, size_t offset, std::span<const std::byte> bytes) {
    queue.write(memory, offset, bytes);
    toDevice += bytes.size();
  }

  uint64_t toDevice = 0;
  uint64_t toHost = 0;
};

}  // namespace twofold
