#include <numeric>

#include <twofold/campaign.h>

#include "runtime/injection/judge.h"
#include "runtime/session_state.h"

namespace twofold {
namespace {

struct SavedBuffer {
  std::shared_ptr<Memory> memory;
  std::shared_ptr<Allocation> allocation;
  std::shared_ptr<Memory> contents;
};

class Runner {
 public:
  Runner(Protector& protector, Stream& stream, std::vector<SavedBuffer> buffers,
         const std::function<void()>& work)
      : protector_(&protector), stream_(&stream), buffers_(std::move(buffers)), work_(&work) {
    stream.settle();
    for (SavedBuffer& buffer : buffers_) {
      const size_t size = buffer.allocation->size();
      buffer.contents = protector.device().allocate(size, {});
      stream.queue().copy(*buffer.memory, 0, *buffer.contents, 0, size);
    }
  }

  Findings run(const InjectionOrder& order) const {
    Injector& injector = *protector_->run().injector;
    injector.restart(order);
    try {
      (*work_)();
      stream_->settle();
    } catch (const FaultDetected&) {  // NOLINT(bugprone-empty-catch): the findings have it
    } catch (const GuardTripped&) {   // NOLINT(bugprone-empty-catch)
    }
    stream_->queue().finish();
    reset();
    return injector.restart({.model = order.model});
  }

  void reset() const {
    stream_->restart();
    protector_->run().journal->restartNumbering();
    protector_->run().quarantine.reload();
    protector_->reloadQuarantine();
    for (const SavedBuffer& buffer : buffers_) {
      const size_t size = buffer.allocation->size();
      stream_->queue().copy(*buffer.contents, 0, *buffer.memory, 0, size);
      buffer.allocation->markStale({0, size});
    }
  }

 private:
  Protector* protector_;
  Stream* stream_;
  std::vector<SavedBuffer> buffers_;
  const std::function<void()>* work_;
};

// No injected fault may get a real unit onto the user's list.
Options forCampaign(Options options) {
  if (!options.fault.empty()) throw UsageError("a campaign takes no planted fault");
  if (options.onMismatch == Policy::Continue)
    throw UsageError("a campaign must recover from a mismatch or stop at it");
  options.quarantineFile.clear();
  return options;
}

}  // namespace

Campaign::Campaign(FaultModel model, const Options& options, const std::string& device)
    : session_(forCampaign(options), device) {
  session_.state_->protector->run().injector = std::make_unique<Injector>(model);
}

std::vector<Trial> Campaign::run(const TrialRange& range, const std::function<void()>& work) {
  if (range.trials == 0) return {};
  Session::State& state = *session_.state_;
  std::vector<SavedBuffer> buffers;
  for (const auto& known : state.buffers) {
    if (const auto buffer = known.lock()) buffers.push_back({buffer->memory, buffer->allocation});
  }
  const Runner runner(*state.protector, *state.stream, std::move(buffers), work);
  runner.reset();

  InjectionOrder order{.model = state.protector->run().injector->order().model, .seed = range.seed};
  const Findings reference = runner.run(order);
  requireCleanReference(reference);
  order.surveyedTrials.resize(range.trials);
  std::iota(order.surveyedTrials.begin(), order.surveyedTrials.end(), range.firstTrial);
  const Findings survey = runner.run(order);
  requireCleanReference(survey);
  if (survey.launches.empty())
    throw UsageError("the work launches no kernel that faults can reach");
  if (reference.digests.empty()) throw UsageError("the work reads nothing back from the session");
  if (compareDigests(reference.digests, survey.digests) != Data::Right)
    throw UsageError("what the work reads varies from run to run without any fault");

  std::vector<Trial> trials;
  for (const uint64_t number : std::exchange(order.surveyedTrials, {})) {
    order.fault = faultOf(number, survey);
    const Findings findings = runner.run(order);
    trials.push_back(judgeTrial(number, *order.fault, findings,
                                compareDigests(reference.digests, findings.digests),
                                Ending::AsReference));
  }
  return trials;
}

}  // namespace twofold
