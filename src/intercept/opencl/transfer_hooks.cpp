// Commands other than launches that read or write memory. Each first gets the verdicts that it
// depends on, and makes stale the mirrors that it overwrites.
#include <algorithm>
#include <tuple>

#include "intercept/opencl/callbacks.h"
#include "intercept/opencl/interceptor.h"

namespace twofold::opencl {
namespace {

struct MemoryUse {
  cl_mem memory;
  Access access;
  /// Within the object. Without it, all of it.
  std::optional<ByteRange> part;
  /// The host gets to see it, at once or through an image.
  bool shows = false;
  /// Others may change it afterwards without a call.
  bool handsOver = false;
  /// The host gets to see it as an image, whose bytes a campaign does not read.
  bool showsImage = false;
};

MemoryUse reads(cl_mem memory) { return {memory, Access::Read}; }
MemoryUse shows(cl_mem memory, std::optional<ByteRange> part = {}) {
  return {memory, Access::Read, part, true};
}
MemoryUse writes(cl_mem memory, std::optional<ByteRange> part = {}) {
  return {memory, Access::Write, part};
}

Region regionOf(const MemoryEntry& entry, std::optional<ByteRange> part) {
  const ByteRange whole = entry.region.range;
  if (!part || part->offset > whole.size || part->size > whole.size - part->offset)
    return entry.region;
  return {entry.region.allocation, {whole.offset + part->offset, part->size}};
}

bool mayInspect(const QueueEntry& queue, const MemoryEntry& entry) {
  if (queue.context->run->options.guardAll && queue.context->mustNotWait())
    queue.protector->recorder().note("transfers are not guarded while a user event is open");
  return !queue.context->mustNotWait() && entry.context == queue.context->handle;
}

bool wasLaunchedOn(Allocation& allocation) {
  return std::ranges::any_of(allocation.uses(),
                             [](const Allocation::Use& each) { return each.lastLaunch != 0; });
}

void noteIfUnseen(const ContextEntry& context, const MemoryUse& use) {
  Injector* injector = context.run->injector.get();
  if (!injector) return;
  const auto entry = interceptor().memory.find(use.memory);
  if (use.showsImage && entry && wasLaunchedOn(*entry->region.allocation))
    injector->noteUnseenResults("image", "the program reads an image, which Twofold cannot judge");
  if (use.shows && context.mustNotWait()) {
    injector->noteUnseenResults(
        "held", "the program reads results while a user event is open, which Twofold cannot judge");
  }
}

// A buffer that is mapped to be filled holds whatever the driver left there.
void showResult(const QueueEntry& queue, const MemoryUse& use) {
  const auto entry = interceptor().memory.find(use.memory);
  if (!entry || !use.shows) return;
  const std::scoped_lock lock(queue.context->mutex);
  const Region region = regionOf(*entry, use.part);
  if (use.access == Access::Write && !wasLaunchedOn(*region.allocation)) return;
  if (Injector* injector = queue.context->run->injector.get();
      injector && region.allocation->hostAddress() != 0)
    injector->noteResultsSeen(std::to_string(region.allocation->hostAddress()));
  OpenClMemory memory(next(), MemoryHandle::retain(next(), use.memory));
  queue.stream->showResult(memory,
                           {region.range.offset - entry->region.range.offset, region.range.size});
}

// `call` must not block: it runs under the lock. It gets
// the place for the command's event.
template <class Call>
cl_int transfer(cl_command_queue handle, const std::vector<MemoryUse>& uses, bool blocking,
                cl_event* event, Call call) {
  const std::shared_ptr<QueueEntry> queue = interceptor().queueFor(handle);
  if (!queue) return call(event);
  bool observed = false;
  cl_event done = nullptr;
  cl_int status = CL_SUCCESS;
  {
    ContextEntry& context = *queue->context;
    const std::scoped_lock lock(context.mutex);
    observed = queue->stream->resultsAreObserved() && !uses.empty() && uses.front().shows &&
               !context.mustNotWait();
    blocking |= observed;
    if (!uses.empty()) noteIfUnseen(context, uses.front());
    std::optional<Activity::Scope> waiting;
    if (!context.mustNotWait()) waiting.emplace(context.waitingCalls);
    // To the program, a blocking command says that all before it are complete.
    if (blocking) context.settle();
    std::vector<Touch> touches;
    for (const MemoryUse& use : uses) {
      const auto entry = interceptor().memory.find(use.memory);
      if (!entry) continue;
      touches.push_back({.region = regionOf(*entry, use.part),
                         .access = use.access,
                         .shows = use.shows,
                         .handsOver = use.handsOver,
                         .mayInspect = mayInspect(*queue, *entry)});
    }
    queue->stream->access(touches, [&] {
      status = context.enqueueMakingRoom([&] { return call(blocking ? &done : event); });
    });
  }
  if (!blocking || status != CL_SUCCESS) return status;
  EventHandle owned(next(), done);
  next().clFlush(handle);
  status = next().clWaitForEvents(1, &done);
  awaitEarlierCallbacks(handle);
  if (observed && status == CL_SUCCESS) showResult(*queue, uses.front());
  if (event && status == CL_SUCCESS) *event = owned.release();
  return status;
}

// For functions whose only cl_event* is the command's event.
template <auto kFunction, class... Arguments>
cl_int forward(const std::vector<MemoryUse>& uses, bool blocking, cl_command_queue queue,
               Arguments... arguments) {
  std::tuple all(queue, arguments...);
  return transfer(queue, uses, blocking, std::get<cl_event*>(all), [&](cl_event* event) {
    std::get<cl_event*>(all) = event;
    return std::apply(next().*kFunction, all);
  });
}

template <auto kFunction>
void hookUpload(Api& hooks) {
  hooks.*kFunction = [](cl_command_queue queue, cl_mem memory, cl_bool blocking, auto... rest) {
    return forward<kFunction>({writes(memory)}, blocking, queue, memory, CL_FALSE, rest...);
  };
}

template <auto kFunction>
void hookCopy(Api& hooks) {
  hooks.*kFunction = [](cl_command_queue queue, cl_mem from, cl_mem to, auto... rest) {
    return forward<kFunction>({reads(from), writes(to)}, false, queue, from, to, rest...);
  };
}

// Another API, or the driver, takes the objects over and may change them.
template <auto kFunction>
void hookHandOver(Api& hooks) {
  hooks.*
      kFunction = [](cl_command_queue queue, cl_uint count, const cl_mem* objects, auto... rest) {
    std::vector<MemoryUse> uses;
    for (cl_uint index = 0; objects && index < count; ++index)
      uses.push_back({.memory = objects[index], .access = Access::Write, .handsOver = true});
    return forward<kFunction>(uses, false, queue, count, objects, rest...);
  };
}

// Shared virtual memory can lie behind any host-pointer buffer.
template <auto kFunction>
void hookSharedMemoryCommand(Api& hooks) {
  hooks.*kFunction = [](cl_command_queue queue, auto... rest) {
    if (const auto entry = interceptor().queueFor(queue)) {
      const std::scoped_lock lock(entry->context->mutex);
      entry->context->settle();
      // The call may block, so it comes after the lock.
      entry->stream->access(hostBuffersOf(*entry->context), nullptr);
    }
    return (next().*kFunction)(queue, rest...);
  };
}

template <auto kFunction, class... Rest>
void* map(cl_command_queue queue, cl_mem memory, cl_bool blocking, cl_map_flags flags,
          std::optional<ByteRange> part, Rest... rest) {
  std::tuple all(queue, memory, CL_FALSE, flags, rest...);
  cl_int* reported = std::get<cl_int*>(all);
  const bool writable = flags != CL_MAP_READ;
  void* pointer = nullptr;
  const bool readable = (flags & CL_MAP_READ) != 0;
  const MemoryUse use{.memory = memory,
                      .access = writable ? Access::Write : Access::Read,
                      .part = part,
                      .shows = readable && part,
                      .showsImage = readable && !part};
  const cl_int status =
      transfer(queue, {use}, blocking, std::get<cl_event*>(all), [&](cl_event* event) {
        cl_int result = CL_SUCCESS;
        std::get<cl_event*>(all) = event;
        std::get<cl_int*>(all) = &result;
        pointer = std::apply(next().*kFunction, all);
        const auto entry = interceptor().memory.find(memory);
        if (entry && writable && result == CL_SUCCESS) {
          entry->writableMappings.emplace(pointer,
                                          part.value_or(ByteRange{0, entry->region.range.size}));
          entry->region.allocation->noteMapped();
        }
        return result;
      });
  if (reported) *reported = status;
  return status == CL_SUCCESS ? pointer : nullptr;
}

cl_int unmap(cl_command_queue handle, cl_mem memory, void* pointer, cl_uint waits,
             const cl_event* waitList, cl_event* event) {
  const auto queue = interceptor().queueFor(handle);
  const auto entry = interceptor().memory.find(memory);
  if (!queue || !entry) {
    return next().clEnqueueUnmapMemObject(handle, memory, pointer, waits, waitList, event);
  }
  const std::scoped_lock lock(queue->context->mutex);
  std::vector<Touch> touches;
  const auto mapping = entry->writableMappings.find(pointer);
  if (mapping != entry->writableMappings.end())
    touches.push_back(
        {.region = regionOf(*entry, mapping->second), .mayInspect = mayInspect(*queue, *entry)});
  cl_int status = CL_SUCCESS;
  queue->stream->access(touches, [&] {
    status = next().clEnqueueUnmapMemObject(handle, memory, pointer, waits, waitList, event);
    const auto mapped = entry->writableMappings.find(pointer);
    if (status != CL_SUCCESS || mapped == entry->writableMappings.end()) return;
    entry->writableMappings.erase(mapped);
    entry->region.allocation->noteUnmapped();
  });
  return status;
}

}  // namespace

void hookTransfers(Api& hooks) {
  hookUpload<&Api::clEnqueueWriteBufferRect>(hooks);
  hookUpload<&Api::clEnqueueWriteImage>(hooks);
  hookCopy<&Api::clEnqueueCopyBufferRect>(hooks);
  hookCopy<&Api::clEnqueueCopyImage>(hooks);
  hookCopy<&Api::clEnqueueCopyImageToBuffer>(hooks);
  hookHandOver<&Api::clEnqueueMigrateMemObjects>(hooks);
  hookHandOver<&Api::clEnqueueAcquireGLObjects>(hooks);
  hookHandOver<&Api::clEnqueueReleaseGLObjects>(hooks);
  hookSharedMemoryCommand<&Api::clEnqueueSVMMap>(hooks);
  hookSharedMemoryCommand<&Api::clEnqueueSVMMemcpy>(hooks);
  hookSharedMemoryCommand<&Api::clEnqueueSVMMemFill>(hooks);

  hooks.clEnqueueReadBuffer = [](cl_command_queue queue, cl_mem memory, cl_bool blocking,
                                 size_t offset, size_t size, auto... rest) {
    return forward<&Api::clEnqueueReadBuffer>({shows(memory, ByteRange{offset, size})}, blocking,
                                              queue, memory, CL_FALSE, offset, size, rest...);
  };
  hooks.clEnqueueReadBufferRect = [](cl_command_queue queue, cl_mem memory, cl_bool blocking,
                                     auto... rest) {
    return forward<&Api::clEnqueueReadBufferRect>({shows(memory)}, blocking, queue, memory,
                                                  CL_FALSE, rest...);
  };
  hooks.clEnqueueReadImage = [](cl_command_queue queue, cl_mem memory, cl_bool blocking,
                                auto... rest) {
    return forward<&Api::clEnqueueReadImage>(
        {{.memory = memory, .access = Access::Read, .showsImage = true}}, blocking, queue, memory,
        CL_FALSE, rest...);
  };
  hooks.clEnqueueCopyBufferToImage = [](cl_command_queue queue, cl_mem from, cl_mem to,
                                        auto... rest) {
    return forward<&Api::clEnqueueCopyBufferToImage>({shows(from), writes(to)}, false, queue, from,
                                                     to, rest...);
  };

  // These know their bytes, so that a small write does not cost a copy of a large buffer.
  hooks.clEnqueueWriteBuffer = [](cl_command_queue queue, cl_mem memory, cl_bool blocking,
                                  size_t offset, size_t size, auto... rest) {
    return forward<&Api::clEnqueueWriteBuffer>({writes(memory, ByteRange{offset, size})}, blocking,
                                               queue, memory, CL_FALSE, offset, size, rest...);
  };
  hooks.clEnqueueCopyBuffer = [](cl_command_queue queue, cl_mem from, cl_mem to, size_t fromOffset,
                                 size_t offset, size_t size, auto... rest) {
    return forward<&Api::clEnqueueCopyBuffer>({reads(from), writes(to, ByteRange{offset, size})},
                                              false, queue, from, to, fromOffset, offset, size,
                                              rest...);
  };
  hooks.clEnqueueFillBuffer = [](cl_command_queue queue, cl_mem memory, const void* pattern,
                                 size_t patternSize, size_t offset, size_t size, auto... rest) {
    return forward<&Api::clEnqueueFillBuffer>({writes(memory, ByteRange{offset, size})}, false,
                                              queue, memory, pattern, patternSize, offset, size,
                                              rest...);
  };
  hooks.clEnqueueFillImage = [](cl_command_queue queue, cl_mem memory, auto... rest) {
    return forward<&Api::clEnqueueFillImage>({writes(memory)}, false, queue, memory, rest...);
  };
  hooks.clEnqueueMapBuffer = [](cl_command_queue queue, cl_mem memory, cl_bool blocking,
                                cl_map_flags flags, size_t offset, size_t size, auto... rest) {
    return map<&Api::clEnqueueMapBuffer>(queue, memory, blocking, flags, ByteRange{offset, size},
                                         offset, size, rest...);
  };
  hooks.clEnqueueMapImage = [](cl_command_queue queue, cl_mem memory, cl_bool blocking,
                               cl_map_flags flags, auto... rest) {
    return map<&Api::clEnqueueMapImage>(queue, memory, blocking, flags, std::nullopt, rest...);
  };
  hooks.clEnqueueUnmapMemObject = unmap;
}

}  // namespace twofold::opencl
