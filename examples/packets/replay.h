// Offers packets to a service at their times, and notes when each result is seen.
#pragma once

#include <twofold/service.h>

#include "packets/rules.h"

namespace twofold::packets {

inline constexpr int32_t kLost = -2;

struct Flow {
  Priority priority = Priority::Normal;
  /// Nanoseconds from the start, in order.
  std::span<const int64_t> arrivals;
  /// At least as many.
  std::span<const Packet> packets;
};

struct Outcome {
  /// For each packet: its rule, kNoRule or kLost.
  std::vector<int32_t> rules;
  size_t lost = 0;
  uint64_t batches = 0;
  // Of the packets that were served. They count from the time at which a packet was due, also if
  // the host was late in offering it.
  double meanMicroseconds = 0;
  double p50Microseconds = 0;
  double p99Microseconds = 0;
};

/// At most one flow for each priority, on a service that holds no items. Spins until all is done.
std::vector<Outcome> replay(Service& service, std::span<const Flow> flows);

/// The first packet that was served and got another rule than expected.
std::optional<size_t> firstDifference(const Outcome& outcome, std::span<const int32_t> expected);

}  // namespace twofold::packets
