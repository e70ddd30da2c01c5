#include "cuda/fake_driver/driver.h"

using namespace fake;

namespace {

struct Primary {
  CUcontext context;
  int references;
};

/// Its handle stays the same when it is reset.
Primary& primaryOf(CUdevice device) {
  static Primary primaries[kDevices];
  Primary& primary = primaries[validDevice(device)];
  if (primary.context == nullptr) {
    primary.context = driver().contexts.create(device);
    primary.context->active = false;
  }
  return primary;
}

CUcontext top() {
  const ThreadState& thread = thisThread();
  return thread.depth == 0 ? nullptr : thread.contexts[thread.depth - 1];
}

void push(CUcontext context) {
  ThreadState& thread = thisThread();
  require(thread.depth < std::size(thread.contexts), CUDA_ERROR_OUT_OF_MEMORY);
  thread.contexts[thread.depth++] = &driver().contexts[context];
}

void destroyContents(CUcontext context) {
  awaitBackground(context);
  Driver& all = driver();
  const auto belongs = [&](const auto& object) { return object.context == context; };
  for (CUmodule module : all.modules.select(belongs)) unloadModule(module);
  for (CUstream stream : all.streams.select(belongs)) all.streams.destroy(stream);
  for (CUevent event : all.events.select(belongs)) all.events.destroy(event);
  all.memory.removeAllOf(context);
  context->stickyError = CUDA_SUCCESS;
  context->active = false;
}

CUctx_st& givenOrCurrent(CUcontext context) {
  return context == nullptr ? currentContext() : usableContext(context);
}

}  // namespace

namespace fake {

CUctx_st& usableContext(CUcontext context) {
  const CUctx_st& owner = *driver().contexts[context].owner;
  require(owner.active, CUDA_ERROR_CONTEXT_IS_DESTROYED);
  require(owner.stickyError == CUDA_SUCCESS, owner.stickyError);
  return *context;
}

CUctx_st& currentContext() {
  require(top() == nullptr || driver().contexts.contains(top()), CUDA_ERROR_CONTEXT_IS_DESTROYED);
  return usableContext(top());
}

CUcontext retainPrimaryContext(CUdevice device) {
  Primary& primary = primaryOf(device);
  ++primary.references;
  if (!std::exchange(primary.context->active, true)) primary.context->id = ++driver().lastId;
  return primary.context;
}

void releasePrimaryContext(CUdevice device) {
  Primary& primary = primaryOf(device);
  require(primary.references > 0, CUDA_ERROR_INVALID_CONTEXT);
  if (--primary.references == 0) destroyContents(primary.context);
}

}  // namespace fake

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return call([&] { at(context) = retainPrimaryContext(device); });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return call([&] { releasePrimaryContext(device); });
}

CUresult cuDevicePrimaryCtxReset(CUdevice device) {
  return call([&] { destroyContents(primaryOf(device).context); });
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
  return call([&] {
    at(flags) = primaryOf(device).context->flags;
    at(active) = primaryOf(device).context->active ? 1 : 0;
  });
}

CUresult cuDevicePrimaryCtxSetFlags(CUdevice device, unsigned flags) {
  return call([&] { primaryOf(device).context->flags = flags; });
}

CUresult cuCtxCreate(CUcontext* context, CUctxCreateParams*, unsigned flags, CUdevice device) {
  return call([&] {
    at(context) = driver().contexts.create(validDevice(device), flags);
    (*context)->id = ++driver().lastId;
    push(*context);
  });
}

CUresult cuCtxDestroy(CUcontext context) {
  return call([&] {
    require(context != nullptr);
    require(context != primaryOf(driver().contexts[context].device).context,
            CUDA_ERROR_INVALID_CONTEXT);
    destroyContents(context);
    if (top() == context) --thisThread().depth;
    driver().contexts.destroy(context);
  });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  return call([&] { push(&at(context)); });
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  return call([&] {
    require(top() != nullptr, CUDA_ERROR_INVALID_CONTEXT);
    if (context != nullptr) *context = top();
    --thisThread().depth;
  });
}

CUresult cuCtxSetCurrent(CUcontext context) {
  return call([&] {
    require(context == nullptr || driver().contexts.contains(context), CUDA_ERROR_INVALID_CONTEXT);
    if (top() != nullptr) --thisThread().depth;
    if (context != nullptr) push(context);
  });
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  return call([&] { at(context) = top(); });
}

CUresult cuCtxGetDevice(CUdevice* device) { return cuCtxGetDevice_v2(device, nullptr); }

CUresult cuCtxGetDevice_v2(CUdevice* device, CUcontext context) {
  return call([&] { at(device) = givenOrCurrent(context).device; });
}

CUresult cuCtxGetId(CUcontext context, unsigned long long* id) {
  return call([&] { at(id) = givenOrCurrent(context).id; });
}

CUresult cuCtxGetFlags(unsigned* flags) {
  return call([&] { at(flags) = currentContext().flags; });
}

CUresult cuCtxSynchronize() { return cuCtxSynchronize_v2(nullptr); }

CUresult cuCtxSynchronize_v2(CUcontext context) {
  return call([&] {
    awaitBackground(givenOrCurrent(context).owner);
    CUcontext owner = givenOrCurrent(context).owner;
    for (const auto& capture : driver().captures) {
      if (capture->origin->context->owner == owner) refuseIfCapturing(*capture->origin);
    }
  });
}
