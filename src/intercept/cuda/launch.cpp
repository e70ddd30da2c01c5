#include "intercept/cuda/launch.h"

#include <algorithm>

#include "device/cuda/queue.h"
#include "intercept/cuda/arguments.h"
#include "intercept/cuda/calling_library.h"
#include "intercept/cuda/counted_launches.h"
#include "intercept/cuda/unchanged_launch.h"
#include "intercept/cuda/unseen_work.h"
#include "intercept/cuda/watch.h"

namespace twofold::cuda {
namespace {

constexpr size_t kMostBlocksInYAndZ = 65535;

// The transformed kernel may accept a launch that the driver would have refused.
Grid gridOf(const Api& api, const LaunchCall& call, const KernelInContext& kernel) {
  if (volume(call.threads) > kernel.maxGroupSize || call.blocks[1] > kMostBlocksInYAndZ ||
      call.blocks[2] > kMostBlocksInYAndZ ||
      (call.sharedBytes != 0 &&
       call.sharedBytes >
           api.attributeOf(kernel.function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES))) {
    throw Unprotectable(ReasonCode::InvalidLaunch, "its launch is not valid");
  }
  Grid grid{.dimensions = 3, .local = call.threads, .sharedBytes = call.sharedBytes};
  for (size_t axis = 0; axis < 3; ++axis)
    grid.global.at(axis) = call.blocks.at(axis) * call.threads.at(axis);
  return grid;
}

class CallRequest : public LaunchRequest {
 public:
  CallRequest(Interceptor& state, const StreamPlace& place, const LaunchCall& call,
              KernelInContext& kernel, const std::function<CUresult()>& runUnchanged)
      : state_(&state),
        place_(&place),
        call_(&call),
        kernel_(&kernel),
        runUnchanged_(&runUnchanged),
        number_(kernel.launches++) {}

  const void* programsQueue() const override { return call_->stream; }

  std::optional<Reason> obstacle() override {
    if (call_->obstacle) return call_->whyNotRewritten();
    if (state_->openCaptures != 0) return capturingReason();
    protecting_.emplace(state_->protectingCalls);
    return std::nullopt;
  }

  bool prefersUnchangedRoute() override {
    if (getsMemoryOfUnchangedRoute()) return true;
    if (varies(*kernel_->code)) return false;
    if (call_->prefersUnchangedRoute) return true;
    const std::shared_ptr<UnchangedRoute> route = place_->context->route.lock();
    return route && route->shouldKeep(place_->stream,
                                      *unchangedKernelOf(*state_, *place_->context, *kernel_));
  }

  std::optional<Journal::Tally> takeUnchangedRoute() override {
    if (call_->mustRunOnce || !state_->routes.mayOpen(*place_->context)) return std::nullopt;
    if (!Routes::areUsedFor(place_->context->protector->run(), *kernel_->code)) return std::nullopt;
    // A capture and the route itself wait for these, and this call may wait for either.
    protecting_.reset();
    exposures_.clear();
    std::optional<KernelCommand> launch = command();
    if (!launch) throw Unprotectable(ReasonCode::InvalidLaunch, "its parameters are not valid");
    if (launch->kernel->whyOnce) throw Unprotectable(*launch->kernel->whyOnce);
    // Opening the route loads code.
    if (place_->context->route.expired() && state_->routes.mayOpen(*place_->context))
      place_->context->awaitHolds();
    const std::shared_ptr<UnchangedRoute> route = state_->routes.open(place_->context);
    if (!route) return std::nullopt;
    return route->launch(place_->stream, std::move(*launch));
  }

  Grid grid() override { return gridOf(state_->api, *call_, *kernel_); }

