#include "launcher/follow.h"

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

}  // namespace

FollowedRun runAndFollow(const std::vector<std::string>& command,
                         const Interception& interception) {
  EnvironmentChanges environment = interception.environment();
  PathBuffer buffer{};
  const char* program = findCommand(command.front().c_str(), buffer);
  const PreloadObstacle obstacle = obstacleToPreloading(program, interception.library().c_str());
  if (obstacle.rejectsLibrary) environment.erase(kPreloadVariable);

  Descendants descendants(interception.library(), markerOf(interception));
  const Patrol patrol{[&] { return descendants.patrol(); }, descendants.wakeUp()};
  FollowedRun run{runInForeground(command, environment, patrol)};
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
