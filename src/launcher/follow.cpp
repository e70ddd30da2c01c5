#include "launcher/follow.h"

#include <algorithm>
#include <csignal>
#include <thread>

#include <poll.h>

#include "launcher/descendants.h"
#include "support/preloading.h"
#include "support/run_variables.h"
#include "support/text.h"

namespace twofold {
namespace {

std::string markerOf(const Interception& interception) {
  return formatted("{}={}", kRunVariable, interception.environment().at(kRunVariable).value_or(""));
}

// A script would go on without the process that has stopped, and a pool would wait for it for ever.
class JobEnder {
 public:
  JobEnder(const Collector& collector, Descendants& descendants)
      : collector_(&collector), descendants_(&descendants) {}

  void look() {
    constexpr std::chrono::seconds kTimeToTidyUp{10};
    const Clock::time_point now = Clock::now();
    if (now > killAt_) descendants_->signalAll(SIGKILL);
    if (isEnding() || !hasNewFault()) return;
    descendants_->signalAll(SIGTERM);
    killAt_ = now + kTimeToTidyUp;
  }

  /// For when the command has ended, perhaps before its fault was seen.
  void endTheRest() {
    if (isEnding() || hasNewFault()) descendants_->signalAll(SIGTERM);
  }

 private:
  using Clock = std::chrono::steady_clock;

  bool isEnding() const { return killAt_ != Clock::time_point::max(); }

  bool hasNewFault() {
    const size_t bytes = collector_->bytesRecorded();
    if (std::exchange(bytesSeen_, bytes) == bytes) return false;
    return std::ranges::any_of(collector_->read().faults,
                               [](const FaultRecord& fault) { return !fault.diagnosis.empty(); });
  }

  const Collector* collector_;
  Descendants* descendants_;
  size_t bytesSeen_ = 0;
  Clock::time_point killAt_ = Clock::time_point::max();
};

}  // namespace

FollowedRun runAndFollow(const std::vector<std::string>& command, const Interception& interception,
                         bool endsAtFault) {
  EnvironmentChanges environment = interception.environment();
  PathBuffer buffer{};
  const char* program = findCommand(command.front().c_str(), buffer);
  const PreloadObstacle obstacle = obstacleToPreloading(program, interception.library().c_str());
  if (obstacle.rejectsLibrary) environment.erase(kPreloadVariable);

  Descendants descendants(interception.library(), markerOf(interception));
  JobEnder ender(interception.collector(), descendants);
  const auto look = [&] {
    if (endsAtFault) ender.look();
    return descendants.patrol();
  };
  FollowedRun run{runInForeground(command, environment, {look, descendants.wakeUp()})};
  if (endsAtFault) ender.endTheRest();
  const std::vector<std::string> gaps = descendants.gapsAtEnd();
  run.record = interception.record();
  if (obstacle.cause)
    run.record.gaps.push_back(formatted("{}{}{}", program, kRanUnprotected, obstacle.cause));
  run.record.gaps.insert(run.record.gaps.end(), gaps.begin(), gaps.end());
  return run;
}

FollowedSubprocess runAndFollow(Subprocess process, const Interception& interception) {
  static constexpr std::chrono::milliseconds kLongestPause{20};
  Descendants descendants(interception.library(), markerOf(interception));
  std::jthread patrol([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      pollfd opening{.fd = descendants.wakeUp(), .events = POLLIN};
      poll(&opening, 1, static_cast<int>(std::min(descendants.patrol(), kLongestPause).count()));
    }
  });
  FollowedSubprocess followed;
  process.ownGroup = true;
  process.beforeEndingGroup = [&](pid_t leader) {
    patrol = {};
    descendants.leaveOut(leader);
    followed.gaps = descendants.gapsAtEnd();
  };
  followed.result = run(process);
  return followed;
}

}  // namespace twofold
