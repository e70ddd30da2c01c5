// Protection on the CPU. The cores form two sides, and pairs of threads, one on each side, take
// chunks of groups. One thread runs a chunk, fingerprints its writes and undoes them; the other
// then runs it again, and keeps the writes only if they agree.
//
// So no memory needs a mirror, a pointer may lead anywhere, and every chunk can be run again. It
// relies on groups being independent, as a GPU does.
//
// Groups that race to write one value make other stores in each run. So all threads keep in step,
// and where fingerprints differ, what the chunks of a round left together is compared.
//
// An input that changes between the twins makes them disagree once and then agree on a wrong
// result. So a chunk counts as recovered only if it has loaded the same values as in its very first
// run.
#pragma once

#include "offload/cpu_launch.h"
#include "record/fault.h"
#include "runtime/config/schemes.h"
#include "runtime/run.h"

namespace twofold::offload::detail {

class Twins {
 public:
  explicit Twins(Run& run) : run_(&run) {}

  /// Empty if run() can protect it.
  std::string whyNot(const CpuLaunch& launch);
  /// Throws FaultDetected.
  void run(const CpuLaunch& launch);
  void countUnprotected(const CpuLaunch& launch, const std::string& reason) const;

 private:
  void findPairs();
  void report(const Fault& fault) const;

  Run* run_;
  /// For each logical processor, its core.
  std::vector<uint32_t> cores_;
  /// Logical processors. No core has one on each side.
  std::vector<std::array<uint32_t, 2>> pairs_;
};

}  // namespace twofold::offload::detail
