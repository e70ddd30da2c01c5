#pragma once

#include "realtime/schedule/energy.h"

namespace twofold::schedule {

/// Where a plan's batches are launched: a session, or a queue of offload.
struct Launcher {
  Scheme scheme;
  std::function<void()> finish;
  std::function<RunRecord()> record;
  std::function<EnergyMeter()> meter;
};

Plan profile(Plan plan, const Work& work, const Launcher& launcher, const ProfileOptions& options);

}  // namespace twofold::schedule
