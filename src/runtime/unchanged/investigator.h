// Decides what a mismatch on the unchanged route means. Only a replay can show that a kernel has
// turned nondeterministic; without that evidence it is a fault. All must be idle. Its calls throw
// FaultDetected unless the program may go on, and nothing else.
#pragma once

#include "runtime/unchanged/ledger.h"
#include "runtime/unchanged/replay.h"
#include "runtime/units/units.h"

namespace twofold::cuda {

class Investigator {
 public:
  enum class Outcome : uint8_t {
    /// The replicas agree on all memory again.
    Repaired,
    /// The originals are as they were, and nothing is known of the mirrors.
    Unchecked,
    /// A checked block has caught the fault, and the replicas still differ where either is wrong.
    StillDiffers,
  };

  /// `emptyStore` is for a copy of the originals.
  Investigator(const Workspace& work, const PlantedFlip& planted, Ledger& ledger, Units& units,
               const Quarantine& quarantine, Store emptyStore)
      : work_(work),
        planted_(planted),
        ledger_(ledger),
        units_(units),
        quarantine_(quarantine),
        emptyStore_(std::move(emptyStore)) {}

  /// `history` is null if it is not whole, or if the device is not idle. `mayDiffer` says that
  /// the caller will not copy what differs to the mirror.
  Outcome resolve(Fault fault, const History* history, const RangeSet& scratch, bool mayDiffer);
  /// For a launch whose trial has found a side that keeps erring. Says whether the launch can be
  /// tried again, with the bad units left out.
  bool resolve(const UnchangedKernel& kernel, const TrialOutcome& trial);
  /// Takes up what has been quarantined since the partitions were made. Throws DriverError.
  void leaveOutQuarantined();
  /// Needs no lock, and calls no driver.
  void conclude(const Fault& fault) const;

 private:
  std::optional<Outcome> replay(Fault& fault, const History& history, const RangeSet& scratch);
  void diagnose(Fault& fault, const UnchangedKernel& kernel, const TrialOutcome& trial);
  bool mayRecover() const;

  const Workspace& work_;
  const PlantedFlip& planted_;
  Ledger& ledger_;
  Units& units_;
  const Quarantine& quarantine_;
  Store emptyStore_;
};

}  // namespace twofold::cuda
