#include <numeric>

#include <twofold/campaign.h>

#include "api/session_state.h"
#include "device/devices.h"
#include "runtime/guards/auto_guard.h"
#include "runtime/injection/judge.h"
#include "runtime/under_run.h"
#include "support/digest.h"

namespace twofold {
namespace {

using Work = std::function<std::vector<std::byte>()>;

struct SavedBuffer {
  std::shared_ptr<Memory> memory;
  std::shared_ptr<Allocation> allocation;
  std::shared_ptr<Memory> contents;
};

class Runner {
 public:
  Runner(Protector& protector, Stream& stream, std::vector<SavedBuffer> buffers, const Work& work,
         bool judgesReads)
      : protector_(&protector),
        stream_(&stream),
        buffers_(std::move(buffers)),
        work_(&work),
        judgesReads_(judgesReads) {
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
    std::vector<std::string> results;
    try {
      const std::vector<std::byte> result = (*work_)();
      if (!result.empty())
        results.push_back(digest({{reinterpret_cast<const char*>(result.data()), result.size()}}));
      stream_->settle();
    } catch (const FaultDetected&) {   // NOLINT(bugprone-empty-catch): the findings have it
    } catch (const FaultContained&) {  // NOLINT(bugprone-empty-catch)
    }
    stream_->queue().finish();
    reset();
    Findings findings = injector.restart({.model = order.model});
    if (!judgesReads_) findings.digests = std::move(results);
    return findings;
  }

  void reset() const {
    stream_->restart();
    protector_->run().journal->restartNumbering();
    protector_->run().quarantine.reload();
    protector_->units().reloadQuarantine();
    for (const SavedBuffer& buffer : buffers_) {
      const size_t size = buffer.allocation->size();
      stream_->queue().copy(*buffer.contents, 0, *buffer.memory, 0, size);
      buffer.allocation->noteForeignWrite({0, size}, Allocation::Writer::Transfer);
      AutoGuard::forget({buffer.allocation, {0, size}});
    }
  }

 private:
  Protector* protector_;
  Stream* stream_;
  std::vector<SavedBuffer> buffers_;
  const Work* work_;
  bool judgesReads_;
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
    : session_([&] {
        const auto run = std::make_shared<Run>(forCampaign(options), journalUnderRun(),
                                               std::make_unique<Injector>(model));
        return std::make_unique<Session::State>(openDevice(device), run);
      }()) {}

std::vector<Trial> Campaign::run(const TrialRange& range, const std::function<void()>& work) {
  const auto withoutResult = [&] {
    work();
    return std::vector<std::byte>();
  };
  return runTrials(range, withoutResult, true, {});
}

std::vector<Trial> Campaign::runForResult(const TrialRange& range, const Work& work,
                                          const MemoryAim& aim) {
  return runTrials(range, work, false, aim);
}

std::vector<Trial> Campaign::runTrials(const TrialRange& range, const Work& work, bool judgesReads,
                                       const MemoryAim& aim) {
  Session::State& state = *session_.state_;
  const FaultModel model = state.protector->run().injector->order().model;
  const bool aims = aim.buffer || aim.bits != 0;
  if (aims && model != FaultModel::Memory) throw UsageError("only faults in memory can be aimed");
  if (aim.bits > 32) throw UsageError(formatted("a word has no {} bits to flip", aim.bits));
  if (range.trials == 0) return {};
  std::vector<SavedBuffer> buffers;
  for (const auto& known : state.buffers) {
    if (const auto buffer = known.lock()) buffers.push_back({buffer->memory, buffer->allocation});
  }
  const Runner runner(*state.protector, *state.stream, std::move(buffers), work, judgesReads);
  runner.reset();

  InjectionOrder order{.model = model, .seed = range.seed};
  const Findings reference = runner.run(order);
  requireCleanReference(reference);
  order.surveyedTrials.resize(range.trials);
  std::iota(order.surveyedTrials.begin(), order.surveyedTrials.end(), range.firstTrial);
  if (aims) {
    order.fault = {
        .model = model,
        .aim = {aim.buffer ? state.own(aim.buffer->state_).allocation.get() : nullptr, aim.bits}};
  }
  const Findings survey = runner.run(order);
  requireCleanReference(survey);
  if (survey.launches.empty())
    throw UsageError("the work launches no kernel that faults can reach");
  if (aim.buffer && survey.planned.empty())
    throw UsageError("the work gives the buffer that is aimed at to no kernel");
  if (reference.digests.empty()) {
    throw UsageError(judgesReads ? "the work reads nothing back from the session"
                                 : "the work returns an empty result");
  }
  if (compareDigests(reference.digests, survey.digests) != Data::Right)
    throw UsageError(formatted("what the work {} varies from run to run without any fault",
                               judgesReads ? "reads" : "returns"));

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