  std::vector<LaunchArgument> arguments(const KernelManifest& manifest) override {
    ContextEntry& context = *place_->context;
    if (!protecting_ && state_->openCaptures != 0) throw Unprotectable(capturingReason());
    if (!protecting_) protecting_.emplace(state_->protectingCalls);
    if (const Heap* heap = state_->memory.heap()) context.protector->mirrors().heap = heap->range();
    const CurrentContext current = context.device->enter();
    CallPointers pointers(*state_, *context.device, *call_, *kernel_);
    std::vector<LaunchArgument> arguments = resolveArguments(manifest, pointers);
    for (size_t index = 0; index < manifest.arguments.size(); ++index)
      writesHostMemory |= arguments[index].isSharedWithHost && manifest.arguments[index].written;
    if (const auto route = state_->routes.on(context.device->handle())) takeFrom(*route, arguments);
    return arguments;
  }

  bool beginSample() override {
    sampler_ = state_->watch->beginSample(*place_, *kernel_, *call_, number_);
    return sampler_ != nullptr;
  }
  void endSample(bool hasRun) override { sampler_->end(hasRun); }

  void beforeCommands() override { events_ = place_->context->timer.start(number_, call_->stream); }
  void afterCommands(const Journal::Tally* tally) override {
    if (events_ && tally)
      place_->context->timer.stop(std::move(*events_), call_->stream, {*tally}, unprotectedShare_);
    events_.reset();
  }

  std::vector<Touch> reach() override {
    protecting_.reset();
    exposures_.clear();
    if (!state_->routes.isEmpty()) {
      const std::optional<KernelCommand> launch = call_->mustRunOnce ? std::nullopt : command();
      exposures_ = exposeReach(*state_, *place_, launch ? &*launch : nullptr);
    }
    return access_.emplace(*state_, *place_).touches();
  }

  bool runOnce() override {
    // Such a kernel does no work, and it waits all the longer while Twofold holds the host up.
    const bool onlyWaits = kernel_->unchanged && kernel_->unchanged->habit == Habit::OnlyWaits;
    unprotectedShare_ = onlyWaits ? 0 : 1;
    preparedGeneration = access_->notePrepared();
    // A sample times its launch itself.
    if (state_->openCaptures == 0 && !sampler_) beforeCommands();
    status = whileUnlocked(*runUnchanged_);
    access_.reset();
    exposures_.clear();
    return status == CUDA_SUCCESS;
  }

  CUresult status = CUDA_SUCCESS;
  std::optional<uint64_t> preparedGeneration;
  /// Known only of a rewritten launch.
  bool writesHostMemory = false;

 private:
  std::optional<KernelCommand> command() const {
    return commandFor(*state_, *place_->context, *kernel_, *call_);
  }

  // A rewritten kernel takes a pointer for one allocation, whose mirror it may write.
  bool getsMemoryOfUnchangedRoute() const {
    const AddressSpace& memory = state_->memory;
    const std::optional<KernelCommand> launch =
        memory.hasUnusualEntries() ? command() : std::nullopt;
    return launch && std::ranges::any_of(launch->parameters.words, [&](uint64_t word) {
             const MemoryEntry* entry = memory.isInHeap(word) ? memory.holding(word) : nullptr;
             return entry && entry->whyNotForRewritten();
           });
  }

  // A rewritten kernel's replicas share its inputs, so those must have been compared.
  void takeFrom(UnchangedRoute& route, std::span<const LaunchArgument> arguments) {
    Ranges ranges;
    for (const LaunchArgument& argument : arguments) {
      if (argument.region)
        ranges.push_back({argument.surrounding->address(), argument.region.allocation->size()});
    }
    exposures_.push_back(route.expose(place_->stream, ranges));
    if (route.mayUseMirror()) throw Unprotectable(heldReason());
  }

