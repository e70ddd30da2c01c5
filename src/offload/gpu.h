// The GPU agent, without CUDA's headers, which a build may lack.
#pragma once

#include "offload/queue_state.h"

namespace twofold::offload::detail {

class Gpu {
 public:
  virtual ~Gpu() = default;

  virtual const DeviceInfo& info() const = 0;
  virtual std::shared_ptr<Place> allocateFine(size_t bytes) = 0;
  virtual std::shared_ptr<Place> allocateCoarse(size_t bytes) = 0;
  virtual std::shared_ptr<QueueState> createQueue(const Options& options) = 0;
};

/// Null if there is none. It is never destroyed, since containers may outlive main.
Gpu* theGpu();

}  // namespace twofold::offload::detail
