// The state behind the CUDA hooks. The hooks translate calls for the runtime and hold no policy.
#pragma once

#include <unordered_map>

#include <unistd.h>

#include "intercept/cuda/context_entry.h"
#include "intercept/cuda/hooks.h"
#include "intercept/cuda/module_image.h"
#include "intercept/cuda/routes.h"
#include "intercept/process.h"

namespace twofold::cuda {

class Watch;
struct WatchedKernel;

/// A stream as the program names it.
struct StreamPlace {
  std::shared_ptr<ContextEntry> context;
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
  /// Null if Twofold did not see it loaded.
  std::shared_ptr<ModuleEntry> module;
  /// It is rewritten if there is PTX.
  std::shared_ptr<ProgramKernel> code;
  size_t maxGroupSize = 0;
  std::map<std::string, CUdeviceptr> variables;
  uint64_t launches = 0;
  /// Null until the unchanged route or a sample has needed it.
  std::shared_ptr<UnchangedKernel> unchanged;
  /// Null until `twofold watch` has needed it.
  std::shared_ptr<WatchedKernel> watched;
};

/// Of a CUfunction or a CUkernel.
struct KernelEntry {
  /// Null if Twofold did not see it loaded.
  std::shared_ptr<ModuleEntry> module;
  std::string symbol;
  bool isContextFree = false;
  std::map<CUcontext, std::shared_ptr<KernelInContext>> contexts;
};

class Interceptor {
 public:
  /// Holds the StateLock that guards all of this, and the runtime's objects behind it. Whatever may
  /// wait gives it up meanwhile, so no reference into these tables may be kept across such a call.
  class Locked {
   public:
    Locked();
    Interceptor* operator->() const { return state_; }
    Interceptor& operator*() const { return *state_; }

   private:
    Interceptor* state_;
    std::scoped_lock<StateLock> lock_;
  };

  /// Needs no lock.
  static const Api& driver();

  KernelEntry& kernelFor(CUfunction handle);
  bool isCapturing(CUstream stream) const;
  /// Whether the stream can checksum the memory now.
  bool mayInspect(const StreamPlace& place, const MemoryEntry& entry) const;
  /// Call when memory is added, or a handle may come to name something else.
  void noteChange();
  OpaqueWork& opaqueWorkOn(CUdevice device) { return *opaqueWorkFor(device); }
  void forgetModule(const void* handle);
  /// After the driver has destroyed it.
  void forgetContext(CUcontext handle);

  // These may wait.
  /// Null if the handle is not valid.
  std::shared_ptr<ContextEntry> contextFor(CUcontext handle);
  std::shared_ptr<ContextEntry> currentContext();
  /// Empty if the call is not valid, or the stream is being captured into a graph.
  StreamPlace streamFor(CUstream stream);
  /// Collects the verdicts of the contexts that `condition` holds for, or of all.
  void settleAll(const std::function<bool(const ContextEntry&)>& condition = nullptr);

  // These keep the stream in order with what the unchanged route has issued for it.
  /// Before a command that only observes the stream's work.
  void join(const StreamPlace& place) const;
  /// For one that later work must follow.
  void giveWay(const StreamPlace& place) const;

  const Api& api = driver();
  AddressSpace memory;
  Routes routes{*this};
  /// Null unless the job is watched.
  std::shared_ptr<Watch> watch;
  std::map<CUcontext, std::shared_ptr<ContextEntry>> contexts;
  /// A library is also listed under the modules that the program got from it.
  std::unordered_map<const void*, std::shared_ptr<ModuleEntry>> modules;
  std::unordered_map<const void*, KernelEntry> kernels;
  /// The stream on which each was last recorded.
  std::unordered_map<CUevent, std::weak_ptr<Stream>> events;
  /// While there is one, the driver forbids the waits that a verdict needs.
  size_t openCaptures = 0;
  /// The calls that may yet protect a launch. A capture waits for them.
  Activity protectingCalls;

 private:
  Interceptor();
  const std::shared_ptr<OpaqueWork>& opaqueWorkFor(CUdevice device);

  StateLock lock_;
  std::map<CUdevice, std::shared_ptr<OpaqueWork>> opaqueWork_;
};

using Locked = Interceptor::Locked;

/// Whether this process was forked from one that had a context, and so cannot use the driver.
bool hasParentsContexts();

/// Has `Action` run once, when this process exits. The CUDA runtime has registered its own end
/// before, so this comes first.
template <void (*Action)(Interceptor&)>
void callAtExit() {
  static const int kProcess = getpid();
  [[maybe_unused]] static const int kStatus = std::atexit([] {
    if (getpid() == kProcess) guarded([] { Action(*Locked()); });
  });
}

/// For work that may read and write all memory in its device's reach. Keep it until that work is
/// enqueued.
class OpaqueAccess {
 public:
  OpaqueAccess(Interceptor& state, const StreamPlace& place);

  /// What Stream::access must be given. Empty if nothing has changed since the last such work.
  const std::vector<Touch>& touches() const { return touches_; }
  /// Call once that is done. Gives the generation in which more such work on the stream needs no
  /// preparation, if there is one.
  std::optional<uint64_t> notePrepared() const;

 private:
  const StreamPlace* place_;
  uint64_t generation_;
  std::vector<Activity::Scope> devices_;
  std::vector<Touch> touches_;
};

/// Keep these until the work that runs once is enqueued.
using Exposures = std::vector<std::unique_ptr<UnchangedRoute::Exposure>>;

/// Has the unchanged routes compare all that work on the stream can reach, and give up its mirrors.
/// On its own device, a launch reaches only what `command` leads to, if that is given. May wait.
Exposures exposeReach(Interceptor& state, const StreamPlace& place,
                      const KernelCommand* command = nullptr);

/// For memory outside the heap, of which only one address is known.
void noteOutsideAround(Interceptor& state, CUdeviceptr address);

Reason capturingReason();

}  // namespace twofold::cuda
