#include "bench/frameworks/workloads.h"

#include <algorithm>

#include "bench/suites.h"

namespace twofold::embedded {
std::string_view frameworkWorkloads();
}

namespace twofold::bench {

std::vector<Workload> chosenWorkloads(const Arguments& arguments) {
  std::vector<Workload> chosen;
  std::ranges::copy_if(kWorkloads, std::back_inserter(chosen), [&](const Workload& workload) {
    return arguments.onlyCase.empty() || arguments.onlyCase == workload.name;
  });
  return chosen;
}

WorkloadScript::WorkloadScript(const DeviceInfo& device) : ordinal_(cudaOrdinalOf(device)) {
  replaceFile(path_, embedded::frameworkWorkloads());
}

}  // namespace twofold::bench
