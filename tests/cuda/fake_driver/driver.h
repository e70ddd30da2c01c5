// A libcuda.so.1 that needs no GPU. It interprets PTX, and does all work when it is enqueued,
// except waits for a value, the kernels that FAKE_CUDA_BACKGROUND names, and what is behind them.
#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <variant>
#include <vector>

#include "cuda/fake_driver/address_space.h"
#include "cuda/fake_driver/interpreter/launch.h"

namespace fake {

inline constexpr uint32_t kArchitecture = 90;
inline constexpr uint32_t kMaxThreadsPerBlock = 1024;
inline constexpr uint32_t kMaxThreadsPerSm = 2048;
inline constexpr uint32_t kMaxBlocksPerSm = 32;
inline constexpr uint32_t kSharedBytesPerBlock = 48 << 10;
inline constexpr uint32_t kSharedBytesPerSm = 228 << 10;
inline constexpr uint32_t kOptInSharedBytes = kSharedBytesPerSm - kReservedSharedBytes;

/// A launch that owns its arguments.
struct KernelWork {
  KernelWork(const CUDA_KERNEL_NODE_PARAMS& given, CUcontext context);

  CUDA_KERNEL_NODE_PARAMS node;
  std::optional<Dimensions> cluster;
  bool cooperative = false;
  std::shared_ptr<std::string> arguments;
  std::shared_ptr<std::vector<void*>> argumentPointers;
};

struct ConditionalWork {
  CUgraphConditionalHandle handle;
  CUgraphConditionalNodeType type;
  std::vector<CUgraph> bodies;
};

/// What a stream does or a graph holds. All but the last are in the order of CUgraphNodeType.
using Work = std::variant<KernelWork, CUDA_MEMCPY3D, CUDA_MEMSET_NODE_PARAMS, CUDA_HOST_NODE_PARAMS,
                          CUgraph, std::monostate, ConditionalWork>;

struct Capture {
  CUgraph graph;
  CUstream origin;
  CUstreamCaptureMode mode;
  uint64_t id;
  std::thread::id thread = std::this_thread::get_id();
  bool invalidated = false;
};

/// A point in a capture: what the next node depends on.
struct CapturePoint {
  std::weak_ptr<Capture> capture;
  std::vector<CUgraphNode> after;
};

/// Expires when work in the background ends.
using Running = std::weak_ptr<const void>;

}  // namespace fake

// cuda.h leaves these types incomplete.

struct CUstream_st {
  CUcontext context;
  unsigned flags = 0;
  int priority = 0;
  fake::CapturePoint point;
  fake::Running running;
};

struct CUevent_st {
  CUcontext context;
  unsigned flags;
  std::optional<std::chrono::steady_clock::time_point> time;
  fake::CapturePoint point;
  fake::Running running;
};

struct CUctx_st {
  CUdevice device;
  unsigned flags = 0;
  uint32_t smMask = fake::kAllSms;
  /// Holds the memory and the modules: the primary context for a green one, and otherwise itself.
  CUcontext owner = this;
  /// After a kernel has failed, every call in the context does.
  CUresult stickyError = CUDA_SUCCESS;
  bool active = true;
  uint64_t id = 0;
  CUstream_st legacyStream{this};
  std::map<std::thread::id, CUstream_st> threadStreams;
};

struct CUmod_st {
  CUcontext context;
  std::unique_ptr<fake::Program> program;
  std::map<std::string, CUfunction> functions;
};

struct CUfunc_st {
  CUmodule module;
  const fake::Kernel* kernel;
  int maxDynamicSharedBytes;
  // For cuLaunch and cuLaunchGrid.
  fake::Dimensions block{1, 1, 1};
  std::string arguments;
};

struct CUlib_st {
  std::string image;
  std::map<CUcontext, CUmodule> modules;
  std::map<std::string, CUkernel> kernels;
};

struct CUkern_st {
  CUlibrary library;
  std::string name;
};

struct CUgraphNode_st {
  CUgraph graph;
  fake::Work work;
  std::vector<CUgraphNode> dependencies;
  CUgraphNode original = nullptr;
  bool enabled = true;
};

struct CUgraph_st {
  /// Each comes after its dependencies.
  std::vector<CUgraphNode> nodes;
  /// The last owner of each calls its destructor.
  std::vector<std::shared_ptr<void>> userObjects;
  /// Of a conditional node's body.
  CUgraph parent = nullptr;
  /// The outermost graph has the default values of all handles, which count from 1.
  std::vector<unsigned> conditions;
};

