// A case on a device with nothing of the runtime in between.
#pragma once

#include "bench/cases.h"

namespace twofold::bench {

class BareRun {
 public:
  /// With two copies, each buffer holds the data twice.
  BareRun(Device& device, const Inputs& inputs, size_t copies)
      : queue_(device.createQueue()), side_(inputs.n) {
    const std::vector<float> zeros(inputs.a.size());
    for (const std::vector<float>* data : {&inputs.a, &inputs.b, &zeros}) {
      const auto bytes = std::as_bytes(std::span(*data));
      buffers_.push_back(device.allocate(copies * bytes.size(), {}));
      for (size_t copy = 0; copy < copies; ++copy)
        queue_->write(*buffers_.back(), copy * bytes.size(), bytes);
    }
  }

  Queue& queue() const { return *queue_; }
  size_t copyBytes() const {
    return static_cast<size_t>(side_) * static_cast<size_t>(side_) * sizeof(float);
  }
  const std::vector<std::shared_ptr<Memory>>& buffers() const { return buffers_; }
  DeviceArguments arguments() const {
    return {buffers_[0], buffers_[1], buffers_[2], byValue(side_)};
  }

  std::vector<float> output(size_t copy = 0) const {
    std::vector<float> values(copyBytes() / sizeof(float));
    queue_->read(*buffers_[2], copy * copyBytes(), std::as_writable_bytes(std::span(values)));
    return values;
  }

 private:
  std::unique_ptr<Queue> queue_;
  int side_;
  std::vector<std::shared_ptr<Memory>> buffers_;
};

}  // namespace twofold::bench
