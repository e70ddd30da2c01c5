// Launches twice, and then learns in one named way that the result is there. It says "observed"
// as soon as it could act on that result.
#include <atomic>
#include <functional>
#include <thread>

#include "cuda/client/client.h"

namespace client {
namespace {

void poll(const std::function<CUresult()>& query) {
  CUresult result = CUDA_SUCCESS;
  while ((result = query()) == CUDA_ERROR_NOT_READY) std::this_thread::yield();
  ok(result);
}

void observe(Client& client) {
  CUstream stream = createStream(CU_STREAM_DEFAULT);
  Tracked data = track();
  const CUdeviceptr spare = allocate(kBytes);
  void* pinned = nullptr;
  ok(cu.MemHostAlloc(&pinned, kBytes, 0));
  Words pageable(kCount);
  static std::atomic<bool> called;
  const auto awaitCall = [] { poll([] { return called ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY; }); };

  const std::map<std::string, std::function<void()>> ways{
      {"Copy", [&] { read(data.address); }},
      {"UnifiedCopy",
       [&] {
         ok(cu.Memcpy(reinterpret_cast<CUdeviceptr>(pageable.data()), data.address, kBytes));
       }},
      // A copy to pageable memory has ended when the call returns.
      {"PageableAsyncCopy",
       [&] { ok(cu.MemcpyDtoHAsync(pageable.data(), data.address, kBytes, stream)); }},
      {"PinnedAsyncCopy",
       [&] {
         ok(cu.MemcpyDtoHAsync(pinned, data.address, kBytes, stream));
         ok(cu.StreamSynchronize(stream));
       }},
      {"CopyOfACopy",
       [&] {
         ok(cu.MemcpyDtoDAsync(spare, data.address, kBytes, stream));
         read(spare);
       }},
      {"ContextSynchronize", [&] { ok(cu.CtxSynchronize()); }},
      {"StreamSynchronize", [&] { ok(cu.StreamSynchronize(stream)); }},
      {"StreamQuery", [&] { poll([&] { return cu.StreamQuery(stream); }); }},
      {"EventSynchronize", [&] { ok(cu.EventSynchronize(record(stream))); }},
      {"EventQuery", [&] { poll([event = record(stream)] { return cu.EventQuery(event); }); }},
      {"CopyOnAnotherStream",
       [&] {
         CUstream other = createStream();
         ok(cu.StreamWaitEvent(other, record(stream), 0));
         ok(cu.MemcpyDtoHAsync(pinned, data.address, kBytes, other));
         ok(cu.StreamSynchronize(other));
       }},
      {"HostFunction",
       [&] {
         ok(cu.LaunchHostFunc(stream, [](void*) { called = true; }, nullptr));
         awaitCall();
       }},
      {"Callback",
       [&] {
         ok(cu.StreamAddCallback(
             stream, [](CUstream, CUresult, void*) { called = true; }, nullptr, 0));
         awaitCall();
       }},
      {"UnprotectedKernel", [&] {
         void* arguments[] = {&data.address};
         ok(cu.LaunchCooperativeKernel(client.advanceKernel, kBlocks, 1, 1, kBlock, 1, 1, 0, stream,
                                       arguments));
         advanceOnHost(data.expected);
         ok(cu.StreamSynchronize(stream));
       }}};

  say("started");
  client.advance(data, stream);
  client.advance(data, stream);
  ways.at(client.arguments.at(0))();
  say("observed");
  verify(data);
}

}  // namespace

Scenarios observerScenarios() { return {{"Observe", observe}}; }

}  // namespace client
