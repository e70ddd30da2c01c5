// Replays a sample that differed from its launch, until the difference is understood. The device
// should be idle. It waits, for some seconds at most. Failures throw DriverError.
#pragma once

#include <set>

#include "runtime/sampling/cuda/replayer.h"

namespace twofold::cuda {

struct Explanation {
  enum class Kind : uint8_t {
    Nondeterministic,
    /// Its replays differ, but they could not be kept to chosen units, so a bad one may be why.
    Unconfined,
    /// Its results depend on where its memory lies, or on memory that was not copied.
    Unfaithful,
    /// Nothing is wrong in what the launch wrote; other work has changed its memory.
    OtherWriter,
    /// One run has deviated from hundreds that agree.
    Transient,
    BadUnits,
    /// One half of the device keeps erring, but no single unit does.
    BadSide,
    Unknown,
  };

  Kind kind = Kind::Unknown;
  std::vector<uint32_t> badUnits;
  /// For a transient: it was the replay that deviated, so the program's own results are right.
  bool hitReplay = false;
};

struct Mismatch {
  Difference seen;
  /// No other stream or thread can have changed its memory meanwhile.
  bool wasAlone = false;
  /// Whether it is worth the search on each unit, even if nothing shows that it is a fault.
  bool deservesSearch = true;
  std::set<uint32_t> knownBadUnits;
};

Explanation examine(Replayer& replayer, Replayer::Stored& stored, const DeviceInfo& device,
                    const Mismatch& mismatch);

/// The units to leave open so that the launch runs on the given ones. A cluster needs a whole TPC.
std::vector<uint32_t> unitsToOpen(const KernelCommand& launch, std::span<const uint32_t> units);

}  // namespace twofold::cuda
