// The planner on made-up footprints, against a search through all pairs of slices. No device shows
// a missing wait between queues reliably; this does.
#include <random>

#include <gmock/gmock.h>

#include "realtime/tiling/cache_model.h"

namespace twofold::tiling {
namespace {

constexpr uint32_t kSliceLines = 8;
constexpr uint64_t kSliceBytes = uint64_t{2} * kSliceLines * 128;

/// Reads its first argument, `shift` lines off and `halo` lines wider, and writes its second.
std::shared_ptr<const Footprint> stencil(uint32_t slices, uint32_t lines, int shift, int halo) {
  Footprint footprint{.length = slices, .bytes = uint64_t{2} * lines * 128};
  const auto inside = [&](uint32_t line, int offset) {
    return static_cast<uint32_t>(std::clamp<int64_t>(int64_t{line} + offset, 0, lines));
  };
  for (uint32_t slice = 0; slice < slices; ++slice) {
    const uint32_t begin = slice * lines / slices;
    const uint32_t end = (slice + 1) * lines / slices;
    std::vector<LineRun>& runs = footprint.slices.emplace_back();
    const LineRun read{0, false, inside(begin, shift - halo), inside(end, shift + halo)};
    if (read.begin < read.end) runs.push_back(read);
    runs.push_back({1, true, begin, end});
  }
  return std::make_shared<const Footprint>(footprint);
}

std::vector<TracedLaunch> pingPong(uint32_t launches, uint32_t slices) {
  std::vector<TracedLaunch> sequence;
  sequence.reserve(launches);
  for (uint32_t index = 0; index < launches; ++index)
    sequence.push_back({stencil(slices, slices * kSliceLines, 0, 1), {index % 2, 1 - index % 2}});
  return sequence;
}

struct Placed {
  size_t launch;
  size_t slice;
  uint32_t queue;
  /// How many steps of each queue have surely ended when it has.
  std::array<size_t, kMostQueues> clock;
};

bool conflict(const std::vector<TracedLaunch>& launches, const Placed& one, const Placed& other) {
  for (const LineRun& left : launches[one.launch].footprint->slices[one.slice]) {
    for (const LineRun& right : launches[other.launch].footprint->slices[other.slice]) {
      if ((left.written || right.written) && left.begin < right.end && right.begin < left.end &&
          launches[one.launch].buffers[left.argument] ==
              launches[other.launch].buffers[right.argument]) {
        return true;
      }
    }
  }
  return false;
}

void expectRightOrder(const std::vector<TracedLaunch>& launches, const std::vector<Step>& steps) {
  std::array<std::array<size_t, kMostQueues>, kMostQueues> clocks{};
  std::vector<Placed> placed;
  std::vector<size_t> done(launches.size());
  for (const Step& step : steps) {
    auto& clock = clocks.at(step.queue);
    if (step.kind == Step::Kind::Wait) {
      std::ranges::transform(clock, clocks.at(step.otherQueue), clock.begin(), std::ranges::max);
      continue;
    }
    ++clock.at(step.queue);
    ASSERT_EQ(step.begin, done[step.launch]);
    const size_t end =
        step.kind == Step::Kind::Whole ? launches[step.launch].footprint->length : step.end;
    for (size_t& slice = done[step.launch]; slice < end; ++slice)
      placed.push_back({step.launch, slice, step.queue, clock});
  }
  for (size_t launch = 0; launch < launches.size(); ++launch)
    ASSERT_EQ(done[launch], launches[launch].footprint->length);
  for (const Placed& first : placed) {
    ASSERT_GE(clocks[0].at(first.queue), first.clock.at(first.queue)) << "a queue is not joined";
    for (const Placed& second : placed) {
      if (first.launch >= second.launch ||
          second.clock.at(first.queue) >= first.clock.at(first.queue)) {
        continue;
      }
      ASSERT_FALSE(conflict(launches, first, second))
          << first.launch << "." << first.slice << " and " << second.launch << "." << second.slice;
    }
  }
}

TEST(Planner, OrdersEveryConflictOnAnyNumberOfQueues) {
  size_t pieces = 0;
  for (uint32_t seed = 0; seed < 150; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 engine(seed);
    const auto below = [&](uint32_t limit) { return static_cast<uint32_t>(engine() % limit); };
    std::vector<TracedLaunch> launches(2 + below(24));
    for (TracedLaunch& launch : launches) {
      const int shift = static_cast<int>(below(4) == 0 ? below(161) - 80 : below(9) - 4);
      launch = {stencil(4 + below(16), below(4) == 0 ? 40 : 96, shift, static_cast<int>(below(4))),
                {below(3), below(3)}};
    }
    Plan plan;
    for (const Candidate& candidate : findCandidates(launches)) {
      plan.push_back(cutIntoStrips(candidate, candidate.bytes / (2 + below(8)), 1 + below(4)));
      pieces += plan.back().subLaunches();
    }
    expectRightOrder(launches, stepsOf(plan, 0, launches.size()));
  }
  EXPECT_GT(pieces, 5000);
}

TEST(Planner, NamesEachKindOfDependency) {
  const std::vector<Dependencies> found = findDependencies(pingPong(3, 8));
  const auto fields = [](const Dependency& each) {
    return std::tuple(each.launch, each.slice, each.readAfterWrite, each.writeAfterRead,
                      each.writeAfterWrite);
  };
  ASSERT_EQ(found[2][4].size(), 2);
  EXPECT_EQ(fields(found[2][4][0]), std::tuple(0, 4, false, false, true));
  EXPECT_EQ(fields(found[2][4][1]), std::tuple(1, 5, true, true, false));
  EXPECT_TRUE(found[0][4].empty());
}

TEST(Planner, KeepsStripsSmallAndFindsTheirInputInTheCache) {
  const std::vector<Candidate> candidates = findCandidates(pingPong(40, 100));
  ASSERT_EQ(candidates.size(), 1);
  const Cluster cluster = cutIntoStrips(candidates[0], 10 * kSliceBytes, 2);
  EXPECT_LE(cluster.subLaunches(), 40 * 11);
  const std::vector<Step> steps = stepsOf(cluster);
  for (const Step& step : steps) EXPECT_LE(step.end - step.begin, 10);
  // Whole launches only find the lines that neighbouring slices share.
  EXPECT_NEAR(simulateHitRate(candidates[0], wholeSteps(0, 40), 30 * kSliceBytes), 0.2, 0.01);
  EXPECT_GT(simulateHitRate(candidates[0], steps, 30 * kSliceBytes), 0.8);
  EXPECT_GT(simulateHitRate(candidates[0], wholeSteps(0, 40), 110 * kSliceBytes), 0.95);
}

TEST(Planner, EndsAClusterWhereNothingCanBeShared) {
  const auto firsts = [](const TracedLaunch& third) {
    std::vector<TracedLaunch> launches = pingPong(5, 16);
    launches[2] = third;
    std::vector<size_t> found;
    for (const Candidate& each : findCandidates(launches)) found.push_back(each.first);
    return found;
  };
  using testing::ElementsAre;
  EXPECT_THAT(firsts({stencil(16, 128, 0, 8), {0, 1}}), ElementsAre(0));
  EXPECT_THAT(firsts({stencil(16, 128, 0, 128), {0, 1}}), ElementsAre(0, 3));
  EXPECT_THAT(firsts({stencil(16, 128, 0, 0), {2, 3}}), ElementsAre(0, 3));
  EXPECT_THAT(firsts({stencil(16, 16, 0, 0), {0, 1}}), ElementsAre(0, 3));
  EXPECT_THAT(firsts({}), ElementsAre(0, 3));
}

}  // namespace
}  // namespace twofold::tiling
