#include "intercept/cuda/watched_graph.h"

#include <algorithm>
#include <numeric>

#include "intercept/cuda/transfer.h"
#include "intercept/cuda/watch.h"

namespace twofold::cuda {
namespace {

bool isChain(const std::vector<GraphStep>& steps) {
  for (size_t index = 1; index < steps.size(); ++index) {
    if (std::ranges::count(steps[index].after, index - 1) == 0) return false;
  }
  return true;
}

}  // namespace

WatchedGraph::WatchedGraph(Interceptor& state, ContextEntry& context,
                           const std::vector<GraphStep>& steps, std::optional<Reason> whyWhole,
                           bool hidesKernels)
    : steps_(steps.size()) {
  bool hasCollective = false;
  if (hidesKernels) state.watch->beforeUnseenWrite(std::nullopt);
  for (size_t index = 0; index < steps.size(); ++index) {
    const NodeWork& work = steps[index].work;
    // A graph that runs whole may write variables.
    if (const auto* copy = std::get_if<CUDA_MEMCPY3D>(&work))
      state.watch->beforeUnseenWrite(transferOf(*copy).written.address);
    if (const auto* fill = std::get_if<CUDA_MEMSET_NODE_PARAMS>(&work))
      state.watch->beforeUnseenWrite(fill->dst);
    const auto* node = std::get_if<KernelNode>(&work);
    if (!node) continue;
    for (const uint64_t word : node->parameters.words) {
      if (state.memory.holding(word)) state.watch->beforeUnseenWrite(word);
    }
    nodes_.push_back({index, kernelIn(state, context, node->kernel)});
    const ProgramKernel& code = *nodes_.back().kernel->code;
    hasCollective |= habitOf(code.name(), code.library()) == Habit::Collective;
  }
  if (!whyWhole && hasCollective && !isChain(steps))
    whyWhole = {ReasonCode::Graph, "its graph has branches, on which a collective must not wait"};
  mustRunWhole_ = whyWhole || nodes_.empty();
  for (const Node& node : nodes_) {
    tallies_.push_back(whyWhole ? node.kernel->code->unprotectedTally(*whyWhole)
                                : Watch::watched(*node.kernel).tally);
  }
  if (whyWhole && hidesKernels)
    tallies_.push_back(
        context.protector->createKernel("(graph)", *whyWhole)->unprotectedTally(*whyWhole));
}

std::set<size_t> WatchedGraph::draw(Interceptor& state, const StreamPlace& place) {
  // Running step by step costs more than a sample, so it is made to serve several.
  constexpr size_t kStepsPerSample = 32;
  constexpr size_t kMostSamples = 16;
  constexpr double kSecondsPerStep = 5e-6;
  const std::shared_ptr<Sampler> sampler = state.watch->samplerFor(place.context);
  state.watch->noteWork(place);
  if (!sampler || state.openCaptures != 0) return {};
  {
    const Activity::Scope sampling(state.protectingCalls);
    sampler->advance(place.stream);
  }
  if (mustRunWhole_ || std::exchange(launchesBeforeDraw_, launchesBeforeDraw_ - 1) != 0) return {};
  Budget& budget = sampler->budget();
  launchesBeforeDraw_ = budget.launchesBeforeDraw(seconds_);
  if (!budget.takesDraw(seconds_) || !sampler->isReady() ||
      !budget.allows(kSecondsPerStep * static_cast<double>(steps_))) {
    return {};
  }
  std::vector<double> seconds;
  seconds.reserve(nodes_.size());
  for (const Node& node : nodes_)
    seconds.push_back(Watch::watched(*node.kernel).usualSeconds().value_or(kSecondsPerStep));
  seconds_ = std::reduce(seconds.begin(), seconds.end());
  std::discrete_distribution<size_t> byTime(seconds.begin(), seconds.end());
  std::set<size_t> drawn;
  for (size_t count = std::min(kMostSamples, 1 + steps_ / kStepsPerSample); count != 0; --count)
    drawn.insert(nodes_.at(byTime(budget.random())).step);
  return drawn;
}

CUresult WatchedGraph::runWhole(Interceptor& state, const StreamPlace& place, CUstream stream,
                                const std::function<CUresult()>& launch) {
  LaunchTimer& timer = place.context->timer;
  std::optional<LaunchTimer::Events> events;
  if (mustRunWhole_ && !tallies_.empty() && state.openCaptures == 0)
    events = timer.start(wholeLaunches_++, stream);
  const CUresult status = whileUnlocked(launch);
  if (status != CUDA_SUCCESS) return status;
  for (Journal::Tally& tally : tallies_) tally.countLaunch();
  if (events) timer.stop(std::move(*events), stream, tallies_);
  return status;
}

void WatchedGraph::charge(Interceptor& state, const StreamPlace& place, double seconds) {
  state.watch->samplerFor(place.context)->budget().charge(seconds);
  tallies_.front().addOverhead(static_cast<uint64_t>(seconds * 1e9));
}

}  // namespace twofold::cuda
