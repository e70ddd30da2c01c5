// `twofold inject`: runs the trials side by side, shows progress, and keeps what is finished.
#pragma once

#include "campaign/program_runs.h"
#include "launcher/acceptance.h"
#include "report/criteria.h"

namespace twofold::campaign {

struct Arguments {
  Program program;
  FaultModel model = FaultModel::Transient;
  uint64_t trials = 100;
  uint64_t seed = 0;
  /// This run takes the trials that leave `shard` when divided by `shards`.
  uint64_t shard = 0;
  uint64_t shards = 1;
  /// Only this trial, with the program's output shown.
  std::optional<uint64_t> replay;
  std::string report;
  std::optional<unsigned> jobs;
  std::optional<double> timeoutSeconds;
  bool allowUncontained = false;
  Criteria criteria;
  /// For kernels that can get no faults.
  std::vector<Acceptance> acceptances;
};

/// Enough to show that rate if nothing escapes, although some faults are not activated. Throws a
/// UsageError if no campaign is that large.
uint64_t trialsFor(double maxEscapes, FaultModel model);

/// Returns the exit status, or throws an Error.
int run(Arguments arguments);

}  // namespace twofold::campaign
