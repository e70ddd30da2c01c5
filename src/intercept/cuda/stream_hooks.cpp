// The ways in which a program learns that work on a stream is done. Each needs its verdicts first.
#include "intercept/cuda/interceptor.h"

namespace twofold::cuda {
namespace {

void settle(CUstream stream) {
  const Locked state;
  const StreamPlace place = state->streamFor(stream);
  if (!place || state->openCaptures != 0) return;
  place.stream->settle();
  place.context->timer.collect();
}

// The wait itself holds no lock.
constexpr auto kAwaitStream = [](auto next, CUstream stream) {
  const CUresult status = next(stream);
  if (status != CUDA_ERROR_NOT_READY) settle(next.stream(stream));
  return status;
};

constexpr auto kAwaitEvent = [](auto next, CUevent event) {
  const CUresult status = next(event);
  if (status != CUDA_SUCCESS) return status;
  const Locked state;
  const auto recorded = state->events.find(event);
  if (recorded == state->events.end()) return status;
  // Once is enough; a later query must not wait for later launches.
  const std::shared_ptr<Stream> stream = recorded->second.lock();
  state->events.erase(recorded);
  if (stream) stream->settle();
  return status;
};

constexpr auto kRecordEvent = [](auto next, CUevent event, CUstream stream, auto... flags) {
  const Locked state;
  const CUresult status = next(event, stream, flags...);
  if (status == CUDA_SUCCESS) state->events[event] = state->streamFor(next.stream(stream)).stream;
  return status;
};

// These act later, where no CUDA call is allowed or Twofold is not present.
constexpr auto kTellHost = [](auto next, auto... arguments) {
  settle(next.stream(std::get<CUstream>(std::tuple(arguments...))));
  return next(arguments...);
};

CUresult destroyStream(Next<PFN_cuStreamDestroy_v4000> next, CUstream stream) {
  const Locked state;
  for (auto& [handle, context] : state->contexts) {
    const auto known = context.streams.find({stream, 0});
    if (known == context.streams.end() || stream == CU_STREAM_LEGACY) continue;
    known->second->settle();
    // Afterwards nothing could wait for the copies that it still holds.
    if (!state->isCapturing(stream)) state->api.cuStreamSynchronize(stream);
    context.streams.erase(known);
  }
  return next(stream);
}

}  // namespace

void hookStreams(Hooks& hooks) {
  hooks.on_cuStreamSynchronize = kAwaitStream;
  hooks.on_cuStreamQuery = kAwaitStream;
  hooks.on_cuStreamDestroy_v2 = destroyStream;
  hooks.on_cuStreamAddCallback = kTellHost;
  hooks.on_cuLaunchHostFunc = kTellHost;
  hooks.on_cuSignalExternalSemaphoresAsync = kTellHost;
  hooks.on_cuEventRecord = kRecordEvent;
  hooks.on_cuEventRecordWithFlags = kRecordEvent;
  hooks.on_cuEventSynchronize = kAwaitEvent;
  hooks.on_cuEventQuery = kAwaitEvent;
  hooks.on_cuEventDestroy_v2 = [](auto next, CUevent event) {
    Locked()->events.erase(event);
    return next(event);
  };
}

}  // namespace twofold::cuda
