// Waiting for a context, and its end.
#include "intercept/cuda/interceptor.h"

namespace twofold::cuda {
namespace {

CUresult settleAfter(CUresult status, CUcontext handle) {
  const Locked state;
  if (!handle) state->api.cuCtxGetCurrent(&handle);
  if (const auto context = state->contexts.find(handle); context != state->contexts.end()) {
    context->second.settle();
  }
  return status;
}

// Null unless it is active.
CUcontext primaryContext(const Api& api, CUdevice device) {
  unsigned flags = 0;
  int active = 0;
  CUcontext context = nullptr;
  if (api.cuDevicePrimaryCtxGetState(device, &flags, &active) == CUDA_SUCCESS && active != 0 &&
      api.cuDevicePrimaryCtxRetain(&context, device) == CUDA_SUCCESS) {
    api.cuDevicePrimaryCtxRelease(device);
  }
  return context;
}

CUresult resetPrimary(Next<PFN_cuDevicePrimaryCtxReset_v11000> next, CUdevice device) {
  const Locked state;
  CUcontext context = primaryContext(state->api, device);
  state->settleAll();
  const CUresult status = next(device);
  if (status == CUDA_SUCCESS) state->forgetContext(context);
  return status;
}

CUresult releasePrimary(Next<PFN_cuDevicePrimaryCtxRelease_v11000> next, CUdevice device) {
  const Locked state;
  CUcontext context = primaryContext(state->api, device);
  state->settleAll();
  const CUresult status = next(device);
  if (status == CUDA_SUCCESS && !primaryContext(state->api, device)) state->forgetContext(context);
  return status;
}

// The driver grants it only for its own allocations.
CUresult enablePeerAccess(Next<PFN_cuCtxEnablePeerAccess_v4000> next, CUcontext owner,
                          unsigned flags) {
  const CUresult status = next(owner, flags);
  if (status != CUDA_SUCCESS) return status;
  const Locked state;
  const ContextEntry* peer = state->currentContext();
  const CurrentContext inOwner(state->api, owner);
  const ContextEntry* holder = state->currentContext();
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
  hooks.on_cuCtxSynchronize = [](auto next) { return settleAfter(next(), nullptr); };
  hooks.on_cuCtxSynchronize_v2 = [](auto next, CUcontext context) {
    return settleAfter(next(context), context);
  };
  hooks.on_cuCtxDestroy_v2 = [](auto next, CUcontext context) {
    const Locked state;
    state->settleAll();
    const CUresult status = next(context);
    if (status == CUDA_SUCCESS) state->forgetContext(context);
    return status;
  };
  hooks.on_cuDevicePrimaryCtxReset = resetPrimary;
  hooks.on_cuDevicePrimaryCtxRelease = releasePrimary;
  hooks.on_cuDevicePrimaryCtxReset_v2 = resetPrimary;
  hooks.on_cuDevicePrimaryCtxRelease_v2 = releasePrimary;
  hooks.on_cuCtxEnablePeerAccess = enablePeerAccess;
}

}  // namespace twofold::cuda
