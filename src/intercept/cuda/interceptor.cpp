#include "intercept/cuda/interceptor.h"

#include <algorithm>

#include "intercept/cuda/program_memory.h"
#include "intercept/cuda/unseen_work.h"
#include "intercept/cuda/watch.h"

namespace twofold::cuda {
namespace {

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

std::atomic<int> processOfContexts = 0;

}  // namespace

bool hasParentsContexts() { return processOfContexts != 0 && processOfContexts != getpid(); }

Interceptor::Locked::Locked()
    : state_([] {
        // Never destroyed: programs call CUDA from their own destructors and exit handlers.
        static auto* const only = new Interceptor;
        return only;
      }()),
      lock_(state_->lock_) {}

const Api& Interceptor::driver() {
  static const Api table = resolveApi(driverSymbol);
  return table;
}

Interceptor::Interceptor()
    : memory(api, [](const std::string& note) { processRun()->journal->addNote(note); }) {
  if (processRun()->watch) watch = std::make_shared<Watch>(*this);
}

const std::shared_ptr<OpaqueWork>& Interceptor::opaqueWorkFor(CUdevice device) {
  std::shared_ptr<OpaqueWork>& work = opaqueWork_[device];
  if (!work) work = std::make_shared<OpaqueWork>();
  return work;
}

void Interceptor::noteChange() {
  for (const auto& [device, work] : opaqueWork_) work->needsPreparation();
}

std::shared_ptr<ContextEntry> Interceptor::contextFor(CUcontext handle) {
  if (!handle) return nullptr;
  for (auto known = contexts.find(handle); known != contexts.end(); known = contexts.find(handle)) {
    std::shared_ptr<ContextEntry> context = known->second;
    if (context->endings.isIdle()) return context;
    context->endings.awaitIdle();
  }
  try {
    const auto device = std::make_shared<CudaDevice>(api, borrowed(handle));
    const std::shared_ptr<Run> run = processRun();
    if (run->kernels.injection() != Injection::None) lock_.keepDuringWaits();
    const auto context =
        std::make_shared<ContextEntry>(device, run, opaqueWorkFor(device->handle()),
                                       primaryContext(api, device->handle()) == handle);
    // Only a launch can do without the code, by running once.
    device->beforeLoading = [this, weak = std::weak_ptr(context)] {
      const std::shared_ptr<ContextEntry> own = weak.lock();
      if (own && !protectingCalls.isIdle()) own->awaitHolds();
    };
    processOfContexts = getpid();
    return contexts[handle] = context;
  } catch (const DriverError&) {
    return nullptr;
  }
}

std::shared_ptr<ContextEntry> Interceptor::currentContext() {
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
  CUcontext handle = nullptr;
  const bool isDefault = stream == CU_STREAM_PER_THREAD || stream == CU_STREAM_LEGACY;
  const CUresult status =
      isDefault ? api.cuCtxGetCurrent(&handle) : api.cuStreamGetCtx(stream, &handle);
  const std::shared_ptr<ContextEntry> context = contextFor(handle);
  if (!context) {
    // The program's call may succeed where this question failed, and would then pass unseen.
    if (handle || (status != CUDA_SUCCESS && status != CUDA_ERROR_DEINITIALIZED))
      withAllMemoryInReach(*this, [] {});
    return {};
  }
  return {context, context->streamFor(stream, openCaptures == 0)};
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

void Interceptor::settleAll(const std::function<bool(const ContextEntry&)>& condition) {
  // A copy, since other threads may change the table during a wait.
  for (const auto& [handle, context] : std::map(contexts)) {
    if (!condition || condition(*context)) context->settle();
  }
}

bool Interceptor::mayInspect(const StreamPlace& place, const MemoryEntry& entry) const {
  const Protector& protector = *place.context->protector;
  if (!protector.run().options.guardAll) return false;
  if (openCaptures != 0)
    protector.recorder().note("nothing is guarded while a graph is being captured");
  return openCaptures == 0 && entry.device == place.context->device->handle() &&
         !place.stream->isHeld();
}

void Interceptor::join(const StreamPlace& place) const {
  if (const auto route = place ? place.context->route.lock() : nullptr) route->join(place.stream);
}

void Interceptor::giveWay(const StreamPlace& place) const {
  if (const auto route = place ? place.context->route.lock() : nullptr)
    route->giveWay(place.stream);
}

void Interceptor::forgetModule(const void* handle) {
  noteChange();
  std::erase_if(kernels, [&](const auto& row) {
    return !row.second.module || row.second.module->handle == handle;
  });
  std::erase_if(modules, [&](const auto& row) { return row.second->handle == handle; });
  memory.forgetIf([&](const MemoryEntry& entry) { return entry.module == handle; });
}

void Interceptor::forgetContext(CUcontext handle) {
  const auto context = contexts.extract(handle);
  if (!context) return;
  noteChange();
  context.mapped()->device->noteContextLost();
  if (watch) watch->forgetContext(handle);
  // A function goes with its context, and the driver may give its handle to another.
  std::erase_if(kernels, [&](const auto& row) {
    const KernelEntry& kernel = row.second;
    return !kernel.module || kernel.module->context == handle ||
           (!kernel.isContextFree && kernel.contexts.contains(handle));
  });
  for (auto& [key, kernel] : kernels) kernel.contexts.erase(handle);
  std::erase_if(modules, [&](const auto& row) { return row.second->context == handle; });
  std::vector<MemoryEntry> lost;
  for (const auto& [address, entry] : memory.entries()) {
    if (entry.context == handle) lost.push_back(entry);
    // Pooled memory outlives it, but what was made in it for that memory does not.
    if (!entry.context && entry.device == context.mapped()->device->handle())
      entry.allocation->checkpoints = {};
  }
  for (const MemoryEntry& entry : lost) forget(*this, entry);
  context.mapped()->device->releaseUnused(0);
}

OpaqueAccess::OpaqueAccess(Interceptor& state, const StreamPlace& place) : place_(&place) {
  const CUdevice own = place.context->device->handle();
  OpaqueWork& work = state.opaqueWorkOn(own);
  devices_.emplace_back(work.calls);
  generation_ = work.generation;
  // A run of library calls would otherwise go through every allocation for each.
  if (place.context->preparedStreams[place.stream.get()] == generation_) return;
  std::set<CUdevice> reached{own};
  for (const auto& [address, entry] : state.memory.entries()) {
    if (!state.memory.isInReach(entry, own)) continue;
    if (reached.insert(entry.device).second)
      devices_.emplace_back(state.opaqueWorkOn(entry.device).calls);
    touches_.push_back({.region = entry.whole(),
                        .writer = Allocation::Writer::Kernel,
                        .handsOver = true,
                        .mayInspect = state.mayInspect(place, entry)});
  }
}

std::optional<uint64_t> OpaqueAccess::notePrepared() const {
  // Another device's launches do not change this one's generation.
  if (devices_.size() > 1) return std::nullopt;
  return place_->context->preparedStreams[place_->stream.get()] = generation_;
}

Exposures exposeReach(Interceptor& state, const StreamPlace& place, const KernelCommand* command) {
  Exposures exposures;
  const CUdevice own = place.context->device->handle();
  for (const std::shared_ptr<UnchangedRoute>& route : state.routes.all()) {
    const CUdevice device = route->device().handle();
    if (device == own && command) {
      exposures.push_back(
          route->exposeReachOf(place.stream, *command->kernel, command->parameters));
    } else if (device == own || state.memory.heap()->allowsAccess(device, own)) {
      exposures.push_back(route->exposeAll(place.stream));
    }
  }
  return exposures;
}

Reason capturingReason() { return {ReasonCode::Capturing, "a graph was being captured meanwhile"}; }

}  // namespace twofold::cuda
