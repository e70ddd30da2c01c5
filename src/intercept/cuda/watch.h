// Under `twofold watch`: turns the program's launches into samples, and tells the samplers what
// else the program does. The interceptor's lock guards it, and its calls may wait.
#pragma once

#include "intercept/cuda/launch.h"
#include "runtime/sampling/cuda/sampler.h"

namespace twofold::cuda {

/// What PyTorch's allocator has reported. It needs no lock.
TensorExtents& tensorExtents();

class Watch {
 public:
  explicit Watch(Interceptor& state) : state_(&state) {}

  /// Null if another context of its device has the sampler.
  std::shared_ptr<Sampler> samplerFor(const std::shared_ptr<ContextEntry>& context);
  static WatchedKernel& watched(KernelInContext& kernel);

  /// For each launch that is not merely counted. Gives the sampler if it has begun a sample. Throws
  /// Unprotectable if the launch was drawn, and cannot be one.
  std::shared_ptr<Sampler> beginSample(const StreamPlace& place, KernelInContext& kernel,
                                       const LaunchCall& call, uint64_t number);
  /// For any other command on a stream.
  void noteWork(const StreamPlace& place);

  void noteAllocated(ByteRange addresses, CUdevice device, CUcontext context) {
    memory_.add(addresses, device, context);
  }
  void noteMapped(ByteRange addresses, CUdevice device) { memory_.addMapping(addresses, device); }
  /// After any allocation. It gives scratch back if little memory is left.
  void leaveRoom(CUdevice device, size_t newBytes);
  /// Before it is freed, in the order of `stream` if there is one, or shared with others.
  void forget(ByteRange addresses, CUstream stream = nullptr);
  void giveScratchBack(CUdevice device);
  size_t scratchBytesOn(CUdevice device) const;

  /// Before the program writes a variable of the module.
  void beforeWriting(const void* module);
  /// Afterwards, if that may have given it an address.
  void noteAddressesIn(const void* module) { modulesWithAddresses_.insert(module); }
  /// For a write whose data Twofold does not see. Without an address, it may go anywhere.
  void beforeUnseenWrite(std::optional<CUdeviceptr> address);
  void beforeUnloading(const void* module);
  /// Before the context may end.
  void finish(const ContextEntry& context);
  void forgetContext(CUcontext context);

 private:
  struct OfDevice {
    std::shared_ptr<ContextEntry> context;
    std::shared_ptr<Sampler> sampler;
    /// The first one that gave it work, or 0 once another has.
    std::optional<uint64_t> thread;
  };

  std::vector<std::shared_ptr<Sampler>> samplers() const;
  std::optional<Reason> obstacleOf(const WatchedKernel& kernel, const KernelCommand& launch) const;
  Sampler::Request requestFor(const StreamPlace& place, KernelInContext& kernel,
                              const LaunchCall& call);
  void noteVariablesIn(const LaunchCall& call, const KernelInContext& kernel);
  bool otherStreamsAreIdle(const StreamPlace& place) const;

  Interceptor* state_;
  SampledMemory memory_;
  std::map<CUdevice, OfDevice> devices_;
  std::set<const void*> modulesWithAddresses_;
};

}  // namespace twofold::cuda
