#include "runtime/unchanged/launch_log.h"

#include <random>

#include <gtest/gtest.h>

namespace twofold::cuda {
namespace {

KernelCommand randomLaunch(std::mt19937_64& random) {
  KernelCommand launch;
  launch.shape.gridDimX = random() % 100;
  launch.parameters.words.resize(random() % 8 == 0 ? 3 : 40);
  launch.parameters.bytes = 8 * launch.parameters.words.size();
  for (uint64_t& word : launch.parameters.words) word = random() % 4 == 0 ? random() : 7;
  launch.shadowWords = launch.parameters.words;
  for (uint64_t& word : launch.shadowWords) word += random() % 4 == 0 ? uint64_t{1} << 44 : 0;
  if (random() % 8 == 0) launch.attributes.resize(1);
  if (random() % 8 == 0) launch.variables.push_back({random(), 4});
  return launch;
}

TEST(LaunchLog, GivesEachLaunchBackAsItWas) {
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): repeatable on purpose
  LaunchLog log;
  for (int history = 0; history < 2; ++history, log.clear()) {
    std::vector<KernelCommand> launches;
    for (size_t number = 0; number < 200; ++number)
      ASSERT_EQ(log.add(launches.emplace_back(randomLaunch(random))), number);
    for (size_t number = 0; number < launches.size(); ++number) {
      const auto partsOf = [](const KernelCommand& launch) {
        return std::tuple(launch.shape.gridDimX, launch.parameters.bytes, launch.parameters.words,
                          launch.shadowWords, launch.attributes.size(), launch.variables);
      };
      EXPECT_EQ(partsOf(log.at(number)), partsOf(launches[number])) << number;
    }
  }
}

TEST(LaunchLog, KeepsOnlyWhatDiffersFromAnEarlierLaunch) {
  KernelCommand launch;
  launch.parameters = {std::vector<uint64_t>(500, 7), 4000};
  LaunchLog log;
  for (uint64_t round = 0; round < 1000; ++round) {
    launch.parameters.words[9] = round;
    launch.shadowWords = launch.parameters.words;
    log.add(launch);
  }
  EXPECT_LT(log.bytes(), 1000U * 128);
}

}  // namespace
}  // namespace twofold::cuda
