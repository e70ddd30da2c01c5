// The part of CudaDevice that splits it into two green contexts.
#include <utility>

#include "device/cuda/device.h"

namespace twofold::cuda {
namespace {

// Only the results of one split are sure to be disjoint.
std::array<CUdevResource, 2> halvesOf(const Api& api, CUdevice device) {
  CUdevResource whole{};
  api.check(api.cuDeviceGetDevResource(device, &whole, CU_DEV_RESOURCE_TYPE_SM),
            "cuDeviceGetDevResource");
  // The finer split wastes fewer SMs, but fails the clusters of cuBLAS's half-precision kernels.
  for (const unsigned flags : {0U, unsigned{CU_DEV_SM_RESOURCE_SPLIT_IGNORE_SM_COSCHEDULING}}) {
    // The driver rounds sizes up, and may then find room for only one.
    for (unsigned size = whole.sm.smCount / 4 * 2; size != 0; size -= 2) {
      std::array<CUdevResource, 2> halves{};
      unsigned count = 2;
      api.check(
          api.cuDevSmResourceSplitByCount(halves.data(), &count, &whole, nullptr, flags, size),
          "cuDevSmResourceSplitByCount");
      if (count == 2) return halves;
    }
  }
  throw DriverError("the device cannot be split in two");
}

}  // namespace

void CudaDevice::split() {
  const Api& api = *api_;
  std::array<CUdevResource, 2> halves = halvesOf(api, handle_);
  for (size_t partition = 0; partition < 2; ++partition) {
    CUdevResourceDesc description = nullptr;
    api.check(api.cuDevResourceGenerateDesc(&description, &halves.at(partition), 1),
              "cuDevResourceGenerateDesc");
    CUgreenCtx green = nullptr;
    api.check(api.cuGreenCtxCreate(&green, description, handle_, CU_GREEN_CTX_DEFAULT_STREAM),
              "cuGreenCtxCreate");
    partitions_.at(partition) = {green, [this](CUgreenCtx owned) {
                                   if (!lost_) api_->cuGreenCtxDestroy(owned);
                                 }};
  }
}

bool CudaDevice::hasPartitions() {
  if (!std::exchange(triedSplit_, true)) {
    try {
      split();
    } catch (const DriverError&) {
      partitions_ = {};
    }
  }
  return partitions_[1] != nullptr;
}

Owned<CUstream> CudaDevice::createPartitionStream(size_t partition) {
  CUstream stream = nullptr;
  api_->check(api_->cuGreenCtxStreamCreate(&stream, partitions_.at(partition).get(),
                                           CU_STREAM_NON_BLOCKING, 0),
              "cuGreenCtxStreamCreate");
  return own(stream, [this, stream] { api_->cuStreamDestroy(stream); });
}

}  // namespace twofold::cuda
