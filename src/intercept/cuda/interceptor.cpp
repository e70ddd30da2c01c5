#include "intercept/cuda/interceptor.h"

#include <algorithm>

#include "device/cuda/queue.h"

namespace twofold::cuda {
namespace {

// Nothing says when a thread has ended, so its stream's memory is given back in batches.
void limitPerThreadStreams(ContextEntry& context) {
  constexpr ptrdiff_t kMost = 64;
  const auto perThread = [](const auto& row) { return row.first.first == CU_STREAM_PER_THREAD; };
  if (std::ranges::count_if(context.streams, perThread) < kMost) return;
  context.settle();
  context.device->api().cuCtxSynchronize();
  std::erase_if(context.streams, perThread);
}

// A graph's nodes name the function that a library's kernel is in the current context.
std::shared_ptr<ModuleEntry> libraryOf(const Interceptor& state, CUfunction function,
                                       std::string_view symbol) {
  for (const auto& [handle, kernel] : state.kernels) {
    CUfunction same = nullptr;
    if (kernel.isContextFree && kernel.symbol == symbol &&
        state.api.cuKernelGetFunction(&same, static_cast<CUkernel>(const_cast<void*>(handle))) ==
            CUDA_SUCCESS &&
        same == function) {
      return kernel.module;
    }
  }
  return nullptr;
}

}  // namespace

ContextEntry::ContextEntry(std::shared_ptr<CudaDevice> opened)
    : device(std::move(opened)),
      protector(std::make_shared<Protector>(device, processRun())),
      timer(*device) {
  if (device->attribute(CU_DEVICE_ATTRIBUTE_MPS_ENABLED) != 0) {
    protector->run().journal->addNote(
        "under MPS unit ids are not physical, so the replicas are not shown to be on disjoint "
        "units");
  }
}

void ContextEntry::settle() {
  for (const auto& [key, stream] : streams) stream->settle();
  timer.collect();
}

Interceptor::Locked::Locked()
    : state_([] {
        // Never destroyed: programs call CUDA from their own destructors and exit handlers.
        static auto* const only = new Interceptor;
        return only;
      }()),
      lock_(state_->mutex_) {}

Interceptor::Interceptor() : api(resolveApi(driverSymbol)) {}

ContextEntry* Interceptor::contextFor(CUcontext handle) {
  if (!handle) return nullptr;
  if (const auto known = contexts.find(handle); known != contexts.end()) return &known->second;
  try {
    return &contexts.try_emplace(handle, std::make_shared<CudaDevice>(api, borrowed(handle)))
                .first->second;
  } catch (const DriverError&) {
    return nullptr;
  }
}

ContextEntry* Interceptor::currentContext() {
  CUcontext handle = nullptr;
  api.cuCtxGetCurrent(&handle);
  return contextFor(handle);
}

bool Interceptor::isCapturing(CUstream stream) const {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  return openCaptures != 0 && (api.cuStreamIsCapturing(stream, &status) != CUDA_SUCCESS ||
                               status != CU_STREAM_CAPTURE_STATUS_NONE);
}

StreamPlace Interceptor::streamFor(CUstream stream) {
  if (isCapturing(stream)) return {};
  const bool perThread = stream == CU_STREAM_PER_THREAD;
  CUcontext handle = nullptr;
  if (perThread || stream == CU_STREAM_LEGACY) {
    api.cuCtxGetCurrent(&handle);
  } else {
    api.cuStreamGetCtx(stream, &handle);
  }
  ContextEntry* context = contextFor(handle);
  if (!context) return {};
  const std::pair key(stream, perThread ? threadNumber() : 0);
  auto known = context->streams.find(key);
  if (known == context->streams.end()) {
    if (perThread && openCaptures == 0) limitPerThreadStreams(*context);
    known = context->streams
                .emplace(key, std::make_shared<Stream>(context->protector,
                                                       context->device->adoptQueue(stream)))
                .first;
  }
  return {context, known->second};
}

// Most handles come through a hook. Others were enumerated, or came from the driver's private
// calls.
KernelEntry& Interceptor::kernelFor(CUfunction handle) {
  const auto [row, isNew] = kernels.try_emplace(handle);
  KernelEntry& kernel = row->second;
  if (!isNew) return kernel;
  CUlibrary library = nullptr;
  CUmodule module = nullptr;
  const char* symbol = nullptr;
  if (api.cuFuncGetModule(&module, handle) == CUDA_SUCCESS) {
    api.cuFuncGetName(&symbol, handle);
  } else if (api.cuKernelGetLibrary(&library, reinterpret_cast<CUkernel>(handle)) == CUDA_SUCCESS) {
    kernel.isContextFree = true;
    api.cuKernelGetName(&symbol, reinterpret_cast<CUkernel>(handle));
  }
  kernel.symbol = symbol ? symbol : "(unknown kernel)";
  const auto loaded = modules.find(library ? static_cast<void*>(library) : module);
  if (symbol && loaded != modules.end()) kernel.module = loaded->second;
  if (symbol && !kernel.module && !kernel.isContextFree)
    kernel.module = libraryOf(*this, handle, symbol);
  return kernel;
}

void Interceptor::settleAll() {
  for (auto& [handle, context] : contexts) context.settle();
}

bool Interceptor::guards(const StreamPlace& place, const MemoryEntry& entry) const {
  if (place.context->protector->guard() && openCaptures != 0)
    processRun()->journal->addNote("nothing is guarded while a graph is being captured");
  return place.context->protector->guard() && openCaptures == 0 &&
         entry.device == place.context->device->handle();
}

void Interceptor::beforeOpaqueWork(const StreamPlace& place) {
  Stream& stream = *place.stream;
  // A run of library calls would otherwise go through every allocation for each.
  if (lastOpaque_.lock().get() == &stream) return;
  for (const auto& [address, entry] : memory.entries()) {
    if (guards(place, entry)) stream.verifyGuarded(entry.whole(), Access::Write);
    stream.beforeAccess(entry.whole(), Access::Write);
  }
  lastOpaque_ = stream.weak_from_this();
}

void Interceptor::dropMirrors() {
  settleAll();
  for (const auto& [address, entry] : memory.entries()) entry.allocation->setMirror(nullptr);
}

void Interceptor::forgetModule(const void* handle) {
  std::erase_if(kernels, [&](const auto& row) {
    return !row.second.module || row.second.module->handle == handle;
  });
  std::erase_if(modules, [&](const auto& row) { return row.second->handle == handle; });
  memory.forgetIf([&](const MemoryEntry& entry) { return entry.module == handle; });
}

void Interceptor::forgetContext(CUcontext handle) {
  const auto context = contexts.find(handle);
  if (context == contexts.end()) return;
  context->second.device->noteContextLost();
  // A function goes with its context, and the driver may give its handle to another.
  std::erase_if(kernels, [&](const auto& row) {
    const KernelEntry& kernel = row.second;
    return !kernel.module || kernel.module->context == handle ||
           (!kernel.isContextFree && kernel.contexts.contains(handle));
  });
  for (auto& [key, kernel] : kernels) kernel.contexts.erase(handle);
  std::erase_if(modules, [&](const auto& row) { return row.second->context == handle; });
  memory.forgetIf([&](const MemoryEntry& entry) { return entry.context == handle; });
  contexts.erase(context);
}

}  // namespace twofold::cuda
