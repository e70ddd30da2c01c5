// The cases of workloads.py.
#pragma once

#include <string>
#include <vector>

#include "bench/bench.h"
#include "device/device.h"
#include "support/files.h"

namespace twofold::bench {

struct Workload {
  const char* name;
  bool fillsGpu = false;
};

inline constexpr std::array kWorkloads{
    Workload{"product", true},
    Workload{"resnet-128", true},
    Workload{"llama-prefill", true},
    Workload{"gpt2-deterministic", true},
    Workload{"gpt2-training", true},
    Workload{"resnet-training", true},
    Workload{"resnet-1"},
    Workload{"llama-generate"},
    Workload{"resnet-1-graph"},
    Workload{"weights"},
    Workload{"weights-shared"},
    Workload{"libraries"},
    Workload{"atomics"},
};

std::vector<Workload> chosenWorkloads(const Arguments& arguments);

/// A copy of the script, for as long as this lives.
class WorkloadScript {
 public:
  explicit WorkloadScript(const DeviceInfo& device);

  std::vector<std::string> commandFor(const Workload& workload) const {
    return {"python3", path_, workload.name, ordinal_};
  }

 private:
  TemporaryDirectory directory_;
  std::string path_ = directory_.path() / "workloads.py";
  std::string ordinal_;
};

}  // namespace twofold::bench
