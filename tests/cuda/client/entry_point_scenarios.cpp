// The driver's rarely used, very old and very new functions, and some that nobody knows yet.
#include <atomic>
#include <functional>
#include <thread>

#include <cudaTypedefs.h>
#include <dlfcn.h>

#include "cuda/client/client.h"
#include "cuda/fake_driver/later_functions.h"

// A real driver lacks it.
#pragma weak cuFutureCopy

namespace client {
namespace {

using Ways = std::map<std::string, std::function<void()>>;

void launchTheOldWay(Client& client, Tracked& data, const std::function<CUresult(CUfunction)>& go) {
  CUfunction kernel = client.advanceKernel;
  ok(exported<PFN_cuFuncSetBlockShape_v2000>("cuFuncSetBlockShape")(kernel, kCount, 1, 1));
  ok(exported<PFN_cuParamSetv_v2000>("cuParamSetv")(kernel, 0, &data.address, sizeof data.address));
  ok(exported<PFN_cuParamSetSize_v2000>("cuParamSetSize")(kernel, sizeof data.address));
  ok(go(kernel));
  advanceOnHost(data.expected);
}

void launchOnTwoDevices(Client& client, Tracked& data) {
  CUcontext second = nullptr;
  ok(cu.DevicePrimaryCtxRetain(&second, 1));
  ok(cu.CtxSetCurrent(second));
  CUfunction advance = loadAdvance();
  CUstream stream = createStream();
  Tracked theirs = track(pattern(2));
  advanceWith(advance, theirs, stream);
  ok(cu.CtxSetCurrent(client.context));
  void* arguments[2][1] = {{&data.address}, {&theirs.address}};
  CUDA_LAUNCH_PARAMS parts[] = {{client.advanceKernel, kBlocks, 1, 1, kBlock, 1, 1, 0,
                                 createStream(CU_STREAM_DEFAULT), arguments[0]},
                                {advance, kBlocks, 1, 1, kBlock, 1, 1, 0, stream, arguments[1]}};
  ok(exported<PFN_cuLaunchCooperativeKernelMultiDevice_v9000>(
      "cuLaunchCooperativeKernelMultiDevice")(parts, 2, 0));
  advanceOnHost(data.expected);
  advanceOnHost(theirs.expected);
  ok(cu.CtxSetCurrent(second));
  advanceWith(advance, theirs, stream);
  verify(theirs);
  ok(cu.CtxSetCurrent(client.context));
}

/// Each reads and changes the data.
Ways waysToWork(Client& client, Tracked& data) {
  const auto old = [&](auto go) { return [&, go] { launchTheOldWay(client, data, go); }; };
  // The second half takes the place of the first, which only a fresh copy of a mirror would show.
  constexpr size_t kHalf = kCount / 2;
  const auto moving = [&](auto copy, uint32_t added = 0) {
    return [&, copy, added] {
      ok(copy(data.address, data.address + kHalf * kWord, kHalf * kWord));
      for (size_t item = 0; item < kHalf; ++item)
        data.expected[item] = data.expected[kHalf + item] + added;
    };
  };
  const auto future = [&](auto find) {
    const auto copy = [find](CUdeviceptr to, CUdeviceptr from, size_t bytes) {
      return find()(to, from, bytes / kWord, 1.0, 2, 4, 8, 16, 32.0F, 64, 128);
    };
    return moving(copy, 255);
  };
  using Copy = decltype(&cuMemcpyDtoD_v9);
  using Future = decltype(&cuFutureCopy);
  const auto served = [&](const char* name) {
    return moving(
        [name](auto... all) { return procAddress<Copy>(name, fake::kFutureVersion)(all...); });
  };
  const auto bySymbol = [&](const char* symbol) {
    return moving([symbol](auto... all) { return exported<Copy>(symbol)(all...); });
  };
  return {{"Launch",
           old([](CUfunction kernel) { return exported<PFN_cuLaunch_v2000>("cuLaunch")(kernel); })},
          {"LaunchGrid", old([](CUfunction kernel) {
             return procAddress<PFN_cuLaunchGrid_v2000>("cuLaunchGrid", 2000)(kernel, 1, 1);
           })},
          {"LaunchGridAsync", old([](CUfunction kernel) {
             return exported<PFN_cuLaunchGridAsync_v2000>("cuLaunchGridAsync")(kernel, 1, 1,
                                                                               nullptr);
           })},
          {"MultiDevice", [&] { launchOnTwoDevices(client, data); }},
          {"CopyWithAttributes", moving([](auto... range) {
             CUmemcpyAttributes attributes{.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
             return procAddress<decltype(&cuMemcpyWithAttributesAsync)>(
                 "cuMemcpyWithAttributesAsync", 13020)(range..., &attributes, nullptr);
           })},
          {"KnownVersionFromALaterDriver", moving([](auto... range) {
             return procAddress<PFN_cuMemcpy_v4000>("cuMemcpy", fake::kFutureVersion)(range...);
           })},
          {"UnknownBySymbol", future([] { return exported<Future>("cuFutureCopy"); })},
          {"UnknownByProcAddress",
           future([] { return procAddress<Future>("cuFutureCopy", fake::kFutureVersion); })},
          {"UnknownLinked", future([] { return &cuFutureCopy; })},
          {"UnknownInPlugin", future([] {
             void* plugin = dlopen(builtPath("libfuture_plugin.so").c_str(), RTLD_LAZY);
             require(plugin != nullptr, "the plug-in");
             return reinterpret_cast<Future>(dlsym(plugin, "copyInPlugin"));
           })},
          {"LaterHookedBySymbol", bySymbol("cuMemcpyDtoD_v9")},
          {"LaterHookedByProcAddress", served("cuMemcpyDtoD")},
          {"LaterHarmlessBySymbol", bySymbol("cuMemPrefetchAsync_v9")},
          {"LaterHarmlessByProcAddress", served("cuMemPrefetchAsync")},
          {"OnlyLookedUp", [] {
             exported<Future>("cuFutureCopy");
             procAddress<Copy>("cuMemcpyDtoD", fake::kFutureVersion);
             int count = 0;
             ok(procAddress<PFN_cuDeviceGetCount_v2000>("cuDeviceGetCount",
                                                        fake::kFutureVersion)(&count));
           }}};
}

/// Each only tells the program that the launches have ended.
Ways waysToLearn(CUcontext context, CUgreenCtx green) {
  const auto await = [](const std::function<CUresult(CUevent)>& record) {
    CUevent event = nullptr;
    ok(cu.EventCreate(&event, 0));
    ok(record(event));
    ok(cu.EventSynchronize(event));
  };
  return {{"ContextEvent",
           [=] {
             await([&](CUevent event) {
               return exported<PFN_cuCtxRecordEvent_v12050>("cuCtxRecordEvent")(context, event);
             });
           }},
          {"GreenContextEvent",
           [=] {
             await([&](CUevent event) {
               return exported<PFN_cuGreenCtxRecordEvent_v12040>("cuGreenCtxRecordEvent")(green,
                                                                                          event);
             });
           }},
          {"LaterHostFunction", [] {
             static std::atomic<bool> called;
             ok(procAddress<decltype(&cuLaunchHostFunc_v2)>("cuLaunchHostFunc", 13010)(
                 nullptr, [](void*) { called = true; }, nullptr, 0));
             while (!called) std::this_thread::yield();
           }}};
}

CUgreenCtx enterGreenContext(CUdevice device) {
  CUdevResource sms;
  CUdevResourceDesc description = nullptr;
  CUgreenCtx green = nullptr;
  CUcontext context = nullptr;
  ok(exported<PFN_cuDeviceGetDevResource_v12040>("cuDeviceGetDevResource")(
      device, &sms, CU_DEV_RESOURCE_TYPE_SM));
  ok(exported<PFN_cuDevResourceGenerateDesc_v12040>("cuDevResourceGenerateDesc")(&description, &sms,
                                                                                 1));
  ok(exported<PFN_cuGreenCtxCreate_v12040>("cuGreenCtxCreate")(&green, description, device,
                                                               CU_GREEN_CTX_DEFAULT_STREAM));
  ok(exported<PFN_cuCtxFromGreenCtx_v12040>("cuCtxFromGreenCtx")(&context, green));
  ok(cu.CtxSetCurrent(context));
  return green;
}

/// Makes the call that the argument names between protected launches, and says when it has
/// returned.
void callBetweenLaunches(Client& client) {
  const std::string& way = client.arguments.at(0);
  CUgreenCtx green = way == "GreenContextEvent" ? enterGreenContext(client.device) : nullptr;
  if (way == "UnknownInPlugin") dlopen(builtPath("libfuture_plugin.so").c_str(), RTLD_LAZY);
  Tracked data = track();
  Ways ways = waysToWork(client, data);
  ways.merge(waysToLearn(client.context, green));
  client.advance(data);
  ways.at(way)();
  say("called");
  client.advance(data);
  verify(data);
}

}  // namespace

Scenarios entryPointScenarios() { return {{"CallBetweenLaunches", callBetweenLaunches}}; }

}  // namespace client
