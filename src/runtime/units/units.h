// The compute units of one device: which are in use, and how they are dealt to the two replicas.
// Its calls may wait for a probe.
#pragma once

#include <set>

#include "record/recorder.h"
#include "runtime/config/strategy.h"
#include "runtime/kernels/kernel_store.h"
#include "runtime/units/quarantine.h"

namespace twofold {

class Units {
 public:
  Units(Device& device, KernelStore& store, const Options& options, Quarantine& quarantine,
        const Recorder& recorder);

  /// Throws Unprotectable if the device cannot keep replicas apart as the options ask.
  Placing placingFor(Scheme scheme);
  /// The side of each unit. Empty if the split that the options ask for is impossible.
  std::vector<uint32_t> sides();
  /// Changes whenever sides() does.
  uint32_t sidesVersion() const { return sidesVersion_; }

  /// Those that are not quarantined.
  std::vector<uint32_t> goodUnits();
  bool hasQuarantine() const { return !quarantined_.empty(); }
  /// Whether each side has a good unit.
  bool hasSpareUnits();
  void quarantine(uint32_t unit, const std::string& reason);
  /// Takes the quarantine as the run has it now.
  void reloadQuarantine();

 private:
  const std::vector<uint32_t>& sideTable();

  Device* device_;
  KernelStore* store_;
  const Options* options_;
  Quarantine* quarantine_;
  const Recorder* recorder_;
  std::vector<uint32_t> all_;
  std::set<uint32_t> quarantined_;
  std::optional<std::vector<uint32_t>> sides_;
  uint32_t sidesVersion_ = 0;
};

}  // namespace twofold
