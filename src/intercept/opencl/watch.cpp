#include "intercept/opencl/watch.h"

#include <unistd.h>

namespace twofold::opencl {
namespace {

// The process that has taken samples. A forked child has their entries, but not their driver.
std::atomic<int> samplingProcess = 0;
std::atomic<bool> isEnding = false;

void finishAllSamples() {
  if (samplingProcess != getpid()) return;
  guarded([] {
    for (const std::shared_ptr<ContextEntry>& context : interceptor().liveContexts()) {
      const std::scoped_lock lock(context->mutex);
      forEachSampler(*context, &Sampler::finishSamples);
    }
  });
}

// A replay may need the driver's compiler, whose static objects can be younger than an exit handler
// of ours. The main thread's own objects go before all of those.
void finishAtExit() {
  struct EndOfThread {
    ~EndOfThread() {
      if (gettid() == getpid()) finishAllSamples();
    }
  };
  thread_local const EndOfThread kEnd;
  if (samplingProcess != 0 || samplingProcess.exchange(getpid()) != 0) return;
  std::atexit([] {
    isEnding = true;
    finishAllSamples();
  });
}

}  // namespace

std::shared_ptr<Sampler> samplerFor(const QueueEntry& queue) {
  if (isEnding) return nullptr;
  finishAtExit();
  std::shared_ptr<Sampler>& sampler = queue.context->samplers[queue.device];
  if (sampler) return sampler;
  Protector& protector = *queue.protector;
  Run& run = protector.run();
  return sampler = std::make_shared<Sampler>(
             queue.protector,
             Sampler::Parts{
                 static_cast<OpenClDevice&>(protector.device()), *run.watch, protector.recorder(),
                 run.kernels, protector.checker(), protector.units(),
                 Alarm(run.options, protector.recorder(), protector.units(), run.faultToPlant)});
}

void forEachSampler(const ContextEntry& context, void (Sampler::*step)()) {
  // A copy, since other threads may add samplers during a wait.
  for (const auto& [device, sampler] : std::map(context.samplers)) (*sampler.*step)();
}

}  // namespace twofold::opencl
