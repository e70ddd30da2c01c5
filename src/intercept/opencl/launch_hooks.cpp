// Turns OpenCL's launches into requests to the runtime's dispatcher.
#include <algorithm>
#include <cstring>

#include "intercept/opencl/gate.h"
#include "intercept/opencl/watch.h"

namespace twofold::opencl {
namespace {

constexpr const char* kNoSource =
    "its program, or a part of it, came as SPIR-V or a binary; Twofold needs "
    "clCreateProgramWithSource";
constexpr const char* kSharedMemory = "it uses shared virtual memory; pass buffers instead";

struct LaunchCall {
  cl_command_queue queue;
  cl_kernel kernel;
  /// Nothing if the call is invalid.
  std::optional<Grid> grid;
  std::span<const cl_event> waitList;
  cl_event* event;
  std::function<cl_int()> runUnchanged;
  /// The same with another wait list, and another place for the event.
  std::function<cl_int(cl_uint, const cl_event*, cl_event*)> runAfter;
};

std::optional<Grid> gridOf(cl_uint dimensions, const size_t* offset, const size_t* global,
                           const size_t* local) {
  if (dimensions < 1 || dimensions > 3 || !global) return std::nullopt;
  Grid grid{.dimensions = dimensions};
  std::copy_n(global, dimensions, grid.global.begin());
  if (offset) std::copy_n(offset, dimensions, grid.offset.begin());
  if (local) std::copy_n(local, dimensions, grid.local.emplace(Extent{1, 1, 1}).begin());
  return grid;
}

// The bytes of an argument are a buffer or image if they are the handle of a live one.
std::shared_ptr<MemoryEntry> memoryIn(const DeviceArgument& value) {
  const auto* bytes = std::get_if<std::string>(&value);
  if (!bytes || bytes->size() != sizeof(cl_mem)) return nullptr;
  cl_mem handle = nullptr;
  std::memcpy(static_cast<void*>(&handle), bytes->data(), sizeof(cl_mem));
  return interceptor().memory.find(handle);
}

std::vector<LaunchArgument> argumentsOf(const KernelEntry& kernel) {
  std::vector<LaunchArgument> arguments;
  arguments.reserve(kernel.arguments.size());
  for (const std::optional<DeviceArgument>& value : kernel.arguments) {
    if (!value) continue;
    const std::shared_ptr<MemoryEntry> memory = memoryIn(*value);
    if (!memory) {
      arguments.emplace_back().value = *value;
      continue;
    }
    std::shared_ptr<Memory> held = memory->heldByLaunches.lock();
    if (!held) {
      memory->heldByLaunches = held =
          std::make_shared<OpenClMemory>(next(), MemoryHandle::retain(next(), memory->handle));
      if (!memory->wasReleased) memory->heldForHistory = held;
    }
    LaunchArgument& argument = arguments.emplace_back();
    argument.value = std::move(held);
    argument.region = memory->region;
  }
  return arguments;
}

bool usesSharedMemory(const KernelEntry& kernel) {
  return kernel.followsSharedPointers ||
         std::ranges::any_of(kernel.arguments, [](const auto& value) { return !value; });
}

std::shared_ptr<ProgramKernel> codeOf(const KernelEntry& kernel, const QueueEntry& queue) {
  ProgramEntry* program = kernel.program.get();
  Protector& protector = *queue.protector;
  if (!program || program->context != queue.context)
    return protector.createKernel(kernel.name, {ReasonCode::NoSource, kNoSource});
  std::shared_ptr<ProgramKernel>& known = program->kernels[queue.device][kernel.name];
  if (known) return known;
  if (!program->source) {
    return known = protector.createKernel(
               kernel.name, {ReasonCode::NoSource,
                             program->whyNoSource.empty() ? kNoSource : program->whyNoSource});
  }
  return known = protector.createKernel(
             program->source, kernel.name, [handle = program->handle, name = kernel.name] {
               return std::make_shared<OpenClKernel>(next(), handle, name);
             });
}

class CallRequest : public LaunchRequest {
 public:
  /// `queue` is that of the stream on which it is dispatched.
  CallRequest(const LaunchCall& call, const KernelEntry& kernel, ContextEntry& context,
              OpenClQueue& queue, bool isGated)
      : call_(&call),
        context_(&context),
        queue_(&queue),
        isGated_(isGated),
        kernel_(&kernel),
        usesSharedMemory_(usesSharedMemory(kernel)) {}

