// The ways in which a program learns that work on a stream is done. Each needs its verdicts first.
#include "intercept/cuda/interceptor.h"

namespace twofold::cuda {
namespace {

void settle(CUstream stream) {
  const Locked state;
  const StreamPlace place = state->streamFor(stream);
  if (!place || state->openCaptures != 0) return;
  place.stream->settle();
  if (state->openCaptures != 0) return;
  place.context->timer.collect();
  place.context->reclaim();
  if (const auto route = place.context->route.lock()) route->afterWait();
}

void join(CUstream stream) {
  const Locked state;
  if (!state->routes.isEmpty()) state->join(state->streamFor(stream));
}

void giveWay(CUstream stream) {
  const Locked state;
  if (!state->routes.isEmpty()) state->giveWay(state->streamFor(stream));
}

// The wait itself holds no lock.
constexpr auto kAwaitStream = [](auto next, CUstream stream) {
  join(next.stream(stream));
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
  const std::shared_ptr<Stream> stream = recorded->second.lock();
  if (stream) stream->settle();
  // Once is enough; a later query must not wait for later launches. Another thread may have
  // recorded the event anew, but on this stream nothing is pending now.
  const auto now = state->events.find(event);
  if (now != state->events.end() && now->second.lock() == stream) state->events.erase(now);
  return status;
};

constexpr auto kRecordEvent = [](auto next, CUevent event, CUstream stream, auto... flags) {
  join(next.stream(stream));
  const CUresult status = next(event, stream, flags...);
  if (status != CUDA_SUCCESS) return status;
  const Locked state;
  const StreamPlace place = state->streamFor(next.stream(stream));
  state->events[event] = place.stream;
  return status;
};

constexpr auto kDestroyEvent = [](auto next, CUevent event) {
  Locked()->events.erase(event);
  return next(event);
};

// A watched job waits for no verdict, so its events need not cost it any time.
template <const auto& kHook>
constexpr auto kUnlessWatched = [](auto next, auto... arguments) {
  static const bool isWatched = processRun()->watch.has_value();
  return isWatched ? next(arguments...) : kHook(next, arguments...);
};

// Whatever holds up the event's stream now holds up this one too.
constexpr auto kWaitForEvent = [](auto next, CUstream stream, CUevent event, unsigned flags) {
  const CUresult status = next(stream, event, flags);
  if (status != CUDA_SUCCESS) return status;
  giveWay(next.stream(stream));
  const Locked state;
  const auto recorded = state->events.find(event);
  if (recorded == state->events.end() || state->openCaptures != 0) return status;
  const std::shared_ptr<Stream> source = recorded->second.lock();
  if (!source || !source->mayBeHeld()) return status;
  if (const StreamPlace place = state->streamFor(next.stream(stream))) place.stream->noteHold();
  return status;
};

// These act later, where no CUDA call is allowed or Twofold is not present.
constexpr auto kTellHost = [](auto next, auto... arguments) {
  CUstream stream = next.stream(std::get<CUstream>(std::tuple(arguments...)));
  settle(stream);
  join(stream);
  const CUresult status = next(arguments...);
  giveWay(stream);
  return status;
};

// These can also keep the stream waiting until the program acts.
constexpr auto kMayHold = [](auto next, auto... arguments) {
  for (const Locked state; const auto& route : state->routes.all()) route->beforeHold();
  const CUresult status = kTellHost(next, arguments...);
  if (status != CUDA_SUCCESS) return status;
  const Locked state;
  const StreamPlace place =
      state->streamFor(next.stream(std::get<CUstream>(std::tuple(arguments...))));
  if (place && state->openCaptures == 0) place.stream->noteHold();
  return status;
};

// The value says that the primary is done, and nothing of the shadow.
constexpr auto kWaitForValue = [](auto next, CUstream stream, CUdeviceptr address,
                                  auto... condition) {
  if (const Locked state; state->memory.isInHeap(address)) {
    for (const auto& route : state->routes.all())
      route->expose(nullptr, {{address, sizeof address}});
  }
  return kMayHold(next, stream, address, condition...);
};

CUresult destroyStream(Next<PFN_cuStreamDestroy_v4000> next, CUstream stream) {
  if (const Locked state; stream != CU_STREAM_LEGACY) {
    for (const auto& [handle, context] : std::map(state->contexts))
      context->detachStream(stream, state->openCaptures == 0, state->routes.all());
  }
  return next(stream);
}

}  // namespace

void hookStreams(Hooks& hooks) {
  hooks.on_cuStreamSynchronize = kAwaitStream;
  hooks.on_cuStreamQuery = kAwaitStream;
  hooks.on_cuStreamDestroy = hooks.on_cuStreamDestroy_v2 = destroyStream;
  hooks.on_cuStreamAddCallback = kMayHold;
  hooks.on_cuLaunchHostFunc = kMayHold;
  hooks.on_cuLaunchHostFunc_v2 = kMayHold;
  hooks.on_cuStreamWaitValue32 = kWaitForValue;
  hooks.on_cuStreamWaitValue64 = kWaitForValue;
  hooks.on_cuStreamWaitValue32_v2 = kWaitForValue;
  hooks.on_cuStreamWaitValue64_v2 = kWaitForValue;
  hooks.on_cuWaitExternalSemaphoresAsync = kMayHold;
  hooks.on_cuSignalExternalSemaphoresAsync = kTellHost;
  hooks.on_cuStreamWaitEvent = kUnlessWatched<kWaitForEvent>;
  hooks.on_cuEventRecord = kUnlessWatched<kRecordEvent>;
  hooks.on_cuEventRecordWithFlags = kUnlessWatched<kRecordEvent>;
  hooks.on_cuEventSynchronize = kUnlessWatched<kAwaitEvent>;
  hooks.on_cuEventQuery = kUnlessWatched<kAwaitEvent>;
  hooks.on_cuEventDestroy = hooks.on_cuEventDestroy_v2 = kUnlessWatched<kDestroyEvent>;
}

}  // namespace twofold::cuda
