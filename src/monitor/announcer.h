// Chooses what is said while the program still runs. However long that is, it says a bounded
// amount.
#pragma once

#include <set>
#include <tuple>

#include "report/run_outcome.h"

namespace twofold {

class Announcer {
 public:
  /// A quiet one tells of faults only.
  explicit Announcer(bool isQuiet) : isQuiet_(isQuiet) {}

  /// Lines on what is new since the last call: each of the first faults and then only those that
  /// name a further unit, the first launch that was left out for each kind of reason, and the first
  /// gaps.
  std::string newsIn(const RunOutcome& outcome);

 private:
  std::string newsOf(const FaultRecord& fault, const RunOutcome& outcome);
  std::string newsOf(const KernelRecord& kernel, bool isWatch);

  bool isQuiet_;
  /// By process, kernel and launch: whether its resolution has been told too.
  std::map<std::tuple<uint32_t, std::string, uint64_t>, bool> faults_;
  bool hasToldOfMoreFaults_ = false;
  /// With the name and the UUID of its device.
  std::set<std::tuple<std::string, std::string, uint32_t>> badUnits_;
  std::set<std::string> reasonCodes_;
  std::set<std::string> gaps_;
};

}  // namespace twofold
