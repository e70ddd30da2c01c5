// What the runtime's resolver needs to know of a CUDA launch: its parameters, and the memory behind
// its addresses.
#pragma once

#include "intercept/cuda/launch.h"
#include "runtime/memory/resolver.h"

namespace twofold::cuda {

class CallPointers : public PointerSource {
 public:
  CallPointers(Interceptor& state, const CudaDevice& device, const LaunchCall& call,
               KernelInContext& kernel)
      : state_(&state), device_(&device), call_(&call), kernel_(&kernel) {}

  std::string parameter(size_t index, size_t size) override;
  uint64_t variable(const std::string& symbol) override;
  LaunchArgument pointer(uint64_t address, const ArgumentInfo& use) override;
  std::vector<LaunchArgument> allInReach() override;

 private:
  LaunchArgument textureOrSurface(uint64_t handle, bool isWritten);
  std::optional<LaunchArgument> sharedWithHost(CUdeviceptr address);
  void requireNumber(CUdeviceptr value) const;

  Interceptor* state_;
  const CudaDevice* device_;
  const LaunchCall* call_;
  KernelInContext* kernel_;
  /// The arrays behind the launch's textures and surfaces, and whether it writes them.
  std::map<const void*, bool> arrays_;
  /// Its mapped and managed memory, by where that starts.
  std::map<CUdeviceptr, std::shared_ptr<Allocation>> onHost_;
};

/// Whether a parameter holds an address of mapped or managed memory, through which the program
/// could make the kernel wait.
bool getsHostMemory(const Interceptor& state, const LaunchCall& call,
                    const KernelInContext& kernel);

}  // namespace twofold::cuda