  const void* programsQueue() const override { return call_->queue; }

  std::optional<Reason> obstacle() override {
    if (!call_->grid)
      return Reason{ReasonCode::InvalidLaunch, "its range or wait list is not valid"};
    if (usesSharedMemory_) return Reason{ReasonCode::UnsupportedMemory, kSharedMemory};
    return awaitKernelsThatMayWait();
  }

  Grid grid() override { return *call_->grid; }
  std::vector<LaunchArgument> arguments(const KernelManifest& /*manifest*/) override {
    return argumentsOf(*kernel_);
  }
  void beforeCommands() override { queue_->beginSpan(call_->waitList, isGated_ || call_->event); }
  void afterCommands(const Journal::Tally* /*tally*/) override { span = queue_->endSpan(); }

  std::vector<Touch> reach() override {
    std::vector<Touch> touches = writesTo(argumentsOf(*kernel_), !isGated_);
    if (usesSharedMemory_) std::ranges::move(hostBuffersOf(*context_), std::back_inserter(touches));
    return touches;
  }

  bool runOnce() override {
    status = context_->enqueueMakingRoom(call_->runUnchanged);
    return status == CL_SUCCESS;
  }

  OpenClQueue::SpanEvents span;
  cl_int status = CL_SUCCESS;

 private:
  // Such a kernel may be waiting for this one, and may keep a replica from getting its unit.
  std::optional<Reason> awaitKernelsThatMayWait() const try {
    for (const std::weak_ptr<Stream>& known : std::vector(context_->streams)) {
      if (const std::shared_ptr<Stream> stream = known.lock()) stream->awaitRelease();
    }
    return std::nullopt;
  } catch (const Unprotectable& why) {
    return why.reason();
  }

  const LaunchCall* call_;
  ContextEntry* context_;
  OpenClQueue* queue_;
  bool isGated_;
  const KernelEntry* kernel_;
  bool usesSharedMemory_;
};

// Under `twofold watch`.
class WatchedRequest : public CallRequest {
 public:
  WatchedRequest(const LaunchCall& call, const KernelEntry& kernel, const QueueEntry& queue,
                 std::shared_ptr<ProgramKernel> code)
      : CallRequest(call, kernel, *queue.context, static_cast<OpenClQueue&>(queue.stream->queue()),
                    queue.context->mustNotWait()),
        call_(&call),
        queue_(&queue),
        code_(std::move(code)) {}

  bool beginSample() override {
    sampler_ = samplerFor(*queue_);
    if (!sampler_) return false;
    sample_ = sampler_->begin({code_, *this, queue_->stream, call_->queue, call_->waitList,
                               [this] { return queue_->context->mustNotWait(); }});
    return sample_.has_value();
  }

  bool runOnce() override {
    if (!sample_) return CallRequest::runOnce();
    std::vector<cl_event> waitList(call_->waitList.begin(), call_->waitList.end());
    waitList.push_back(sample_->inputsCopied.get());
    cl_event event = nullptr;
    status = queue_->context->enqueueMakingRoom([&] {
      return call_->runAfter(static_cast<cl_uint>(waitList.size()), waitList.data(), &event);
    });
    if (status == CL_SUCCESS) launched_ = EventHandle(next(), event);
    return status == CL_SUCCESS;
  }

  void endSample(bool hasRun) override {
    EventHandle last = sampler_->end(*sample_, launched_);
    if (!hasRun || !call_->event) return;
    if (last.get() != launched_.get()) {
      interceptor().events.add(last.get(),
                               std::make_shared<EventEntry>(EventEntry{launched_, launched_}));
    }
    *call_->event = last.release();
  }

