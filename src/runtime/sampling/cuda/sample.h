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
  };

  size_t bytes() const;

  KernelCommand launch;
  /// In the program's memory. None touches another.
  std::vector<ByteRange> extents;
  std::vector<Pointer> pointers;
  /// A pointer may be meant for other memory than what lies around it.
  bool hasDoubtfulExtents = false;
};

/// Without `tensors` it takes whole allocations. Throws Unprotectable if the parameters may lead to
/// memory that cannot be copied.
Sample sampleOf(KernelCommand launch, const CudaDevice& device, const SampledMemory& memory,
                const AddressSpace& allMemory, TensorExtents* tensors);

/// For a launch whose replay could follow an address back to the program's memory.
Reason hiddenAddressReason();

}  // namespace twofold::cuda
