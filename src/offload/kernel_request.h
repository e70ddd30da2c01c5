// An offloaded kernel's launch on the GPU, as the runtime's dispatcher takes it. Its pointers are
// those that the kernel's function object has captured.
#pragma once

#include "offload/cuda_gpu.h"
#include "runtime/memory/resolver.h"

namespace twofold::offload::detail {

using Places = std::vector<std::shared_ptr<Place>>;

class KernelRequest : public LaunchRequest, private PointerSource {
 public:
  /// All of them must outlive it.
  KernelRequest(CudaGpu& gpu, Stream& stream, const Launch& launch, const FinalisedKernel& kernel,
                const Grid& grid, const Places& captured);

  std::optional<Reason> obstacle() override;
  Grid grid() override { return *grid_; }
  std::vector<LaunchArgument> arguments(const KernelManifest& manifest) override;
  bool isFromBundle() const override { return true; }
  std::vector<Touch> reach() override;
  bool runOnce() override;

 private:
  std::string parameter(size_t /*index*/, size_t /*size*/) override { return parameters_; }
  uint64_t variable(const std::string& symbol) override;
  LaunchArgument pointer(uint64_t address, const ArgumentInfo& use) override;
  std::vector<LaunchArgument> allInReach() override;

  CudaGpu* gpu_;
  Stream* stream_;
  const FinalisedKernel* kernel_;
  const Grid* grid_;
  const Places* captured_;
  std::string parameters_;
  const KernelManifest* manifest_ = nullptr;
};

/// Adds nothing for a place that no protected launch has used.
void addTouch(std::vector<Touch>& touches, const Place& place, ByteRange addresses, Access access);

/// A failure is thrown later, to whoever waits for the stream or uses its memory.
bool settleQuietly(Stream& stream);

}  // namespace twofold::offload::detail
