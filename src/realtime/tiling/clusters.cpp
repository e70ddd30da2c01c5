#include "realtime/tiling/clusters.h"

#include <algorithm>

namespace twofold::tiling {
namespace {

/// A strip takes an equal share of each launch, which would be too little of a much smaller one.
constexpr uint64_t kLargestSizeRatio = 4;
/// What was used longer ago than this has left the cache, also within a strip.
constexpr size_t kReuseDistance = 4;

bool gainsFrom(const TracedLaunch& launch, const Candidate& candidate) {
  const auto [smaller, larger] = std::minmax(launch.footprint->bytes, candidate.bytes);
  const auto sharesBuffer = [&](const TracedLaunch& earlier) {
    return std::ranges::find_first_of(launch.buffers, earlier.buffers) != launch.buffers.end();
  };
  const std::span all(candidate.launches);
  return larger <= kLargestSizeRatio * smaller &&
         std::ranges::any_of(all.last(std::min(all.size(), kReuseDistance)), sharesBuffer);
}

// As in a transposition: it can hardly begin before an earlier launch has ended.
bool waitsForMost(const Dependencies& launch, size_t firstInCandidate,
                  std::span<const TracedLaunch> launches) {
  return std::ranges::any_of(launch.front(), [&](const Dependency& earlier) {
    return earlier.launch >= firstInCandidate &&
           earlier.slice > launches[earlier.launch].footprint->slices.size() / 2;
  });
}

/// All of `launches` are traced. They begin at `offset` in the sequence.
void growCandidates(std::span<const TracedLaunch> launches, size_t offset,
                    std::vector<Candidate>& candidates) {
  std::vector<Dependencies> dependencies = findDependencies(launches);
  uint32_t first = 0;
  for (uint32_t index = 0; index < launches.size(); ++index) {
    if (index == 0 || !gainsFrom(launches[index], candidates.back()) ||
        waitsForMost(dependencies[index], first, launches)) {
      first = index;
      candidates.push_back({offset + first});
    }
    for (std::vector<Dependency>& slice : dependencies[index]) {
      std::erase_if(slice, [&](const Dependency& each) { return each.launch < first; });
      for (Dependency& each : slice) each.launch -= first;
    }
    Candidate& candidate = candidates.back();
    candidate.launches.push_back(launches[index]);
    candidate.dependencies.push_back(std::move(dependencies[index]));
    candidate.bytes = std::max(candidate.bytes, launches[index].footprint->bytes);
  }
}

}  // namespace

std::vector<Candidate> findCandidates(std::span<const TracedLaunch> launches) {
  std::vector<Candidate> candidates;
  for (size_t first = 0; first < launches.size();) {
    size_t end = first;
    while (end < launches.size() && launches[end].footprint) ++end;
    growCandidates(launches.subspan(first, end - first), first, candidates);
    first = end + 1;
  }
  std::erase_if(candidates, [](const Candidate& each) { return each.launches.size() < 2; });
  return candidates;
}

Cluster cutIntoStrips(const Candidate& candidate, uint64_t stripBytes, uint32_t queues) {
  Cluster cluster{candidate.first, queues};
  std::vector<std::vector<uint32_t>> stripOf(candidate.launches.size());
  for (size_t launch = 0; launch < candidate.launches.size(); ++launch) {
    const Footprint& footprint = *candidate.launches[launch].footprint;
    const uint64_t room = std::max<uint64_t>(
        1, (stripBytes * footprint.slices.size() + candidate.bytes / 2) / candidate.bytes);
    std::vector<Piece>& pieces = cluster.pieces.emplace_back();
    uint32_t strip = 0;
    uint64_t taken = 0;
    uint32_t end = 0;
    for (const std::vector<Dependency>& slice : candidate.dependencies[launch]) {
      if (taken == room) ++strip;
      for (const Dependency& earlier : slice)
        strip = std::max(strip, stripOf[earlier.launch][earlier.slice]);
      if (pieces.empty() || pieces.back().strip != strip) {
        pieces.push_back({strip});
        taken = 0;
      }
      ++taken;
      pieces.back().end = end = std::min(end + footprint.sliceLength, footprint.length);
      stripOf[launch].push_back(strip);
    }
  }
  return cluster;
}

}  // namespace twofold::tiling
