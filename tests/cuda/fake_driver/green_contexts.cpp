#include <bit>
#include <cstring>

#include "cuda/fake_driver/driver.h"

using namespace fake;

namespace {

/// What a resource keeps in its internal bytes. A descriptor is its mask of SMs.
uint32_t smMaskOf(const CUdevResource& resource) {
  require(resource.type == CU_DEV_RESOURCE_TYPE_SM, CUDA_ERROR_INVALID_RESOURCE_TYPE);
  uint32_t mask = 0;
  std::memcpy(&mask, resource._internal_padding, sizeof mask);
  return mask;
}

CUdevResource resourceOf(uint32_t mask, CUdevResourceType type = CU_DEV_RESOURCE_TYPE_SM) {
  require(type == CU_DEV_RESOURCE_TYPE_SM, CUDA_ERROR_INVALID_RESOURCE_TYPE);
  CUdevResource resource{mask == 0 ? CU_DEV_RESOURCE_TYPE_INVALID : type};
  resource.sm = {static_cast<unsigned>(std::popcount(mask)), kSmsPerGpc, kSmsPerGpc};
  std::memcpy(resource._internal_padding, &mask, sizeof mask);
  return resource;
}

/// A green context's handle is that of its CUcontext.
CUctx_st& contextOf(CUgreenCtx green) {
  CUctx_st& context = driver().contexts[reinterpret_cast<CUcontext>(green)];
  require(context.owner != &context, CUDA_ERROR_INVALID_CONTEXT);
  return context;
}

}  // namespace

CUresult cuDeviceGetDevResource(CUdevice device, CUdevResource* resource, CUdevResourceType type) {
  return call([&] {
    validDevice(device);
    at(resource) = resourceOf(kAllSms, type);
  });
}

CUresult cuCtxGetDevResource(CUcontext context, CUdevResource* resource, CUdevResourceType type) {
  return call([&] { at(resource) = resourceOf(usableContext(context).smMask, type); });
}

CUresult cuGreenCtxGetDevResource(CUgreenCtx green, CUdevResource* resource,
                                  CUdevResourceType type) {
  return call([&] { at(resource) = resourceOf(contextOf(green).smMask, type); });
}

CUresult cuDevSmResourceSplitByCount(CUdevResource* result, unsigned* groups,
                                     const CUdevResource* input, CUdevResource* remaining,
                                     unsigned flags, unsigned minCount) {
  return call([&] {
    uint32_t left = smMaskOf(at(input));
    // As on real devices, groups that need not be co-scheduled alternate by TPC.
    const unsigned step =
        (flags & CU_DEV_SM_RESOURCE_SPLIT_IGNORE_SM_COSCHEDULING) != 0 ? kSmsPerTpc : kSmsPerGpc;
    require(minCount <= input->sm.smCount, CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION);
    const unsigned size = std::max(step, (minCount + step - 1) / step * step);
    const unsigned possible = input->sm.smCount / size;
    at(groups) = result == nullptr ? possible : std::min(possible, at(groups));
    if (result == nullptr) return;
    std::vector<uint32_t> masks(*groups);
    for (unsigned dealt = 0; dealt < *groups * size; ++dealt, left &= left - 1) {
      masks[dealt / step % *groups] |= 1U << std::countr_zero(left);
    }
    for (unsigned group = 0; group < *groups; ++group) result[group] = resourceOf(masks[group]);
    if (remaining != nullptr) *remaining = resourceOf(left);
  });
}

CUresult cuDevResourceGenerateDesc(CUdevResourceDesc* description, CUdevResource* resources,
                                   unsigned count) {
  return call([&] {
    require(resources != nullptr && count > 0);
    uint64_t mask = 0;
    for (unsigned index = 0; index < count; ++index) mask |= smMaskOf(resources[index]);
    at(description) = std::bit_cast<CUdevResourceDesc>(mask);
  });
}

CUresult cuGreenCtxCreate(CUgreenCtx* green, CUdevResourceDesc description, CUdevice device,
                          unsigned flags) {
  return call([&] {
    require(settingOr("FAKE_CUDA_GREEN_CONTEXTS", 1) != 0, CUDA_ERROR_NOT_SUPPORTED);
    const uint64_t mask = addressOf(description);
    require(green != nullptr && flags == CU_GREEN_CTX_DEFAULT_STREAM && mask != 0 &&
            mask <= kAllSms);
    CUcontext context = driver().contexts.create(device, 0U, static_cast<uint32_t>(mask),
                                                 retainPrimaryContext(device));
    context->id = ++driver().lastId;
    *green = reinterpret_cast<CUgreenCtx>(context);
  });
}

CUresult cuGreenCtxDestroy(CUgreenCtx green) {
  return call([&] {
    CUctx_st& context = contextOf(green);
    releasePrimaryContext(context.device);
    driver().contexts.destroy(&context);
  });
}

CUresult cuCtxFromGreenCtx(CUcontext* context, CUgreenCtx green) {
  return call([&] { at(context) = &contextOf(green); });
}

CUresult cuGreenCtxStreamCreate(CUstream* stream, CUgreenCtx green, unsigned flags, int priority) {
  return call([&] {
    require(flags == CU_STREAM_NON_BLOCKING);
    at(stream) = driver().streams.create(&contextOf(green), flags, priority);
  });
}
