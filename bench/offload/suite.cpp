#include <cmath>
#include <cstdio>
#include <sstream>

#include <twofold/error.h>

#include "bench/suites.h"
#include "runtime/kernels/compiler_client.h"
#include "support/subprocess.h"
#include "support/text.h"

namespace twofold::bench {

std::vector<Result> offloadSuite(const Arguments& arguments, const DeviceInfo& device) {
  Subprocess probe{
      {probeFor("offload"), device.isCpu ? "cpu" : "gpu", arguments.quick ? "quick" : "full"}};
  if (!arguments.onlyCase.empty()) probe.command.push_back(arguments.onlyCase);
  const SubprocessResult outcome = twofold::run(probe);
  if (outcome.status != 0) throw Error("the offload probe failed: " + firstError(outcome.errors));

  std::vector<Result> results;
  std::istringstream lines(outcome.output);
  double logarithms = 0;
  double workloads = 0;
  for (Result row; lines >> row.caseName >> row.variant >> row.medianMs >> row.ratio >>
                   row.spread >> row.samples;) {
    results.push_back(row);
    if (row.variant != "offload" || row.caseName == "dispatch" || row.caseName == "round-trip")
      continue;
    logarithms += std::log(row.ratio);
    ++workloads;
  }
  if (workloads > 1) {
    std::puts(
        formatted("offload takes {:.3f} times as long as {} in the geometric mean of {} workloads",
                  std::exp(logarithms / workloads), results.front().variant, workloads)
            .c_str());
  }
  return results;
}

}  // namespace twofold::bench
