// The state behind the CUDA hooks. The hooks translate calls for the runtime and hold no policy.
#pragma once

#include <unordered_map>

#include "intercept/cuda/address_space.h"
#include "intercept/cuda/hooks.h"
#include "intercept/cuda/launch_timer.h"
#include "intercept/cuda/module_image.h"
#include "intercept/process.h"
#include "runtime/launch/stream.h"

namespace twofold::cuda {

struct ContextEntry {
  explicit ContextEntry(std::shared_ptr<CudaDevice> opened);

  void settle();

  std::shared_ptr<CudaDevice> device;
  std::shared_ptr<Protector> protector;
  LaunchTimer timer;
  /// By handle and, for CU_STREAM_PER_THREAD, by thread.
  std::map<std::pair<CUstream, uint64_t>, std::shared_ptr<Stream>> streams;
};

/// A stream as the program names it.
struct StreamPlace {
  ContextEntry* context = nullptr;
  std::shared_ptr<Stream> stream;

  explicit operator bool() const { return stream != nullptr; }
};

/// Of a module or of a library.
struct ModuleEntry {
  void* handle = nullptr;
  bool isLibrary = false;
  /// Null for a library, which belongs to none.
  CUcontext context = nullptr;
  ModuleImage image;
};

/// What launches of a kernel in one context have found out.
struct KernelInContext {
  CUfunction function = nullptr;
  /// Null if there is no PTX; `whyNoPtx` then says so to the user.
  std::shared_ptr<ProtectedKernel> code;
  std::string whyNoPtx;
  size_t maxGroupSize = 0;
  std::map<std::string, CUdeviceptr> variables;
  uint64_t launches = 0;
};

/// Of a CUfunction or a CUkernel.
struct KernelEntry {
  /// Null if Twofold did not see it loaded.
  std::shared_ptr<ModuleEntry> module;
  std::string symbol;
  bool isContextFree = false;
  /// Empty until it is launched.
  std::string name;
  std::map<CUcontext, KernelInContext> contexts;
};

class Interceptor {
 public:
  /// Holds the one lock that guards all of this, and the runtime's objects behind it.
  class Locked {
   public:
    Locked();
    Interceptor* operator->() const { return state_; }
    Interceptor& operator*() const { return *state_; }

   private:
    Interceptor* state_;
    std::scoped_lock<std::recursive_mutex> lock_;
  };

  /// Null if no valid context is current.
  ContextEntry* currentContext();
  /// Empty if the call is not valid, or the stream is being captured into a graph.
  StreamPlace streamFor(CUstream stream);
  bool isCapturing(CUstream stream) const;
  KernelEntry& kernelFor(CUfunction handle);

  void settleAll();
  /// Call before enqueuing work that may read and write any memory.
  void beforeOpaqueWork(const StreamPlace& place);
  /// Whether the stream can checksum the memory now.
  bool guards(const StreamPlace& place, const MemoryEntry& entry) const;
  /// Call when a mirror may have been made fresh, or a launch be pending.
  void noteProtectedWork() { lastOpaque_.reset(); }
  /// Makes room for the program's own allocations.
  void dropMirrors();
  void forgetModule(const void* handle);
  /// After the driver has destroyed it.
  void forgetContext(CUcontext handle);

  const Api api;
  AddressSpace memory{api};
  std::map<CUcontext, ContextEntry> contexts;
  /// A library is also listed under the modules that the program got from it.
  std::unordered_map<const void*, std::shared_ptr<ModuleEntry>> modules;
  std::unordered_map<const void*, KernelEntry> kernels;
  /// The stream on which each was last recorded.
  std::unordered_map<CUevent, std::weak_ptr<Stream>> events;
  size_t openCaptures = 0;

 private:
  Interceptor();
  ContextEntry* contextFor(CUcontext handle);

  std::recursive_mutex mutex_;
  std::weak_ptr<Stream> lastOpaque_;
};

using Locked = Interceptor::Locked;

}  // namespace twofold::cuda