 private:
  const LaunchCall* call_;
  const QueueEntry* queue_;
  std::shared_ptr<ProgramKernel> code_;
  std::shared_ptr<Sampler> sampler_;
  std::optional<Sampler::Begun> sample_;
  EventHandle launched_;
};

// A command of which nothing is known but that it runs on the device.
class OpaqueRequest : public LaunchRequest {
 public:
  OpaqueRequest(ContextEntry& context, const std::function<cl_int()>& call)
      : context_(&context), call_(&call) {}

  std::vector<Touch> reach() override { return allBuffersOf(*context_); }

  bool runOnce() override {
    status = (*call_)();
    return status == CL_SUCCESS;
  }

  cl_int status = CL_SUCCESS;

 private:
  ContextEntry* context_;
  const std::function<cl_int()>* call_;
};

std::shared_ptr<Stream> streamForGate(const QueueEntry& queue, cl_command_queue handle) {
  auto& device = static_cast<OpenClDevice&>(queue.protector->device());
  return queue.protector->createStream(
      std::make_unique<OpenClQueue>(device.shared_from_this(), QueueHandle::retain(next(), handle)),
      Stream::Mode::Isolated);
}

cl_int dispatch(const LaunchCall& call, const QueueEntry& queue, const KernelEntry& kernel) {
  ContextEntry& context = *queue.context;
  const std::scoped_lock lock(context.mutex);
  // No launch waits for a verdict then, so none needs a gate.
  if (context.run->watch) {
    const std::shared_ptr<ProgramKernel> code = codeOf(kernel, queue);
    WatchedRequest request(call, kernel, queue, code);
    queue.protector->dispatcher().dispatch(*queue.stream, code, request);
    return request.status;
  }
  const bool isGated = context.mustNotWait();
  std::optional<Activity::Scope> waiting;
  if (!isGated) waiting.emplace(context.waitingCalls);
  const std::shared_ptr<Stream> gated = isGated ? streamForGate(queue, call.queue) : nullptr;
  const std::shared_ptr<Stream>& stream = isGated ? gated : queue.stream;
  auto& commands = static_cast<OpenClQueue&>(stream->queue());
  CallRequest request(call, kernel, context, commands, isGated);
  const Dispatched result =
      queue.protector->dispatcher().dispatch(*stream, codeOf(kernel, queue), request);
  if (result.handling != Dispatched::Handling::Protected) {
    // The stream of a gate ends here, so later launches must be ordered after the queue's own.
    if (isGated) queue.stream->access(request.reach(), nullptr);
    if (result.tally && result.reason->isUnrepeatable) queue.stream->noteHold();
    return request.status;
  }
  const OpenClQueue::SpanEvents& span = request.span;
  EventHandle event = isGated ? closeGate(queue, stream, span, call.queue) : span.last;
  if (!call.event) return CL_SUCCESS;
  if (isGated || commands.profiles()) {
    interceptor().events.add(event.get(), std::make_shared<EventEntry>(EventEntry{
                                              span.first, isGated ? span.last : EventHandle()}));
  }
  *call.event = event.release();
  return CL_SUCCESS;
}

// A campaign judges what the program reads or maps, which it need not do with its own memory.
cl_int dispatchInCampaign(const LaunchCall& call, const QueueEntry& queue,
                          const KernelEntry& kernel, Injector& injector) {
  const std::scoped_lock lock(queue.context->mutex);
  std::map<std::shared_ptr<Allocation>, uint64_t> writesBefore;
  for (const std::optional<DeviceArgument>& value : kernel.arguments) {
    const std::shared_ptr<MemoryEntry> memory = value ? memoryIn(*value) : nullptr;
    if (memory && memory->region.allocation->hostAddress() != 0)
      writesBefore[memory->region.allocation] = memory->region.allocation->writes();
  }
  const cl_int status = dispatch(call, queue, kernel);
  for (const auto& [allocation, writes] : writesBefore) {
    if (allocation->writes() == writes) continue;
    injector.noteUnseenResults(std::to_string(allocation->hostAddress()),
                               "kernel " + kernel.name +
                                   " may write the host's memory, which the program then neither "
                                   "maps nor reads through OpenCL");
  }
  return status;
}

cl_int launch(const LaunchCall& call) {
  const std::shared_ptr<QueueEntry> queue = interceptor().queueFor(call.queue);
  const std::shared_ptr<KernelEntry> kernel = interceptor().kernels.find(call.kernel);
  if (!queue) return call.runUnchanged();
  if (!kernel) {
    return runOpaqueLaunch(call.queue, "(unknown kernel)",
                           {ReasonCode::NoSource, "Twofold did not see it created"},
                           call.runUnchanged);
  }
  // Such a kernel can see what the host writes while it runs.
  if (usesSharedMemory(*kernel))
    return enqueueHolding(call.queue, [&] { return dispatch(call, *queue, *kernel); });
  if (Injector* injector = queue->context->run->injector.get())
    return dispatchInCampaign(call, *queue, *kernel, *injector);
  return dispatch(call, *queue, *kernel);
}

cl_int launchChecked(LaunchCall call, cl_uint waits, const cl_event* waitList) {
  const auto unchanged = [&] { return call.runAfter(waits, waitList, call.event); };
  call.runUnchanged = std::ref(unchanged);
  if ((waits == 0) != (waitList == nullptr)) {
    call.grid.reset();
  } else {
    call.waitList = {waitList, waits};
  }
  return launch(call);
}

cl_int enqueueRange(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                    const size_t* offset, const size_t* global, const size_t* local, cl_uint waits,
                    const cl_event* waitList, cl_event* event) {
  const auto run = [&](auto... events) {
    return next().clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local,
                                         events...);
  };
  return launchChecked(
      {queue, kernel, gridOf(dimensions, offset, global, local), {}, event, {}, std::ref(run)},
      waits, waitList);
}

cl_int enqueueTask(cl_command_queue queue, cl_kernel kernel, cl_uint waits,
                   const cl_event* waitList, cl_event* event) {
  const auto run = [&](auto... events) { return next().clEnqueueTask(queue, kernel, events...); };
  return launchChecked({queue, kernel, Grid{.local = Extent{1, 1, 1}}, {}, event, {}, run}, waits,
                       waitList);
}

}  // namespace

