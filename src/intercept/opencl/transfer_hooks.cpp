// Commands other than launches that read or write memory. Each first gets the verdicts that it
// depends on, and makes stale the mirrors that it overwrites.
#include <algorithm>
#include <tuple>

#include "intercept/opencl/interceptor.h"

namespace twofold::opencl {
namespace {

struct Touch {
  cl_mem memory;
  Access access;
  /// Within the object. Without it, all of it.
  std::optional<ByteRange> part;
  /// The host gets to see it, at once or through an image.
  bool shows = false;
  /// Others may change it afterwards without a call.
  bool handsOver = false;
};

Touch reads(cl_mem memory) { return {memory, Access::Read}; }
Touch shows(cl_mem memory, std::optional<ByteRange> part = {}) {
  return {memory, Access::Read, part, true};
}
Touch writes(cl_mem memory, std::optional<ByteRange> part = {}) {
  return {memory, Access::Write, part};
}

Region regionOf(const MemoryEntry& entry, std::optional<ByteRange> part) {
  const ByteRange whole = entry.region.range;
  if (!part || part->offset > whole.size || part->size > whole.size - part->offset)
    return entry.region;
  return {entry.region.allocation, {whole.offset + part->offset, part->size}};
}

bool guards(const QueueEntry& queue, const MemoryEntry& entry) {
  if (queue.protector->guard() && queue.context->mustNotWait())
    queue.protector->run().journal->addNote("transfers are not guarded while a user event is open");
  return queue.protector->guard() && !queue.context->mustNotWait() &&
         entry.context == queue.context->handle;
}

// A buffer that is mapped to be filled holds whatever the driver left there.
void showToInjector(const QueueEntry& queue, const Touch& touch) {
  const auto entry = interceptor().memory.find(touch.memory);
  if (!entry || !touch.shows) return;
  const std::scoped_lock lock(queue.context->mutex);
  const Region region = regionOf(*entry, touch.part);
  const bool launchedOn =
      std::ranges::any_of(region.allocation->users(),
                          [](const Allocation::User& user) { return user.lastLaunch != 0; });
  if (touch.access == Access::Write && !launchedOn) return;
  OpenClMemory memory(next(), MemoryHandle::retain(next(), touch.memory));
  queue.protector->run().injector->observe(
      queue.stream->queue(), memory,
      {region.range.offset - entry->region.range.offset, region.range.size});
}

// `call` must not block: it runs under the lock, so that no launch can slip in between. It gets
// the place for the command's event.
template <class Call>
cl_int transfer(cl_command_queue handle, const std::vector<Touch>& touches, bool blocking,
                cl_event* event, Call call) {
  const std::shared_ptr<QueueEntry> queue = interceptor().queueFor(handle);
  if (!queue) return call(event);
  const bool observed = queue->protector->run().injector && !touches.empty() &&
                        touches.front().shows && !queue->context->mustNotWait();
  blocking |= observed;
  cl_event done = nullptr;
  cl_int status = CL_SUCCESS;
  {
    const std::scoped_lock lock(queue->context->mutex);
    // To the program, a blocking command says that all before it are complete.
    if (blocking) queue->context->settle();
    std::vector<Region> toGuard;
    for (const Touch& touch : touches) {
      const auto entry = interceptor().memory.find(touch.memory);
      if (!entry) continue;
      const Region region = regionOf(*entry, touch.part);
      if (guards(*queue, *entry)) {
        queue->stream->verifyGuarded(region, touch.shows ? Access::Read : touch.access);
        if (touch.access == Access::Write && !touch.handsOver) toGuard.push_back(region);
      }
      queue->stream->beforeAccess(region, touch.access);
    }
    status = call(blocking ? &done : event);
    if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE) {
      queue->context->dropMirrors();
      status = call(blocking ? &done : event);
    }
    for (const Region& region : toGuard) queue->stream->guardAfterWrite(region);
  }
  if (!blocking || status != CL_SUCCESS) return status;
  EventHandle owned(next(), done);
  next().clFlush(handle);
  status = next().clWaitForEvents(1, &done);
  if (observed && status == CL_SUCCESS) showToInjector(*queue, touches.front());
  if (event && status == CL_SUCCESS) *event = owned.release();
  return status;
}

// For functions whose only cl_event* is the command's event.
template <auto kFunction, class... Arguments>
cl_int forward(const std::vector<Touch>& touches, bool blocking, cl_command_queue queue,
               Arguments... arguments) {
  std::tuple all(queue, arguments...);
  return transfer(queue, touches, blocking, std::get<cl_event*>(all), [&](cl_event* event) {
    std::get<cl_event*>(all) = event;
    return std::apply(next().*kFunction, all);
  });
}

template <auto kFunction, Access kAccess>
void hookHostTransfer(Api& hooks) {
  hooks.*kFunction = [](cl_command_queue queue, cl_mem memory, cl_bool blocking, auto... rest) {
    return forward<kFunction>({{memory, kAccess}}, blocking, queue, memory, CL_FALSE, rest...);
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
    std::vector<Touch> touches;
    for (cl_uint index = 0; objects && index < count; ++index)
      touches.push_back({.memory = objects[index], .access = Access::Write, .handsOver = true});
    return forward<kFunction>(touches, false, queue, count, objects, rest...);
  };
}

// Shared virtual memory can lie behind any host-pointer buffer.
template <auto kFunction>
void hookSharedMemoryCommand(Api& hooks) {
  hooks.*kFunction = [](cl_command_queue queue, auto... rest) {
    if (const auto entry = interceptor().queueFor(queue)) entry->context->settle();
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
  const Touch touch{memory, writable ? Access::Write : Access::Read, part,
                    part && (flags & CL_MAP_READ) != 0};
  const cl_int status =
      transfer(queue, {touch}, blocking, std::get<cl_event*>(all), [&](cl_event* event) {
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
  const auto mapping = entry->writableMappings.find(pointer);
  const bool writable = mapping != entry->writableMappings.end();
  if (writable) queue->stream->beforeAccess(regionOf(*entry, mapping->second), Access::Write);
  const cl_int status =
      next().clEnqueueUnmapMemObject(handle, memory, pointer, waits, waitList, event);
  if (writable && status == CL_SUCCESS) {
    const Region region = regionOf(*entry, mapping->second);
    entry->writableMappings.erase(mapping);
    entry->region.allocation->noteUnmapped();
    if (guards(*queue, *entry)) queue->stream->guardAfterWrite(region);
  }
  return status;
}

}  // namespace

void hookTransfers(Api& hooks) {
  hookHostTransfer<&Api::clEnqueueReadImage, Access::Read>(hooks);
  hookHostTransfer<&Api::clEnqueueWriteBufferRect, Access::Write>(hooks);
  hookHostTransfer<&Api::clEnqueueWriteImage, Access::Write>(hooks);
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
