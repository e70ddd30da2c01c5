// Launches: protected where that is possible, otherwise run unchanged and listed.
#include <algorithm>
#include <cstring>

#include "intercept/opencl/gate.h"
#include "intercept/opencl/interceptor.h"

namespace twofold::opencl {
namespace {

constexpr const char* kNoSource =
    "its program was linked or came as SPIR-V; Twofold needs clCreateProgramWithSource and "
    "clBuildProgram";
constexpr const char* kSharedMemory = "it uses shared virtual memory; pass buffers instead";

struct LaunchCall {
  cl_command_queue queue;
  cl_kernel kernel;
  /// Nothing if the call is invalid.
  std::optional<Grid> grid;
  std::span<const cl_event> waitList;
  cl_event* event;
  std::function<cl_int()> runUnchanged;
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
std::vector<LaunchArgument> argumentsOf(const KernelEntry& kernel) {
  std::vector<LaunchArgument> arguments;
  arguments.reserve(kernel.arguments.size());
  for (const std::optional<DeviceArgument>& value : kernel.arguments) {
    if (!value) continue;
    LaunchArgument& argument = arguments.emplace_back(LaunchArgument{*value});
    const auto* bytes = std::get_if<std::string>(&*value);
    if (!bytes || bytes->size() != sizeof(cl_mem)) continue;
    cl_mem handle = nullptr;
    std::memcpy(static_cast<void*>(&handle), bytes->data(), sizeof(cl_mem));
    if (const auto memory = interceptor().memory.find(handle)) {
      argument = {std::make_shared<OpenClMemory>(next(), MemoryHandle::retain(next(), handle)),
                  memory->region};
    }
  }
  return arguments;
}

std::shared_ptr<ProtectedKernel> protectedKernel(const KernelEntry& kernel,
                                                 const QueueEntry& queue) {
  ProgramEntry* program = kernel.program.get();
  if (!program || !program->source || program->context != queue.context) {
    throw Unprotectable(ReasonCode::NoSource, program && !program->whyNoSource.empty()
                                                  ? program->whyNoSource
                                                  : kNoSource);
  }
  const bool allSet =
      std::ranges::all_of(kernel.arguments, [](const auto& value) { return value.has_value(); });
  if (kernel.followsSharedPointers || !allSet)
    throw Unprotectable(ReasonCode::UnsupportedMemory, kSharedMemory);
  std::shared_ptr<ProtectedKernel>& known = program->kernels[{queue.device, kernel.name}];
  if (!known) {
    known = std::make_shared<ProtectedKernel>(queue.protector, program->source, kernel.name,
                                              [handle = program->handle, name = kernel.name] {
                                                return std::make_shared<OpenClKernel>(next(),
                                                                                      handle, name);
                                              });
  }
  return known;
}

OpenClQueue::SpanEvents submit(Stream& stream, const LaunchCall& call, const KernelEntry& kernel,
                               const QueueEntry& entry, bool wantEvents) {
  if (!call.grid)
    throw Unprotectable(ReasonCode::InvalidLaunch, "its range or wait list is not valid");
  const std::shared_ptr<ProtectedKernel> code = protectedKernel(kernel, entry);
  auto& queue = static_cast<OpenClQueue&>(stream.queue());
  queue.beginSpan(call.waitList, wantEvents);
  try {
    stream.launch(code, argumentsOf(kernel), *call.grid);
  } catch (const Unprotectable&) {
    queue.endSpan();
    throw;
  }
  return queue.endSpan();
}

void launchAsynchronously(const LaunchCall& call, const KernelEntry& kernel,
                          const QueueEntry& queue) {
  OpenClQueue::SpanEvents span = submit(*queue.stream, call, kernel, queue, call.event != nullptr);
  if (!call.event) return;
  if (static_cast<OpenClQueue&>(queue.stream->queue()).profiles()) {
    interceptor().events.add(span.last.get(), std::make_shared<EventEntry>(EventEntry{span.first}));
  }
  *call.event = span.last.release();
}

void launchBehindGate(const LaunchCall& call, const KernelEntry& kernel, const QueueEntry& queue) {
  auto& device = static_cast<OpenClDevice&>(queue.protector->device());
  auto stream = std::make_shared<Stream>(
      queue.protector,
      std::make_unique<OpenClQueue>(device.shared_from_this(),
                                    QueueHandle::retain(next(), call.queue)),
      Stream::Mode::Isolated);
  const OpenClQueue::SpanEvents span = submit(*stream, call, kernel, queue, true);
  EventHandle event = closeGate(queue, std::move(stream), span, call.queue);
  if (!call.event) return;
  interceptor().events.add(event.get(),
                           std::make_shared<EventEntry>(EventEntry{span.first, span.last}));
  *call.event = event.release();
}

cl_int launch(const LaunchCall& call) {
  const std::shared_ptr<QueueEntry> queue = interceptor().queueFor(call.queue);
  const std::shared_ptr<KernelEntry> kernel = interceptor().kernels.find(call.kernel);
  if (!queue) return call.runUnchanged();
  if (!kernel) {
    return runOpaqueLaunch(call.queue, "(unknown kernel)", "Twofold did not see it created",
                           call.runUnchanged);
  }
  const std::scoped_lock lock(queue->context->mutex);
  std::string reason;
  try {
    (queue->context->mustNotWait() ? launchBehindGate : launchAsynchronously)(call, *kernel,
                                                                              *queue);
    return CL_SUCCESS;
  } catch (const Unprotectable& why) {
    reason = why.what();
  }
  queue->protector->beforeUncontainedLaunch(kernel->name, reason);
  // Through shared pointers it could reach any host-pointer buffer.
  if (reason == kSharedMemory) queue->context->settle();
  cl_int status = CL_SUCCESS;
  queue->stream->runUnprotected(argumentsOf(*kernel), !queue->context->mustNotWait(), [&] {
    status = call.runUnchanged();
    if (status != CL_MEM_OBJECT_ALLOCATION_FAILURE) return;
    queue->context->dropMirrors();
    status = call.runUnchanged();
  });
  if (status == CL_SUCCESS) queue->protector->tally(kernel->name, reason).countLaunch();
  return status;
}

cl_int launchChecked(LaunchCall call, cl_uint waits, const cl_event* waitList) {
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
  const auto unchanged = [&] {
    return next().clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local, waits,
                                         waitList, event);
  };
  return launchChecked(
      {queue, kernel, gridOf(dimensions, offset, global, local), {}, event, std::ref(unchanged)},
      waits, waitList);
}

cl_int enqueueTask(cl_command_queue queue, cl_kernel kernel, cl_uint waits,
                   const cl_event* waitList, cl_event* event) {
  const auto unchanged = [&] {
    return next().clEnqueueTask(queue, kernel, waits, waitList, event);
  };
  return launchChecked({queue, kernel, Grid{.local = Extent{1, 1, 1}}, {}, event, unchanged}, waits,
                       waitList);
}

}  // namespace

cl_int runOpaqueLaunch(cl_command_queue queue, const std::string& name, const std::string& reason,
                       const std::function<cl_int()>& call) {
  const std::shared_ptr<QueueEntry> entry = interceptor().queueFor(queue);
  if (!entry) return call();
  const std::scoped_lock lock(entry->context->mutex);
  entry->protector->beforeUncontainedLaunch(name, reason);
  for (const auto& memory : interceptor().memory.entries()) {
    if (memory->context != entry->context->handle) continue;
    if (!entry->context->mustNotWait()) entry->stream->verifyGuarded(memory->region, Access::Write);
    entry->stream->beforeAccess(memory->region, Access::Write);
  }
  const cl_int status = call();
  if (status == CL_SUCCESS) entry->protector->tally(name, reason).countLaunch();
  return status;
}

void hookLaunches(Api& hooks) {
  hooks.clEnqueueNDRangeKernel = enqueueRange;
  hooks.clEnqueueTask = enqueueTask;
  hooks.clEnqueueNativeKernel = [](cl_command_queue queue, auto... rest) {
    return runOpaqueLaunch(queue, "(native kernel)", "it is host code",
                           [&] { return next().clEnqueueNativeKernel(queue, rest...); });
  };
}

}  // namespace twofold::opencl