std::vector<Touch> hostBuffersOf(const ContextEntry& context) {
  std::vector<Touch> touches;
  for (const auto& memory : interceptor().memory.entries()) {
    if (memory->context == context.handle && memory->region.allocation->hostAddress() != 0)
      touches.push_back(
          {.region = memory->region, .writer = Allocation::Writer::Kernel, .mayInspect = false});
  }
  return touches;
}

std::vector<Touch> allBuffersOf(const ContextEntry& context) {
  std::vector<Touch> touches;
  for (const auto& memory : interceptor().memory.entries()) {
    if (memory->context != context.handle) continue;
    touches.push_back({.region = memory->region,
                       .writer = Allocation::Writer::Kernel,
                       .handsOver = true,
                       .mayInspect = !context.mustNotWait()});
  }
  return touches;
}

cl_int runOpaqueLaunch(cl_command_queue queue, const std::string& name, const Reason& reason,
                       const std::function<cl_int()>& call) {
  const std::shared_ptr<QueueEntry> entry = interceptor().queueFor(queue);
  if (!entry) return call();
  const std::scoped_lock lock(entry->context->mutex);
  OpaqueRequest request(*entry->context, call);
  Protector& protector = *entry->protector;
  protector.dispatcher().dispatch(*entry->stream, protector.createKernel(name, reason), request);
  return request.status;
}

void hookLaunches(Api& hooks) {
  hooks.clEnqueueNDRangeKernel = enqueueRange;
  hooks.clEnqueueTask = enqueueTask;
  hooks.clEnqueueNativeKernel = [](cl_command_queue queue, auto... rest) {
    return enqueueHolding(queue, [&] {
      return runOpaqueLaunch(queue, "(native kernel)",
                             {ReasonCode::UnsupportedLaunch, "it is host code"},
                             [&] { return next().clEnqueueNativeKernel(queue, rest...); });
    });
  };
}

}  // namespace twofold::opencl
