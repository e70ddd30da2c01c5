#pragma once

#include "api/session_state.h"

namespace twofold::tiling {

struct RecordedLaunch : PreparedLaunch {
  /// For each buffer argument, the buffer's number in the sequence.
  std::vector<uint32_t> buffers;
  /// It goes through the launch protocol, and so is never cut.
  bool isProtected = false;
  /// All 0 unless it is unprotected and its groups divide its grid.
  Extent groupSize{};
  Extent groups{};

  bool hasGroups() const { return volume(groups) != 0; }

  /// Neighbours in memory are mostly neighbours along x, so the slowest axis that is long enough.
  size_t cutAxis() const {
    constexpr size_t kLongEnough = 16;
    for (const size_t axis : {2U, 1U}) {
      if (groups.at(axis) >= kLongEnough) return axis;
    }
    return static_cast<size_t>(std::ranges::max_element(groups) - groups.begin());
  }

  /// The transformed kernel. Throws Unprotectable with the reason if there is none.
  const BuiltVariant& onPart(Instrument instrument, bool startsEarly) const {
    const BuiltVariant& variant = kernel->variant(
        {.wrapping = Wrapping::Part, .instrument = instrument, .startsEarly = startsEarly},
        groupSize);
    if (const size_t wanted = variant.manifest.arguments.size(); wanted != arguments.size()) {
      throw UsageError(formatted("{} takes {}, not {}", kernel->name(),
                                 counted(wanted, "argument", "arguments"), arguments.size()));
    }
    return variant;
  }
};

/// The bytes of a value, or the size of local memory. Empty for a buffer.
inline std::string bytesOf(const DeviceArgument& argument) {
  if (const auto* local = std::get_if<LocalBytes>(&argument)) return std::to_string(local->size);
  const auto* value = std::get_if<std::string>(&argument);
  return value ? formatted("{}:{}", value->size(), *value) : "";
}

}  // namespace twofold::tiling
