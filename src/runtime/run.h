// What outlives any one device: there is one for each process under `twofold run`, and one for each
// Session. Safe for several threads.
#pragma once

#include "record/event_log.h"
#include "runtime/config/fault_to_plant.h"
#include "runtime/config/watch_settings.h"
#include "runtime/injection/injector.h"
#include "runtime/kernels/kernel_store.h"
#include "runtime/memory/mirrors.h"
#include "runtime/units/quarantine.h"

namespace twofold {

struct Run {
  /// `campaign` is null outside one. Throws UsageError for options that cannot work.
  Run(const Options& chosen, std::unique_ptr<Journal> ownJournal,
      std::unique_ptr<Injector> campaign = nullptr, std::optional<WatchSettings> watching = {});

  /// Call once when the fault is found, and once, as resolved, when all that can be done about it
  /// is.
  void report(const DeviceInfo& device, const FaultRecord& fault, bool resolved) const;

  const Options options;
  /// Only under `twofold watch`, where the scheme is Scheme::None.
  const std::optional<WatchSettings> watch;
  const std::unique_ptr<Journal> journal;
  const std::unique_ptr<Injector> injector;
  FaultToPlant faultToPlant;
  KernelStore kernels;
  Quarantine quarantine;
  EventLog log;
  const std::shared_ptr<MirrorBudget> mirrorBudget = std::make_shared<MirrorBudget>();
};

}  // namespace twofold
