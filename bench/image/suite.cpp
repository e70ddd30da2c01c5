#include <cstdio>
#include <sstream>

#include <twofold/error.h>

#include "bench/suites.h"
#include "runtime/kernels/compiler_client.h"
#include "support/subprocess.h"

namespace twofold::bench {

std::vector<Result> imageSuite(const Arguments& arguments, const DeviceInfo& device) {
#ifdef TWOFOLD_PROBE_LEVEL
  if (!__builtin_cpu_supports(TWOFOLD_PROBE_LEVEL))
    throw UsageError("the suite image was built for " TWOFOLD_PROBE_LEVEL ", which this CPU lacks");
#endif
  std::vector<std::string> command{probeFor("image")};
  command.insert(command.end(), {device.isCpu ? "cpu" : "gpu", arguments.quick ? "quick" : "full"});
  if (!arguments.onlyCase.empty()) command.push_back(arguments.onlyCase);
  const SubprocessResult outcome = twofold::run({command});
  if (outcome.status != 0) throw Error("the image probe failed: " + firstError(outcome.errors));

  std::vector<Result> results;
  std::istringstream lines(outcome.output);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("# ")) {
      std::puts(line.substr(2).c_str());
      continue;
    }
    Result& row = results.emplace_back();
    std::istringstream(line) >> row.caseName >> row.variant >> row.medianMs >> row.ratio >>
        row.spread >> row.samples;
  }
  return results;
}

}  // namespace twofold::bench
