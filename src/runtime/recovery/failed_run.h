// What a launch that failed its check left behind. Two replicas that agree on a second run may both
// have read what the first damaged, so the second must also repeat what one of them did in the
// first.
#pragma once

#include "runtime/launch/submitted_launch.h"
#include "runtime/recovery/workbench.h"

namespace twofold {

class FailedRun {
 public:
  /// Call it before anything else runs. Waits.
  FailedRun(Workbench& bench, const SubmittedLaunch& launch, std::span<const uint32_t> slot);

  /// Why a second run, on which the replicas agreed, cannot be trusted. Empty if it can.
  std::string doubtAbout(Workbench& bench, const SubmittedLaunch& launch,
                         std::span<const uint32_t> slot) const;

 private:
  struct Totals {
    uint32_t values = 0;
    uint32_t addresses = 0;

    bool operator==(const Totals&) const = default;
  };

  /// Under fingerprints, for each replica.
  std::array<Totals, 2> totals_;
  /// The primary committed no store that the shadow did not confirm.
  bool primaryWasHeld_ = false;
  /// The buffers differ although the fingerprints agree.
  bool struckAfterHashing_ = false;
  /// Where buffers are compared, the first block that differs, if any.
  std::optional<uint32_t> argument_;
  uint32_t block_ = 0;
  std::array<std::vector<std::byte>, 2> contents_;
};

/// A block of the original and of the mirror.
std::array<std::vector<std::byte>, 2> readBlock(Workbench& bench, Queue& queue,
                                                const PlannedArgument& argument, uint32_t block);

}  // namespace twofold
