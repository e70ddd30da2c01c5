// The state behind the OpenCL hooks. The hooks translate calls for the runtime and hold no policy.
#pragma once

#include <map>
#include <set>

#include "device/opencl/queue.h"
#include "intercept/opencl/handle_table.h"
#include "intercept/process.h"
#include "intercept/worker.h"
#include "runtime/protector.h"

namespace twofold::opencl {

struct Gate;
class Sampler;

/// Its mutex guards it, and all runtime objects and entries that belong to it. Whatever may wait
/// gives that up meanwhile.
struct ContextEntry {
  cl_context handle = nullptr;
  std::shared_ptr<Run> run;
  StateLock mutex;
  std::map<cl_device_id, std::shared_ptr<Protector>> protectors;
  /// Only under `twofold watch`.
  std::map<cl_device_id, std::shared_ptr<Sampler>> samplers;
  std::vector<std::weak_ptr<Stream>> streams;
  /// The program's user events that have not completed, and our gates that are still closed.
  std::set<cl_event> openUserEvents;
  std::set<std::shared_ptr<Gate>> gates;
  /// Of buffers that the program has let go of, but that unchecked launches may keep alive.
  size_t releasedBytes = 0;
  /// The calls that found no user event open, and so may wait. A new user event waits for them.
  Activity waitingCalls;

  /// A queue may be stuck until the program acts, so waiting for one could deadlock. No Shared
  /// stream has a pending launch then.
  bool mustNotWait() const { return !openUserEvents.empty(); }
  void settle();
  /// Makes room for the program's own allocations.
  void dropMirrors();
  /// Does that, and tries again, if the command finds no memory.
  cl_int enqueueMakingRoom(const std::function<cl_int()>& enqueue);
};

struct QueueEntry {
  std::shared_ptr<ContextEntry> context;
  cl_device_id device = nullptr;
  std::shared_ptr<Protector> protector;
  std::shared_ptr<Stream> stream;
};

struct MemoryEntry {
  cl_mem handle = nullptr;
  /// Pending launches share one reference to it.
  std::weak_ptr<Memory> heldByLaunches;
  /// It stays until the program first releases the buffer, so that a recovery can repeat them.
  std::shared_ptr<Memory> heldForHistory;
  bool wasReleased = false;
  cl_context context = nullptr;
  Region region;
  bool isImage = false;
  /// The program wants to be told when the driver destroys it.
  std::atomic<bool> hasDestructor = false;
  std::multimap<void*, ByteRange> writableMappings;
};

struct ProgramEntry {
  cl_program handle = nullptr;
  std::shared_ptr<ContextEntry> context;
  /// Only if it was created from source.
  std::optional<std::string> text;
  /// Null if there is none; `whyNoSource` then says so to the user.
  std::shared_ptr<const ProgramSource> source;
  std::string whyNoSource;
  std::map<cl_device_id, std::map<std::string, std::shared_ptr<ProgramKernel>>> kernels;
};

struct KernelEntry {
  std::shared_ptr<ProgramEntry> program;
  std::string name;
  /// As they were given to clSetKernelArg. Empty where that never happened.
  std::vector<std::optional<DeviceArgument>> arguments;
  bool followsSharedPointers = false;
};

/// An event of ours that the program holds in place of its kernel's.
struct EventEntry {
  EventHandle firstCommand;
  EventHandle lastCommand;
};

class Interceptor {
 public:
  /// The first call decides what lies below the hooks.
  static Interceptor& start(const Api& below);
  static Interceptor& instance();
  static bool hasStarted();

  std::shared_ptr<ContextEntry> contextFor(cl_context handle);
  std::vector<std::shared_ptr<ContextEntry>> liveContexts();
  /// Null if the handle is no queue.
  std::shared_ptr<QueueEntry> queueFor(cl_command_queue handle);
  /// Also finds one that the program has released, and then got back from one of its kernels.
  std::shared_ptr<ProgramEntry> programFor(cl_program handle) const;
  /// Collects every verdict in the context.
  void settle(cl_context handle);

  /// Releasing a mirror from the driver's destructor callback could deadlock, so it waits here.
  void bury(std::shared_ptr<MemoryEntry> entry);
  void releaseBuried();

  const Api next;
  /// `next`, with the hooks in place.
  Api hooked;
  HandleTable<cl_context, ContextEntry> contexts;
  HandleTable<cl_command_queue, QueueEntry> queues;
  /// An entry goes when the driver destroys the object.
  HandleTable<cl_mem, MemoryEntry> memory;
  HandleTable<cl_program, ProgramEntry> programs;
  HandleTable<cl_kernel, KernelEntry> kernels;
  HandleTable<cl_event, EventEntry> events;
  /// Two, because the program's callback may wait for a gate.
  Worker callbackWorker;
  Worker gateWorker;

 private:
  explicit Interceptor(const Api& below);

  std::mutex mutex_;
  /// Also those that the program has released but still uses through a queue or a kernel.
  std::map<cl_context, std::weak_ptr<ContextEntry>> liveContexts_;
  std::vector<std::shared_ptr<MemoryEntry>> buried_;
};

inline Interceptor& interceptor() { return Interceptor::instance(); }
inline const Api& next() { return interceptor().next; }

/// The program's references to objects of one type decide how long their entries live.
template <auto kTable, auto kRetain, auto kRelease>
void countReferences(Api& hooks) {
  hooks.*kRetain = [](auto object) {
    (interceptor().*kTable).retain(object);
    return (next().*kRetain)(object);
  };
  hooks.*kRelease = [](auto object) {
    (interceptor().*kTable).release(object);
    return (next().*kRelease)(object);
  };
}

/// Runs a task on a worker once an event has reached a status. The task gets the actual status.
cl_int whenEventReaches(cl_event event, cl_int status, Worker& worker,
                        std::function<void(cl_int)> task);

/// For a command that may wait for the program, which must then not wait for a verdict. Until the
/// command has ended, launches are gated as if a user event were open.
cl_int enqueueHolding(cl_command_queue queue, const std::function<cl_int()>& enqueue);

/// The argument was set to something other than a buffer or a value.
void forgetArgument(cl_kernel kernel, cl_uint index);

void hookContexts(Api& hooks);
void hookEvents(Api& hooks);
void hookExtensions(Api& hooks);
void hookKernels(Api& hooks);
void hookLaunches(Api& hooks);
void hookMemory(Api& hooks);
void hookPrograms(Api& hooks);
void hookTransfers(Api& hooks);

/// The buffers of the context that lie in the host's memory, where shared virtual memory may be.
std::vector<Touch> hostBuffersOf(const ContextEntry& context);

/// For a command that may write any buffer of the context.
std::vector<Touch> allBuffersOf(const ContextEntry& context);

/// Runs a command that may touch any buffer of its context, and lists it as an unprotected launch.
cl_int runOpaqueLaunch(cl_command_queue queue, const std::string& name, const Reason& reason,
                       const std::function<cl_int()>& call);

}  // namespace twofold::opencl
