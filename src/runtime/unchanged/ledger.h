// Counts the unchanged route's launches, and knows between which of them a mismatch must have
// arisen. A launch counts as protected once a comparison has followed it. The StateLock guards it.
#pragma once

#include "runtime/unchanged/unchanged_kernel.h"
#include "runtime/unchanged/workspace.h"

namespace twofold::cuda {

class Ledger {
 public:
  explicit Ledger(const Halves& halves) : halves_(&halves) {}

  Journal::Tally count(const std::shared_ptr<UnchangedKernel>& kernel);
  bool hasUncredited() const { return !uncredited_.empty(); }
  /// Call for a copy or a fill, which runs on the same units as a launch.
  void noteTransfer() { hasTransfers_ = true; }
  /// Whether anything ran twice since all memory was last found equal.
  bool hasWorkSinceAgreement() const { return firstSinceAgreement_ != nullptr || hasTransfers_; }

  /// Whether launches have been credited by a comparison that may have left out their results.
  bool hasCreditSinceAgreement() const { return hasCredit_; }

  /// A comparison has passed.
  void credit();
  /// It was one of all memory.
  void noteAgreement();
  /// One of all memory has found a difference that did not count yet.
  void noteLastingDifference();
  /// Lists the launches that no comparison has followed as unprotected: all, or one kernel's.
  void writeOff(const Reason& reason, const UnchangedKernel* only = nullptr);

  /// A mismatch that no launch is known to have caused. `place` says in what it was found.
  Fault describe(const Findings& found, const char* place) const;

 private:
  struct Mark {
    uint64_t number = 0;
    std::shared_ptr<UnchangedKernel> kernel;
  };

  const Halves* halves_;
  std::vector<std::shared_ptr<UnchangedKernel>> uncredited_;
  HostClock::time_point oldestUncredited_;
  Mark last_;
  std::shared_ptr<UnchangedKernel> firstSinceAgreement_;
  uint64_t launchesAtAgreement_ = 0;
  bool hasSeveralKernels_ = false;
  bool hasTransfers_ = false;
  bool hasCredit_ = false;
  std::optional<Mark> lastBeforeDifference_;
};

}  // namespace twofold::cuda