namespace fake {

/// Owns the objects of one kind, and tells live handles from others.
template <class Object, CUresult kInvalid = CUDA_ERROR_INVALID_HANDLE>
class Handles {
 public:
  template <class... Fields>
  Object* create(Fields&&... fields) {
    // NOLINTNEXTLINE(modernize-make-unique): these are aggregates
    std::unique_ptr<Object> object(new Object{std::forward<Fields>(fields)...});
    Object* handle = object.get();
    objects_[handle] = std::move(object);
    return handle;
  }
  bool contains(const void* handle) const { return objects_.contains(handle); }
  Object& operator[](Object* handle) const {
    require(contains(handle), kInvalid);
    return *handle;
  }
  void destroy(Object* handle) { require(objects_.erase(handle) == 1, kInvalid); }
  std::vector<Object*> select(const auto& predicate) const {
    std::vector<Object*> selected;
    for (const auto& [handle, object] : objects_) {
      if (predicate(*object)) selected.push_back(object.get());
    }
    return selected;
  }

 private:
  std::map<const void*, std::unique_ptr<Object>> objects_;
};

struct Driver {
  std::mutex mutex;
  bool initialized = false;
  uint64_t lastId = 0;
  AddressSpace memory;
  Handles<CUctx_st, CUDA_ERROR_INVALID_CONTEXT> contexts;
  Handles<CUstream_st> streams;
  Handles<CUevent_st> events;
  Handles<CUmod_st> modules;
  Handles<CUfunc_st> functions;
  Handles<CUlib_st> libraries;
  Handles<CUkern_st> kernels;
  Handles<CUgraph_st, CUDA_ERROR_INVALID_VALUE> graphs;
  Handles<CUgraphNode_st, CUDA_ERROR_INVALID_VALUE> nodes;
  std::vector<std::shared_ptr<Capture>> captures;
  /// With the context that owns each.
  std::vector<std::pair<CUcontext, Running>> background;
};

/// What each thread has to itself. It is trivial, because exit handlers still call the driver.
struct ThreadState {
  CUcontext contexts[64];
  size_t depth;
  bool calledPerThreadVariant;
  bool inHostFunction;
  CUstreamCaptureMode captureMode;
  /// Of the graph that it is running.
  std::vector<unsigned>* conditions;
};

/// 13000, unless FAKE_CUDA_VERSION says otherwise.
int driverVersion();
Driver& driver();
ThreadState& thisThread();

/// Runs the body of an entry point under the driver's lock, unless this is the call that is to
/// fail.
CUresult call(const std::function<void()>& body);

CUdevice validDevice(CUdevice device);
CUctx_st& usableContext(CUcontext context);
CUctx_st& currentContext();
CUcontext retainPrimaryContext(CUdevice device);
void releasePrimaryContext(CUdevice device);

/// Also resolves the default streams.
CUstream_st& streamOf(CUstream handle);
/// Does the work, or adds it to the graph that the stream captures.
void submit(CUstream handle, const Work& work);
void perform(const Work& work, CUctx_st& context);
/// Fails, and spoils the capture, if one is under way that forbids calls that might synchronise.
void refuseDuringCapture();
/// Likewise, if this stream is the one that captures.
void refuseIfCapturing(CUstream_st& stream);

void copy(const CUDA_MEMCPY3D& what);
/// Whether a driver would have to wait for the stream before it returns.
bool touchesPageableMemory(const CUDA_MEMCPY3D& what);
void fill(const CUDA_MEMSET_NODE_PARAMS& what);
void launch(const KernelWork& work, CUctx_st& context, const std::function<void()>& onSleep = {});
/// Starts it in the background if FAKE_CUDA_BACKGROUND is part of its name, or it takes whole SMs.
bool launchInBackground(const KernelWork& work, CUstream_st& stream);
/// Returns at once. The work comes behind the stream's earlier work.
void runInBackground(CUstream_st& stream, std::function<void()> work);
/// Does the work now if the stream is idle.
void runInOrder(CUstream_st& stream, std::function<void()> work);
// These let go of the driver's lock while they wait.
void letOthersCall();
void await(Running work);
void awaitBackground(CUcontext owner);

CUgraphNode addNode(CUgraph graph, const Work& work, std::vector<CUgraphNode> dependencies);
void destroyGraph(CUgraph graph);

/// Takes a CUfunction, or a CUkernel, which it loads into the context.
CUfunc_st& functionOf(void* handle, CUcontext context);
void unloadModule(CUmodule module);

/// The range that cuMemAddressReserve gave, as a base and a size.
std::pair<uint64_t, uint64_t> reservationAround(uint64_t address);

}  // namespace fake
