#include "realtime/tiling/steps.h"

#include <algorithm>
#include <deque>
#include <map>

namespace twofold::tiling {
namespace {

/// Waiting for another queue costs time, so a strip does it only once for this many launches.
constexpr size_t kLaunchesPerStage = 8;

/// One strip's part of a few launches.
struct Stage {
  uint32_t strip = 0;
  size_t number = 0;
  std::vector<Step> steps;
};

using Stages = std::deque<Stage>;

std::vector<Stages> dealStages(const Cluster& cluster) {
  const size_t length = std::clamp<size_t>(cluster.pieces.size() / 4, 1, kLaunchesPerStage);
  std::map<std::pair<uint32_t, size_t>, std::vector<Step>> stages;
  for (size_t launch = 0; launch < cluster.pieces.size(); ++launch) {
    uint32_t begin = 0;
    for (const auto [strip, end] : cluster.pieces[launch]) {
      stages[{strip, launch / length}].push_back(
          {Step::Kind::Part, cluster.first + launch, begin, end, strip % cluster.queues});
      begin = end;
    }
  }
  std::vector<Stages> queues(cluster.queues);
  for (auto& [place, steps] : stages)
    queues[place.first % cluster.queues].push_back({place.first, place.second, std::move(steps)});
  return queues;
}

bool mayDependOnAny(const Stage& stage, const Stages& others) {
  for (const Stage& other : others) {
    if (other.strip >= stage.strip) break;
    if (other.number <= stage.number) return true;
  }
  return false;
}

Step waitStep(uint32_t queue, uint32_t other) {
  return {.kind = Step::Kind::Wait, .queue = queue, .otherQueue = other};
}

/// Goes in rounds, each of stages that depend only on earlier rounds.
class Rounds {
 public:
  explicit Rounds(const Cluster& cluster)
      : count_(cluster.queues),
        waiting_(dealStages(cluster)),
        unawaited_(count_, std::vector<Stages>(count_)) {}

  std::vector<Step> run() {
    for (uint32_t queue = 1; queue < count_; ++queue) steps_.push_back(waitStep(queue, 0));
    for (auto ready = readyQueues(); !ready.empty(); ready = readyQueues()) {
      for (const uint32_t queue : ready) awaitOthers(queue);
      interleave(ready);
      for (const uint32_t queue : ready) retire(queue);
    }
    for (uint32_t queue = 1; queue < count_; ++queue) steps_.push_back(waitStep(0, queue));
    return std::move(steps_);
  }

 private:
  std::vector<uint32_t> readyQueues() const {
    std::vector<uint32_t> ready;
    for (uint32_t queue = 0; queue < count_; ++queue) {
      const auto blocks = [&](const Stages& other) {
        return mayDependOnAny(waiting_[queue].front(), other);
      };
      if (!waiting_[queue].empty() && std::ranges::none_of(waiting_, blocks))
        ready.push_back(queue);
    }
    return ready;
  }

  void awaitOthers(uint32_t queue) {
    for (uint32_t other = 0; other < count_; ++other) {
      if (!mayDependOnAny(waiting_[queue].front(), unawaited_[queue][other])) continue;
      steps_.push_back(waitStep(queue, other));
      unawaited_[queue][other].clear();
    }
  }

  void interleave(const std::vector<uint32_t>& ready) {
    for (size_t index = 0; index < kLaunchesPerStage; ++index) {
      for (const uint32_t queue : ready) {
        const std::vector<Step>& own = waiting_[queue].front().steps;
        if (index < own.size()) steps_.push_back(own[index]);
      }
    }
  }

  void retire(uint32_t queue) {
    const Stage& stage = waiting_[queue].front();
    for (uint32_t other = 0; other < count_; ++other) {
      if (other != queue) unawaited_[other][queue].push_back({stage.strip, stage.number});
    }
    waiting_[queue].pop_front();
  }

  uint32_t count_;
  std::vector<Stages> waiting_;
  /// For each queue, what each other one was given since it last waited for that.
  std::vector<std::vector<Stages>> unawaited_;
  std::vector<Step> steps_;
};

}  // namespace

std::vector<Step> wholeSteps(size_t first, size_t end) {
  std::vector<Step> steps;
  for (size_t launch = first; launch < end; ++launch) steps.push_back({Step::Kind::Whole, launch});
  return steps;
}

std::vector<Step> stepsOf(const Cluster& cluster) { return Rounds(cluster).run(); }

std::vector<Step> stepsOf(const Plan& plan, size_t first, size_t end) {
  std::vector<Step> steps;
  const auto append = [&](const std::vector<Step>& more) {
    steps.insert(steps.end(), more.begin(), more.end());
  };
  for (const Cluster& cluster : plan) {
    if (cluster.first < first || cluster.first >= end) continue;
    append(wholeSteps(first, cluster.first));
    append(stepsOf(cluster));
    first = cluster.end();
  }
  append(wholeSteps(first, end));
  return steps;
}

}  // namespace twofold::tiling