  Interceptor* state_;
  const StreamPlace* place_;
  const LaunchCall* call_;
  KernelInContext* kernel_;
  const std::function<CUresult()>* runUnchanged_;
  uint64_t number_;
  /// Until it is known to run once, its commands are those of two replicas.
  double unprotectedShare_ = 0.5;
  std::optional<Activity::Scope> protecting_;
  Exposures exposures_;
  std::optional<OpaqueAccess> access_;
  std::optional<LaunchTimer::Events> events_;
  std::shared_ptr<Sampler> sampler_;
};

// Variables lie outside the heap, so a write through a pointer reaches no mirror of theirs.
void spoilMirrorsOfVariables(const Interceptor& state, const StreamPlace& place) {
  std::vector<Touch> touches;
  for (const auto& [address, entry] : state.memory.entries()) {
    if (entry.module && entry.device == place.context->device->handle())
      touches.push_back(
          {.region = entry.whole(), .writer = Allocation::Writer::Kernel, .mayInspect = false});
  }
  place.stream->access(touches, nullptr);
}

CUresult dispatch(const LaunchCall& call, const CountedLaunch::Key& key, CountedLaunch* counted,
                  const std::function<CUresult()>& runUnchanged) {
  const Locked state;
  const StreamPlace place = call.kernel ? state->streamFor(call.stream) : StreamPlace{};
  if (!place) return runWithoutPlace(*state, call.stream, runUnchanged);
  const std::shared_ptr<KernelInContext> kernel = kernelIn(*state, *place.context, call.kernel);
  if (counted && counted->key == key) kernel->launches += std::exchange(*counted, {}).used;
  CallRequest request(*state, place, call, *kernel, runUnchanged);
  const Dispatched result =
      place.context->protector->dispatcher().dispatch(*place.stream, kernel->code, request);
  if (Injector* injector = place.context->protector->run().injector.get()) {
    const bool isRewritten =
        result.handling == Dispatched::Handling::Protected && result.route == Route::Rewritten;
    if (isRewritten ? request.writesHostMemory : getsHostMemory(*state, call, *kernel)) {
      injector->noteUnseenResults("mapped",
                                  "kernel " + kernel->code->name() +
                                      " may write mapped or managed memory, which the program "
                                      "reads without a copy that Twofold could judge");
    }
  }
  if (result.handling == Dispatched::Handling::Protected) {
    if (result.route == Route::Rewritten &&
        kernel->code->rewritten()->manifest({}).writesThroughPointers)
      spoilMirrorsOfVariables(*state, place);
    return CUDA_SUCCESS;
  }
  if (!result.tally) return request.status;
  request.afterCommands(&*result.tally);
  if (state->openCaptures != 0) return CUDA_SUCCESS;
  const auto countNext = [&](uint64_t launches) {
    if (!counted || !request.preparedGeneration) return;
    *counted = {key,
                &state->opaqueWorkOn(place.context->device->handle()),
                *request.preparedGeneration,
                place.stream.get(),
                *result.tally,
                static_cast<uint32_t>(
                    std::min<uint64_t>(launches, LaunchTimer::untimedFrom(kernel->launches)))};
  };
  if (result.handling == Dispatched::Handling::Watched) {
    countNext(std::max(kernel->watched->nextDraw, kernel->launches) - kernel->launches);
    return CUDA_SUCCESS;
  }
  // A kernel that spins is among those that the compiler refuses, or has not seen.
  place.stream->noteUnprotectedKernel(result.reason->code == ReasonCode::NotRewritable ||
                                      varies(*kernel->code) ||
                                      result.reason->code == ReasonCode::OutsideRegion);
  if (result.reason->code == ReasonCode::Collective || getsHostMemory(*state, call, *kernel)) {
    place.stream->noteHold();
  } else if (result.reasonLasts && state->routes.isEmpty()) {
    countNext(UINT64_MAX);
  }
  return CUDA_SUCCESS;
}

}  // namespace

void LaunchCall::setAttributes(std::span<const CUlaunchAttribute> given) {
  attributes = given;
  for (const CUlaunchAttribute& attribute : given) {
    const CUlaunchAttributeValue& value = attribute.value;
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE && value.cooperative != 0)
      obstacle = kCooperative;
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION &&
        value.clusterDim.x * value.clusterDim.y * value.clusterDim.z > 1) {
      obstacle = "it is launched in clusters, whose blocks share memory";
    }
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT ||
        attribute.id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT) {
      obstacle = "it signals an event while it runs";
      mustRunOnce = true;
      return;
    }
  }
}

std::optional<Reason> LaunchCall::whyNotRewritten() const {
  if (!obstacle) return std::nullopt;
  return Reason{ReasonCode::UnsupportedLaunch, obstacle};
}

