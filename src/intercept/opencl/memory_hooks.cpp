// The lives of buffers, images and samplers.
#include <tuple>

#include "intercept/opencl/interceptor.h"
#include "intercept/process.h"
#include "runtime/guards/auto_guard.h"

namespace twofold::opencl {
namespace {

constexpr size_t kMaxReleasedBytes = size_t{16} << 20;

template <class Value>
Value property(cl_mem memory, cl_mem_info key) {
  return query<Value>(next().clGetMemObjectInfo, memory, key);
}

cl_mem adopt(cl_mem memory) {
  if (!memory) return memory;
  const auto entry = std::make_shared<MemoryEntry>();
  entry->handle = memory;
  entry->context = property<cl_context>(memory, CL_MEM_CONTEXT);
  entry->isImage = property<cl_mem_object_type>(memory, CL_MEM_TYPE) != CL_MEM_OBJECT_BUFFER;
  const auto size = property<size_t>(memory, CL_MEM_SIZE);
  if (const auto parent =
          interceptor().memory.find(property<cl_mem>(memory, CL_MEM_ASSOCIATED_MEMOBJECT))) {
    entry->region = parent->region;
    if (!entry->isImage) entry->region.range = {property<size_t>(memory, CL_MEM_OFFSET), size};
  } else {
    const bool onHost = (property<cl_mem_flags>(memory, CL_MEM_FLAGS) & CL_MEM_USE_HOST_PTR) != 0;
    const uintptr_t address = onHost ? property<uintptr_t>(memory, CL_MEM_HOST_PTR) : 0;
    entry->region = {std::make_shared<Allocation>(size, address), {0, size}};
    // The driver keeps it for as long as any part of it is in use.
    if (!entry->isImage) {
      entry->region.allocation->guard.memory = [memory] {
        return std::make_shared<OpenClMemory>(next(), MemoryHandle::retain(next(), memory));
      };
    }
  }
  // NVIDIA's driver can give the handle to a new buffer before it calls this.
  using Owner = std::shared_ptr<MemoryEntry>;
  const auto forget = [](cl_mem destroyed, void* data) {
    const std::unique_ptr<Owner> owner(static_cast<Owner*>(data));
    interceptor().memory.remove(destroyed, owner->get());
    interceptor().bury(std::move(*owner));
  };
  auto owner = std::make_unique<Owner>(entry);
  if (next().clSetMemObjectDestructorCallback(memory, forget, owner.get()) == CL_SUCCESS) {
    interceptor().memory.add(memory, *owner.release());
  }
  interceptor().releaseBuried();
  return memory;
}

bool isWantOfMemory(cl_int status) {
  return status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY;
}

cl_mem createBuffer(cl_context context, cl_mem_flags flags, size_t size, void* host,
                    cl_int* status) {
  cl_int own = CL_SUCCESS;
  cl_mem buffer = next().clCreateBuffer(context, flags, size, host, &own);
  if (isWantOfMemory(own)) {
    interceptor().contextFor(context)->dropMirrors();
    buffer = next().clCreateBuffer(context, flags, size, host, &own);
  }
  if (status) *status = own;
  const auto entry = interceptor().memory.find(adopt(buffer));
  if (entry && (flags & CL_MEM_COPY_HOST_PTR) != 0 && processRun()->options.guardAll)
    AutoGuard::baselineFromHost(*entry->region.allocation,
                                {static_cast<const std::byte*>(host), size});
  return buffer;
}

// Unchecked launches keep their buffers alive. That must not pile up, nor outlast host memory.
cl_int releaseMemory(cl_mem memory) {
  if (const auto entry = interceptor().memory.find(memory)) {
    const std::shared_ptr<ContextEntry> context = interceptor().contextFor(entry->context);
    const std::scoped_lock lock(context->mutex);
    entry->wasReleased = true;
    entry->heldForHistory.reset();
    Allocation& allocation = *entry->region.allocation;
    if (allocation.hasPendingLaunch()) {
      context->releasedBytes += allocation.size();
      if (context->releasedBytes > kMaxReleasedBytes || allocation.hostVisible() ||
          entry->hasDestructor)
        context->settle();
    }
  }
  const cl_int status = next().clReleaseMemObject(memory);
  interceptor().releaseBuried();
  return status;
}

// For the functions that allocate, and take the place for their status last.
template <auto kCreate>
void makeRoomFor(Api& hooks) {
  hooks.*kCreate = [](cl_context context, auto... rest) {
    cl_int own = CL_SUCCESS;
    std::tuple all(context, rest...);
    cl_int* status = std::exchange(std::get<cl_int*>(all), &own);
    cl_mem memory = std::apply(next().*kCreate, all);
    if (isWantOfMemory(own)) {
      interceptor().contextFor(context)->dropMirrors();
      memory = std::apply(next().*kCreate, all);
    }
    if (status) *status = own;
    return adopt(memory);
  };
}

template <auto kCreate>
void adoptResultsOf(Api& hooks) {
  hooks.*kCreate = [](auto... all) { return adopt((next().*kCreate)(all...)); };
}

}  // namespace

void hookMemory(Api& hooks) {
  hooks.clCreateBuffer = createBuffer;
  hooks.clSetMemObjectDestructorCallback = [](cl_mem memory, auto... rest) {
    if (const auto entry = interceptor().memory.find(memory)) entry->hasDestructor = true;
    return next().clSetMemObjectDestructorCallback(memory, rest...);
  };
  makeRoomFor<&Api::clCreateBufferWithProperties>(hooks);
  adoptResultsOf<&Api::clCreateSubBuffer>(hooks);
  makeRoomFor<&Api::clCreateImage>(hooks);
  makeRoomFor<&Api::clCreateImage2D>(hooks);
  makeRoomFor<&Api::clCreateImage3D>(hooks);
  makeRoomFor<&Api::clCreateImageWithProperties>(hooks);
  adoptResultsOf<&Api::clCreateFromGLBuffer>(hooks);
  adoptResultsOf<&Api::clCreateFromGLTexture>(hooks);
  hooks.clReleaseMemObject = releaseMemory;
  // A pending launch may yet be replayed with it.
  hooks.clReleaseSampler = [](cl_sampler sampler) {
    interceptor().settle(query<cl_context>(next().clGetSamplerInfo, sampler, CL_SAMPLER_CONTEXT));
    return next().clReleaseSampler(sampler);
  };
}

}  // namespace twofold::opencl
