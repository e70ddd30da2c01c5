// One launch, and the memory that must be copied for it to run again elsewhere.
#pragma once

#include "device/cuda/device.h"
#include "runtime/memory/address_space.h"
#include "runtime/sampling/cuda/sampled_memory.h"
#include "runtime/sampling/cuda/tensor_extents.h"
#include "runtime/unchanged/unchanged_kernel.h"

namespace twofold::cuda {

struct Sample {
  struct Pointer {
    /// Among the words of the parameters.
    size_t word = 0;
    size_t extent = 0;
    /// It may be a number beside stale padding, whose lower half must not change.
    bool isDoubtful = true;
  };

  size_t bytes() const;

  KernelCommand launch;
  /// In the program's memory. None touches another.
  std::vector<ByteRange> extents;
  std::vector<Pointer> pointers;
  /// A pointer may be meant for other memory than what lies around it.
  bool hasDoubtfulExtents = false;
  /// They were cut short, and its arrays may go on behind them.
  bool hasWindows = false;
};

struct SampleSource {
  const CudaDevice& device;
  const SampledMemory& memory;
  const AddressSpace& allMemory;
  /// Without them a sample takes whole allocations.
  TensorExtents* tensors = nullptr;
};

/// With a `window`, it takes no more than that behind each pointer. Throws Unprotectable if the
/// parameters may lead to memory that cannot be copied.
Sample sampleOf(KernelCommand launch, const SampleSource& source,
                std::optional<size_t> window = std::nullopt);

/// For arrays of unknown size, such as those that JAX cuts from its one allocation: all that a
/// launch could read of one in its time, as far as there is room.
size_t windowFor(const Sample& whole, std::optional<double> seconds, size_t room);

/// For a launch whose replay could follow an address back to the program's memory.
Reason hiddenAddressReason();

}  // namespace twofold::cuda
