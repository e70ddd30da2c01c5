// The part of CudaDevice that finds its GPCs. No query names them, but the blocks of a cluster
// always share one.
#include <map>
#include <numeric>

#include "device/cuda/program.h"
#include "device/cuda/queue.h"
#include "device/words.h"

namespace twofold::embedded {
std::string_view unitProbePtx();
}

namespace twofold::cuda {
namespace {

constexpr uint32_t kLargestCluster = 8;
constexpr uint32_t kClustersPerUnit = 32;

class Components {
 public:
  explicit Components(uint32_t units) : parents_(units) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  uint32_t of(uint32_t unit) {
    while (parents_.at(unit) != unit) unit = parents_[unit] = parents_[parents_[unit]];
    return unit;
  }
  void join(uint32_t one, uint32_t other) {
    const uint32_t root = of(other);
    parents_[of(one)] = root;
  }

 private:
  std::vector<uint32_t> parents_;
};

std::vector<uint32_t> unitsOfBlocks(CudaDevice& device, CudaKernel& kernel, uint32_t clusterSize) {
  const uint32_t blocks = clusterSize * kClustersPerUnit * device.info().units;
  const size_t bytes = blocks * sizeof(uint32_t);
  const std::shared_ptr<Memory> units = device.allocate(bytes, {});
  const std::unique_ptr<Queue> queue = device.createQueue();
  queue->zero(*units, 0, bytes);
  CUlaunchAttribute cluster{.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION};
  cluster.value.clusterDim = {clusterSize, 1, 1};
  const CUlaunchConfig config{blocks,   1, 1, 1, 1, 1, 0, static_cast<CudaQueue&>(*queue).stream(),
                              &cluster, 1};
  CUdeviceptr address = units->address();
  void* parameter = &address;
  const CurrentContext current = device.enter();
  device.api().check(device.api().cuLaunchKernelEx(&config, kernel.function(), &parameter, nullptr),
                     "cuLaunchKernelEx");
  return readWords(*queue, *units, 0, blocks);
}

}  // namespace

std::vector<std::vector<uint32_t>> CudaDevice::findGpcs() {
  if (attribute(CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH) == 0) return {};
  const auto kernel = build(std::string(embedded::unitProbePtx()), {})->kernel("list_units");
  Components components(info_.unitLimit);
  for (uint32_t unit = 1; unit < info_.unitLimit; unit += 2) components.join(unit, unit - 1);
  for (uint32_t size = 2; size <= kLargestCluster; ++size) {
    const std::vector<uint32_t> units =
        unitsOfBlocks(*this, static_cast<CudaKernel&>(*kernel), size);
    for (size_t block = 0; block < units.size(); ++block) {
      components.join(units[block], units[block / size * size]);
    }
  }
  std::map<uint32_t, std::vector<uint32_t>> members;
  for (uint32_t unit = 0; unit < info_.unitLimit; ++unit)
    members[components.of(unit)].push_back(unit);
  std::vector<std::vector<uint32_t>> gpcs;
  for (const auto& [root, units] : members) {
    // A TPC that shared no cluster with another could belong to any GPC.
    if (units.size() > 2) gpcs.push_back(units);
  }
  return gpcs;
}

}  // namespace twofold::cuda