std::shared_ptr<KernelInContext> kernelIn(Interceptor& state, ContextEntry& context,
                                          CUfunction handle) {
  CUcontext key = context.device->context();
  KernelEntry& entry = state.kernelFor(handle);
  if (const auto known = entry.contexts.find(key); known != entry.contexts.end())
    return known->second;
  const std::string symbol = entry.symbol;
  const bool isContextFree = entry.isContextFree;
  const auto kernel = std::make_shared<KernelInContext>(KernelInContext{handle, entry.module});
  try {
    size_t virtualSm = 0;
    {
      // The driver loads it now, and may wait for the device to do so.
      const Unlocked unlocked;
      const CurrentContext current = context.device->enter();
      if (isContextFree &&
          state.api.cuKernelGetFunction(&kernel->function, reinterpret_cast<CUkernel>(handle)) !=
              CUDA_SUCCESS)
        throw Unprotectable(ReasonCode::DriverFailed, "the driver cannot load it");
      kernel->maxGroupSize =
          state.api.attributeOf(kernel->function, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
      virtualSm = state.api.attributeOf(kernel->function, CU_FUNC_ATTRIBUTE_PTX_VERSION);
    }
    if (!kernel->module)
      throw Unprotectable(ReasonCode::NoSource, "Twofold did not see its module loaded");
    // A sample needs no PTX, which takes long to unpack.
    if (state.watch && !isClosedLibrary(kernel->module->image.library()))
      throw Unprotectable(notSampledReason());
    kernel->code = context.protector->createKernel(
        kernel->module->image.source(symbol, static_cast<uint32_t>(virtualSm)), symbol, nullptr);
  } catch (const Unprotectable& why) {
    kernel->code = context.protector->createKernel(symbol, why.reason());
    if (Injector* injector = context.protector->run().injector.get(); injector && kernel->module)
      injector->noteCode(kernel->module->image.whole());
  }
  if (kernel->module) kernel->code->setLibrary(kernel->module->image.library());
  return state.kernelFor(handle).contexts.try_emplace(key, kernel).first->second;
}

CUresult runUnprotected(Interceptor& state, const StreamPlace& place, uint64_t number,
                        std::vector<Journal::Tally> tallies, const std::function<CUresult()>& run) {
  LaunchTimer& timer = place.context->timer;
  CUstream stream = static_cast<CudaQueue&>(place.stream->queue()).stream();
  const Exposures exposures = exposeReach(state, place);
  const OpaqueAccess access(state, place);
  CUresult status = CUDA_SUCCESS;
  place.stream->access(access.touches(), [&] {
    access.notePrepared();
    const bool isTimed = state.openCaptures == 0 && !tallies.empty();
    std::optional<LaunchTimer::Events> events =
        isTimed ? timer.start(number, stream) : std::nullopt;
    status = whileUnlocked(run);
    if (status != CUDA_SUCCESS) return;
    for (Journal::Tally& tally : tallies) tally.countLaunch();
    if (events) timer.stop(std::move(*events), stream, std::move(tallies));
    if (state.openCaptures == 0) place.stream->noteUnprotectedKernel(false);
  });
  return status;
}

CUresult launch(const LaunchCall& call, const std::function<CUresult()>& runUnchanged) {
  CountedLaunch::Key key{call.kernel, call.stream};
  if (call.stream == CU_STREAM_LEGACY || call.stream == CU_STREAM_PER_THREAD)
    Interceptor::driver().cuCtxGetCurrent(&key.context);
  CountedLaunch* counted = countedLaunchFor(key);
  if (counted && counted->key == key && counted->used < counted->allowed && !call.isDrawn) {
    // A protected launch changes the generation before it looks for such calls, so one of the two
    // sees the other.
    const Activity::Scope running(counted->device->calls);
    if (counted->isCurrent()) {
      const CUresult status = runUnchanged();
      if (status == CUDA_SUCCESS) counted->tally.countLaunch();
      ++counted->used;
      return status;
    }
  }
  return dispatch(call, key, counted, runUnchanged);
}

}  // namespace twofold::cuda
