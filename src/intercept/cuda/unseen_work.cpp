#include "intercept/cuda/unseen_work.h"

#include <list>

namespace twofold::cuda {

void withAllMemoryInReach(Interceptor& state, const std::function<void()>& enqueue) {
  state.settleAll();
  std::list<StreamPlace> places;
  std::list<OpaqueAccess> accesses;
  std::list<Exposures> exposures;
  // A copy, since other threads may change the table during a wait.
  for (const auto& [handle, context] : std::map(state.contexts)) {
    const StreamPlace& place = places.emplace_back(
        StreamPlace{context, context->streamFor(CU_STREAM_LEGACY, /*mayWait=*/false)});
    exposures.push_back(exposeReach(state, place));
    place.stream->access(accesses.emplace_back(state, place).touches(), nullptr);
  }
  enqueue();
}

CUresult runWithoutPlace(Interceptor& state, CUstream stream,
                         const std::function<CUresult()>& run) {
  const bool isCaptured = state.isCapturing(stream);
  const CUresult status = whileUnlocked(run);
  if (status == CUDA_SUCCESS && !isCaptured)
    processRun()->journal->addGap("a launch ran on a stream whose context the driver did not name");
  return status;
}

void runUnseenWork(const InterposedCall& call) {
  const Locked state;
  std::shared_ptr<ContextEntry> context = state->currentContext();
  if (!context && !state->contexts.empty()) context = state->contexts.begin()->second;
  const Reason reason = unseenWork();
  if (context) {
    context->protector->dispatcher().admitUnprotected(call.name, reason);
    context->protector->createKernel(call.name, reason)->unprotectedTally(reason).countLaunch();
  } else {
    // There is no device under which it could be listed.
    processRun()->journal->addGap("the program called " + call.name + ": " + reason.text);
  }
  withAllMemoryInReach(*state, [&] { whileUnlocked(call.proceed); });
}

}  // namespace twofold::cuda
