#include <cstdio>
#include <sstream>

#include <twofold/error.h>

#include "bench/suites.h"
#include "runtime/kernels/compiler_client.h"
#include "support/subprocess.h"
#include "support/text.h"

namespace twofold::bench {

std::vector<Result> raysSuite(const Arguments& arguments, const DeviceInfo& device) {
  const SubprocessResult outcome =
      twofold::run(Subprocess{{probeFor("rays"), device.isCpu ? "cpu" : "gpu",
                               arguments.quick ? "quick" : "full", arguments.onlyCase}});
  if (outcome.status != 0) throw Error("the ray probe failed: " + firstError(outcome.errors));

  std::vector<Result> results;
  for (const std::string& line : split(outcome.output, "\n")) {
    if (!line.starts_with('=')) {
      std::puts(line.c_str());
      continue;
    }
    Result& row = results.emplace_back();
    std::istringstream(line.substr(1)) >> row.caseName >> row.variant >> row.medianMs >>
        row.ratio >> row.spread >> row.samples;
  }
  return results;
}

}  // namespace twofold::bench
