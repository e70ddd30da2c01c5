#include "device/cuda/partitions.h"

#include <utility>

#include "device/cuda/device.h"

namespace twofold::cuda {
namespace {

// The finer split wastes fewer SMs, but fails the clusters of cuBLAS's half-precision kernels.
constexpr std::array kSplitFlags{0U, unsigned{CU_DEV_SM_RESOURCE_SPLIT_IGNORE_SM_COSCHEDULING}};

CUdevResource wholeOf(const Api& api, CUdevice device) {
  CUdevResource whole{};
  api.check(api.cuDeviceGetDevResource(device, &whole, CU_DEV_RESOURCE_TYPE_SM),
            "cuDeviceGetDevResource");
  return whole;
}

std::vector<CUdevResource> split(const Api& api, const CUdevResource& whole, unsigned most,
                                 unsigned flags, unsigned size) {
  std::vector<CUdevResource> groups(most);
  api.check(api.cuDevSmResourceSplitByCount(groups.data(), &most, &whole, nullptr, flags, size),
            "cuDevSmResourceSplitByCount");
  groups.resize(most);
  return groups;
}

}  // namespace

std::array<CUdevResource, 2> halvesOf(const Api& api, CUdevice device) {
  const CUdevResource whole = wholeOf(api, device);
  for (const unsigned flags : kSplitFlags) {
    // The driver rounds sizes up, and may then find room for only one.
    for (unsigned size = whole.sm.smCount / 4 * 2; size != 0; size -= 2) {
      const std::vector<CUdevResource> halves = split(api, whole, 2, flags, size);
      if (halves.size() == 2) return {halves[0], halves[1]};
    }
  }
  throw DriverError("the device cannot be split in two");
}

std::vector<CUdevResource> smallGroupsOf(const Api& api, CUdevice device, size_t least) {
  const CUdevResource whole = wholeOf(api, device);
  for (const unsigned flags : kSplitFlags) {
    std::vector<CUdevResource> groups = split(api, whole, whole.sm.smCount / 2, flags, 2);
    if (groups.size() >= least) return groups;
  }
  throw DriverError("the device cannot be split so finely");
}

Owned<CUgreenCtx> CudaDevice::createGreenContext(std::vector<CUdevResource> units) {
  CUdevResourceDesc description = nullptr;
  api_->check(api_->cuDevResourceGenerateDesc(&description, units.data(), units.size()),
              "cuDevResourceGenerateDesc");
  CUgreenCtx green = nullptr;
  api_->check(api_->cuGreenCtxCreate(&green, description, handle_, CU_GREEN_CTX_DEFAULT_STREAM),
              "cuGreenCtxCreate");
  return {green, [this](CUgreenCtx owned) {
            if (!lost_) api_->cuGreenCtxDestroy(owned);
          }};
}

Owned<CUstream> CudaDevice::createStreamIn(const Owned<CUgreenCtx>& green, int priority) {
  CUstream stream = nullptr;
  api_->check(api_->cuGreenCtxStreamCreate(&stream, green.get(), CU_STREAM_NON_BLOCKING, priority),
              "cuGreenCtxStreamCreate");
  // It holds on to its context.
  return own(stream, [this, stream, green] { api_->cuStreamDestroy(stream); });
}

bool CudaDevice::hasPartitions() {
  if (!std::exchange(triedSplit_, true)) {
    try {
      const std::array<CUdevResource, 2> halves = halvesOf(*api_, handle_);
      partitions_ = {createGreenContext({halves[0]}), createGreenContext({halves[1]})};
    } catch (const DriverError&) {
      partitions_ = {};
    }
  }
  return partitions_[1] != nullptr;
}

}  // namespace twofold::cuda
