// How a journal lies in memory. Only one release ever reads what it wrote, so this may change.
//
// A segment is a row of entries, which a size of 0 ends. An entry is a header, then counters if it
// is a kernel's, then a JSON object and at least one zero byte.
#pragma once

#include <array>
#include <cstdint>

#include <twofold/record.h>

#include "manifest/control_block.h"

namespace twofold {

/// Only the pages that are written take memory.
inline constexpr size_t kJournalSegmentBytes = size_t{8} << 20;

enum class EntryKind : uint8_t {
  Process,
  Device,
  Kernel,
  Fault,
  Resolution,
  Planted,
  Note,
  Gap,
  Stop,
};

struct alignas(8) EntryHeader {
  /// Of the whole entry, a multiple of 8. It is written last, when the entry is whole.
  uint32_t size;
  EntryKind kind;
};

struct KernelCounters {
  uint64_t launches;
  uint64_t verdicts;
  uint64_t timings;
  uint64_t nanoseconds;
  uint64_t latencyNanoseconds;
  uint64_t longestLatencyNanoseconds;
  uint64_t samples;
  uint64_t skips;
  uint64_t unexplained;
  uint64_t comparedNanoseconds;
  uint64_t overheadNanoseconds;
  TwinGaps twinGaps;
  std::array<std::array<uint32_t, layout::kMaxUnits / 32>, 2> unitMasks;
};

}  // namespace twofold
