// Waiting for a context, and its end.
#include "intercept/cuda/interceptor.h"
#include "intercept/cuda/watch.h"

namespace twofold::cuda {
namespace {

CUresult synchronize(CUcontext handle, const std::function<CUresult()>& wait) {
  const Locked state;
  if (!handle) state->api.cuCtxGetCurrent(&handle);
  const auto known = state->contexts.find(handle);
  if (known == state->contexts.end()) return whileUnlocked(wait);
  const std::shared_ptr<ContextEntry> context = known->second;
  return context->awaitIdle(wait);
}

// `end` may destroy the context, and `isGone` says whether it has.
CUresult endContext(CUcontext handle, const std::function<CUresult()>& end,
                    const std::function<bool()>& isGone) {
  const Locked state;
  const auto known = state->contexts.find(handle);
  if (known == state->contexts.end()) return whileUnlocked(end);
  const std::shared_ptr<ContextEntry> context = known->second;
  // The other contexts of its device may be using its memory.
  state->settleAll([&](const ContextEntry& other) {
    return other.device->handle() == context->device->handle();
  });
  if (const auto route = state->routes.on(context->device->handle())) route->settle();
  if (state->watch) state->watch->finish(*context);
  if (state->openCaptures == 0) context->timer.collect();
  const Activity::Scope ending(context->endings);
  const CUresult status = whileUnlocked(end);
  if (status == CUDA_SUCCESS && isGone()) state->forgetContext(handle);
  return status;
}

// An event of a context stands for all its streams, and a primary one's for its green contexts too.
void settleDeviceOf(CUcontext handle) {
  const Locked state;
  const std::shared_ptr<ContextEntry> context = state->contextFor(handle);
  state->settleAll([&](const ContextEntry& other) {
    return !context || other.device->handle() == context->device->handle();
  });
  if (const auto route = context ? context->route.lock() : nullptr) route->synchronize();
}

constexpr auto kAfterGreenVerdicts = [](auto next, CUgreenCtx green, auto... rest) {
  CUcontext handle = nullptr;
  Interceptor::driver().cuCtxFromGreenCtx(&handle, green);
  Locked()->settleAll(
      [&](const ContextEntry& other) { return !handle || other.device->context() == handle; });
  return next(green, rest...);
};

CUresult resetPrimary(Next<PFN_cuDevicePrimaryCtxReset_v11000> next, CUdevice device) {
  // Partitions must not outlive their context.
  if (const Locked state; state->routes.on(device)) {
    dropGraphReplicas();
    state->routes.close(device);
  }
  return endContext(
      primaryContext(Interceptor::driver(), device), [&] { return next(device); },
      [] { return true; });
}

CUresult releasePrimary(Next<PFN_cuDevicePrimaryCtxRelease_v11000> next, CUdevice device) {
  const Api& api = Interceptor::driver();
  return endContext(
      primaryContext(api, device), [&] { return next(device); },
      [&] { return !primaryContext(api, device); });
}

// The driver grants it only for its own allocations.
CUresult enablePeerAccess(Next<PFN_cuCtxEnablePeerAccess_v4000> next, CUcontext owner,
                          unsigned flags) {
  const CUresult status = next(owner, flags);
  if (status != CUDA_SUCCESS) return status;
  const Locked state;
  const std::shared_ptr<ContextEntry> peer = state->currentContext();
  const std::shared_ptr<ContextEntry> holder = state->contextFor(owner);
  state->noteChange();
  Heap* heap = state->memory.heap();
  try {
    if (heap && peer && holder)
      heap->allowPeerAccess(holder->device->handle(), peer->device->handle());
  } catch (const DriverError&) {
    return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
  }
  return status;
}

}  // namespace

void hookContexts(Hooks& hooks) {
  hooks.on_cuCtxSynchronize = [](auto next) { return synchronize(nullptr, next); };
  hooks.on_cuCtxSynchronize_v2 = [](auto next, CUcontext context) {
    return synchronize(context, [&] { return next(context); });
  };
  hooks.on_cuCtxRecordEvent = [](auto next, CUcontext context, CUevent event) {
    settleDeviceOf(context);
    return next(context, event);
  };
  hooks.on_cuCtxWaitEvent = [](auto next, CUcontext context, CUevent event) {
    const CUresult status = next(context, event);
    const Locked state;
    for (const auto& route : state->routes.all()) route->giveWayEverywhere();
    return status;
  };
  hooks.on_cuGreenCtxRecordEvent = kAfterGreenVerdicts;
  hooks.on_cuGreenCtxDestroy = kAfterGreenVerdicts;
  // It must be current, and stops being so when its last user lets go.
  hooks.on_cuCtxDetach = [](auto next, CUcontext context) {
    const auto isGone = [&] {
      CUcontext current = nullptr;
      return Interceptor::driver().cuCtxGetCurrent(&current) == CUDA_SUCCESS && current != context;
    };
    return endContext(context, [&] { return next(context); }, isGone);
  };
  hooks.on_cuCtxDestroy = hooks.on_cuCtxDestroy_v2 = [](auto next, CUcontext context) {
    return endContext(context, [&] { return next(context); }, [] { return true; });
  };
  hooks.on_cuDevicePrimaryCtxReset = resetPrimary;
  hooks.on_cuDevicePrimaryCtxRelease = releasePrimary;
  hooks.on_cuDevicePrimaryCtxReset_v2 = resetPrimary;
  hooks.on_cuDevicePrimaryCtxRelease_v2 = releasePrimary;
  hooks.on_cuCtxEnablePeerAccess = enablePeerAccess;
}

}  // namespace twofold::cuda
