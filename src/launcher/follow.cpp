#include "launcher/follow.h"

#include "launcher/descendants.h"
#include "support/preloading.h"
#include "support/run_variables.h"
#include "support/text.h"

namespace twofold {

FollowedRun runAndFollow(const std::vector<std::string>& command,
                         const Interception& interception) {
  EnvironmentChanges environment = interception.environment();
  PathBuffer buffer{};
  const char* program = findCommand(command.front().c_str(), buffer);
  const PreloadObstacle obstacle = obstacleToPreloading(program, interception.library().c_str());
  if (obstacle.rejectsLibrary) environment.erase(kPreloadVariable);

  Descendants descendants(interception.library(),
                          formatted("{}={}", kRunVariable, environment[kRunVariable].value_or("")));
  const Patrol patrol{[&] { return descendants.patrol(); }, descendants.wakeUp()};
  FollowedRun run{runInForeground(command, environment, patrol)};
  const std::vector<std::string> gaps = descendants.gapsAtEnd();
  run.record = interception.record();
  if (obstacle.cause)
    run.record.gaps.push_back(formatted("{}{}{}", program, kRanUnprotected, obstacle.cause));
  run.record.gaps.insert(run.record.gaps.end(), gaps.begin(), gaps.end());
  return run;
}

}  // namespace twofold
