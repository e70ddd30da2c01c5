#include "realtime/tiling/measure.h"

namespace twofold::tiling {
namespace {

using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::duration<double, std::milli>;

}  // namespace

ShapeFinder::ShapeFinder(Device& device, Queue& queue, Replayer& replayer,
                         std::span<const RecordedLaunch> launches, const TilingOptions& options)
    : device_(&device),
      queue_(&queue),
      replayer_(&replayer),
      launches_(launches),
      options_(options) {}

Substitutes ShapeFinder::copyWrittenBuffers(const Candidate& candidate) const {
  std::set<uint32_t> written;
  for (const TracedLaunch& launch : candidate.launches) {
    for (const std::vector<LineRun>& slice : launch.footprint->slices) {
      for (const LineRun& run : slice) {
        if (run.written) written.insert(launch.buffers[run.argument]);
      }
    }
  }
  Substitutes copies;
  for (const RecordedLaunch& launch :
       launches_.subspan(candidate.first, candidate.launches.size())) {
    auto buffer = launch.buffers.begin();
    for (const LaunchArgument& argument : launch.arguments) {
      if (!argument.region) continue;
      const uint32_t number = *buffer++;
      if (written.erase(number) == 0) continue;
      const size_t size = argument.region.range.size;
      copies[number] = device_->allocate(size, {});
      queue_->copy(memoryOf(argument.value), 0, *copies[number], 0, size);
    }
  }
  return copies;
}

// The least of several runs, since other work on the machine only ever adds time. The first one
// also uploads a graph, or has a CPU's driver compile.
double ShapeFinder::millisecondsOf(std::span<const Step> steps, const Substitutes& copies) const {
  constexpr Milliseconds kEnough(40);
  constexpr int kMostRuns = 20;
  const std::function<void()> replay = replayer_->prepare(launches_, steps, copies);
  const auto timeOneRun = [&] {
    const Clock::time_point start = Clock::now();
    replay();
    queue_->finish();
    return Milliseconds(Clock::now() - start);
  };
  Milliseconds least = timeOneRun();
  Milliseconds total(0);
  for (int run = 0; run < kMostRuns && total < kEnough; ++run) {
    const Milliseconds time = timeOneRun();
    least = std::min(least, time);
    total += time;
  }
  return least.count();
}

// The likeliest first. A CPU reports its last cache, but may gain more from one that is nearer.
std::vector<Shape> ShapeFinder::shapesToTry() const {
  const bool cpu = device_->info().isCpu;
  const std::vector<uint64_t> percents =
      cpu ? std::vector<uint64_t>{25, 3, 10, 50} : std::vector<uint64_t>{50, 42, 58, 66, 33};
  std::vector<uint32_t> queueCounts = cpu ? std::vector{1U} : std::vector{2U, 1U, 3U};
  if (options_.queues != 0) queueCounts = {options_.queues};
  std::vector<Shape> shapes;
  for (const uint32_t queues : queueCounts) {
    for (const uint64_t percent : percents)
      shapes.push_back({options_.cacheBytes * percent / 100 / queues, queues});
  }
  return shapes;
}

std::vector<Shape> ShapeFinder::fastest(std::span<const Candidate> candidates) {
  std::multimap<uint64_t, size_t, std::greater<>> byTraffic;
  for (size_t index = 0; index < candidates.size(); ++index)
    byTraffic.emplace(candidates[index].bytes * candidates[index].launches.size(), index);
  std::vector<Shape> shapes(candidates.size());
  for (const auto& [traffic, index] : byTraffic) shapes[index] = fastest(candidates[index]);
  return shapes;
}

Shape ShapeFinder::fastest(const Candidate& candidate) {
  decltype(known_)::key_type key;
  for (const TracedLaunch& launch : candidate.launches)
    key.emplace_back(launch.footprint.get(), launch.buffers);
  if (const auto found = known_.find(key); found != known_.end()) return found->second;

  const Substitutes copies = copyWrittenBuffers(candidate);
  const std::vector<Step> whole =
      wholeSteps(candidate.first, candidate.first + candidate.launches.size());
  const double wholeBefore = millisecondsOf(whole, copies);
  std::optional<Shape> best;
  for (Shape shape : shapesToTry()) {
    if (best && Clock::now() - start_ > options_.measuringTime) break;
    shape.tiledMilliseconds =
        millisecondsOf(stepsOf(cutIntoStrips(candidate, shape.stripBytes, shape.queues)), copies);
    if (!best || shape.tiledMilliseconds < best->tiledMilliseconds) best = shape;
  }
  // Again, because a device that was idle is slow at first.
  best->wholeMilliseconds = std::min(wholeBefore, millisecondsOf(whole, copies));
  return known_[key] = *best;
}

}  // namespace twofold::tiling
