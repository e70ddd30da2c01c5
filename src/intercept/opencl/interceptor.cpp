#include "intercept/opencl/interceptor.h"

#include <pthread.h>

#include "device/opencl/functions.h"
#include "intercept/opencl/watch.h"

namespace twofold::opencl {
namespace {

// Never destroyed: programs call OpenCL from their own destructors and exit handlers.
std::atomic<Interceptor*> theInterceptor = nullptr;

const Api& unguardedHooks() {
  static const Api table = [] {
    Api hooks{};
    for (const auto hook : {hookContexts, hookEvents, hookExtensions, hookKernels, hookLaunches,
                            hookMemory, hookPrograms, hookTransfers}) {
      hook(hooks);
    }
    return hooks;
  }();
  return table;
}

}  // namespace

void ContextEntry::settle() {
  const std::scoped_lock lock(mutex);
  // A copy, since other threads may add streams during a wait.
  for (const std::weak_ptr<Stream>& known : std::vector(streams)) {
    if (const std::shared_ptr<Stream> stream = known.lock()) stream->settle();
  }
  releasedBytes = 0;
  forEachSampler(*this, &Sampler::advance);
}

void ContextEntry::dropMirrors() {
  const std::scoped_lock lock(mutex);
  settle();
  forEachSampler(*this, &Sampler::giveScratchBack);
  for (const auto& [device, protector] : protectors) protector->mirrors().dropLogs();
  interceptor().releaseBuried();
  for (const auto& entry : interceptor().memory.entries()) {
    if (entry->context == handle) Mirrors::drop(*entry->region.allocation);
  }
}

cl_int ContextEntry::enqueueMakingRoom(const std::function<cl_int()>& enqueue) {
  const cl_int status = enqueue();
  if (status != CL_MEM_OBJECT_ALLOCATION_FAILURE) return status;
  dropMirrors();
  return enqueue();
}

Interceptor::Interceptor(const Api& below) : next(below), hooked(below) {
#define TWOFOLD_GUARD(name, parameters)                                  \
  hooked.name = [](auto... arguments) {                                  \
    return guarded([&] { return unguardedHooks().name(arguments...); }); \
  };
  TWOFOLD_INTERCEPTED_OPENCL_FUNCTIONS(TWOFOLD_GUARD)
#undef TWOFOLD_GUARD
}

Interceptor& Interceptor::start(const Api& below) {
  static Interceptor* const first = [&] {
    // A forked child has none of the driver's threads, so no verdict would ever come to it.
    pthread_atfork(nullptr, nullptr, [] { theInterceptor = new Interceptor(instance().next); });
    return theInterceptor = new Interceptor(below);
  }();
  return *first;
}

bool Interceptor::hasStarted() { return theInterceptor != nullptr; }

Interceptor& Interceptor::instance() {
  Interceptor* started = theInterceptor;
  if (!started)
    throw UsageError("the program calls OpenCL, but there is no loader (libOpenCL.so.1)");
  return *started;
}

std::shared_ptr<ContextEntry> Interceptor::contextFor(cl_context handle) {
  const std::scoped_lock lock(mutex_);
  if (auto known = liveContexts_[handle].lock()) return known;
  std::erase_if(liveContexts_, [](const auto& row) { return row.second.expired(); });
  auto context = std::make_shared<ContextEntry>();
  context->handle = handle;
  context->run = processRun();
  if (context->run->kernels.injection() != Injection::None) context->mutex.keepDuringWaits();
  liveContexts_[handle] = context;
  return context;
}

std::vector<std::shared_ptr<ContextEntry>> Interceptor::liveContexts() {
  std::vector<std::shared_ptr<ContextEntry>> all;
  const std::scoped_lock lock(mutex_);
  for (const auto& [handle, known] : liveContexts_) {
    if (auto context = known.lock()) all.push_back(std::move(context));
  }
  return all;
}

std::shared_ptr<QueueEntry> Interceptor::queueFor(cl_command_queue handle) {
  if (auto known = queues.find(handle)) return known;
  auto* contextHandle = query<cl_context>(next.clGetCommandQueueInfo, handle, CL_QUEUE_CONTEXT);
  if (!contextHandle) return nullptr;
  const std::shared_ptr<ContextEntry> context = contextFor(contextHandle);
  const std::scoped_lock lock(context->mutex);
  auto* device = query<cl_device_id>(next.clGetCommandQueueInfo, handle, CL_QUEUE_DEVICE);
  std::shared_ptr<Protector>& protector = context->protectors[device];
  if (!protector) {
    protector = std::make_shared<Protector>(
        std::make_shared<OpenClDevice>(next, ContextHandle::retain(next, contextHandle), device),
        context->run);
  }
  auto queue = std::make_unique<OpenClQueue>(
      static_cast<OpenClDevice&>(protector->device()).shared_from_this(),
      QueueHandle::retain(next, handle));
  auto entry = std::make_shared<QueueEntry>(
      QueueEntry{context, device, protector, protector->createStream(std::move(queue))});
  std::erase_if(context->streams, [](const auto& stream) { return stream.expired(); });
  context->streams.push_back(entry->stream);
  queues.add(handle, entry);
  return entry;
}

std::shared_ptr<ProgramEntry> Interceptor::programFor(cl_program handle) const {
  if (auto known = programs.find(handle)) return known;
  for (const auto& kernel : kernels.entries()) {
    if (kernel->program && kernel->program->handle == handle) return kernel->program;
  }
  return nullptr;
}

void Interceptor::settle(cl_context handle) {
  if (handle) contextFor(handle)->settle();
}

void Interceptor::bury(std::shared_ptr<MemoryEntry> entry) {
  const std::scoped_lock lock(mutex_);
  buried_.push_back(std::move(entry));
}

void Interceptor::releaseBuried() {
  std::vector<std::shared_ptr<MemoryEntry>> entries;
  const std::scoped_lock lock(mutex_);
  entries.swap(buried_);
}

}  // namespace twofold::opencl
