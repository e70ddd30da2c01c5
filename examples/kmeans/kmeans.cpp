#include "kmeans/kmeans.h"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace twofold {
namespace embedded {
std::string_view kmeansSource();
std::string_view kmeansPtx();
}  // namespace embedded

namespace kmeans {
namespace {

// As in kmeans.cl.
constexpr uint32_t kItems = 256;
constexpr size_t kPoolFloats = 11264;
constexpr uint32_t kMostClusters = 256;

// Enough to fill a large GPU once. More would only give the host more to fetch and reduce.
constexpr uint32_t kMostGroups = 512;
// So that a small input has its arrays in the proportions of a million points.
constexpr uint32_t kFewestTiles = 8;

constexpr size_t kWord = sizeof(uint32_t);

uint32_t partsOf(uint32_t whole, uint32_t part) { return (whole + part - 1) / part; }

template <class Element>
std::span<const std::byte> bytesOf(const std::vector<Element>& elements) {
  return std::as_bytes(std::span(elements));
}

template <class Element>
void readInto(std::vector<Element>& elements, Session& session, const Buffer& buffer) {
  session.read(buffer, std::as_writable_bytes(std::span(elements)));
}

std::vector<uint32_t> wordsOf(std::span<const std::byte> row) {
  std::vector<uint32_t> words(row.size() / kWord);
  std::memcpy(words.data(), row.data(), row.size());
  return words;
}

Kernel createKernel(Session& session) {
  const bool onCuda = session.deviceName().ends_with("(CUDA)");
  return session.createKernel(
      std::string(onCuda ? embedded::kmeansPtx() : embedded::kmeansSource()), "assign_points");
}

}  // namespace

KMeans::Shape::Shape(const Points& data, uint32_t k)
    : points(static_cast<uint32_t>(data.count())),
      features(static_cast<uint32_t>(data.features)),
      clusters(k) {
  if (data.count() > INT32_MAX) throw UsageError("there are 2^31 points or more");
  if (k == 0 || k > std::min(points, kMostClusters)) {
    throw UsageError("for " + std::to_string(points) + " points, choose from 1 to " +
                     std::to_string(std::min(points, kMostClusters)) + " clusters");
  }
  // The pool holds the centres, the sums of each slice, and a tile.
  const size_t centres = size_t{partsOf(k, 8)} * 8 * features;
  const size_t stride = features | 1;
  if (centres + size_t{k} * features + stride > kPoolFloats) {
    throw UsageError(std::to_string(k) + " clusters of " + std::to_string(features) +
                     " features do not fit the kernel's local memory");
  }
  tilePoints = std::min<uint32_t>(kItems, (kPoolFloats - centres - cells()) / stride);
  slices = std::min<uint32_t>(std::max(kItems / features, 1U),
                              (kPoolFloats - centres - tilePoints * stride) / cells());
  groupPoints =
      std::max(kFewestTiles, partsOf(partsOf(points, kMostGroups), tilePoints)) * tilePoints;
  groups = partsOf(points, groupPoints);
}

KMeans::KMeans(Session& session, const Points& points, uint32_t clusters)
    : session_(&session),
      points_(&points),
      shape_(points, clusters),
      kernel_(createKernel(session)),
      sums_(size_t{shape_.groups} * (shape_.cells() + 1)),
      counts_(size_t{shape_.groups} * (clusters + 1)),
      feature_(session.createBuffer(points.values.size() * kWord)),
      clusters_(session.createBuffer(shape_.cells() * kWord)),
      membership_(session.createBuffer(shape_.points * kWord)),
      partialNewCenters_(session.createBuffer(sums_.size() * kWord)),
      partialNewCentersLen_(session.createBuffer(counts_.size() * kWord)) {
  session.write(feature_, bytesOf(points.values));
}

std::vector<Array> KMeans::arrays() const {
  return {{"feature", feature_},
          {"clusters", clusters_},
          {"membership", membership_},
          {"partial_new_centers", partialNewCenters_},
          {"partial_new_centers_len", partialNewCentersLen_}};
}

std::vector<float> KMeans::firstCentres() const {
  return {points_->values.begin(), points_->values.begin() + shape_.cells()};
}

Guards KMeans::guard(const GuardChoice& choice) {
  Guards guards(*session_, choice.placement);
  guards.addChecksum(
      feature_, bytesOf(points_->values),
      {.name = "feature", .rowBytes = shape_.features * kWord, .spread = choice.spread});
  guards.addInvariant(partialNewCentersLen_, Between<uint32_t>{0, shape_.groupPoints},
                      {"partial_new_centers_len", (shape_.clusters + 1) * kWord});
  seals_ = choice.set == GuardSet::Five && choice.placement != GuardPlacement::None;
  if (choice.set == GuardSet::Five) guardExactly(guards);
  return guards;
}

// A range misses flips in the low bits. Each of these predicates sees any change of one word that
// the result is made from.
void KMeans::guardExactly(Guards& guards) {
  const std::vector<float> centres = firstCentres();
  session_->write(clusters_, bytesOf(centres));
  guards.addChecksum(clusters_, bytesOf(centres), {"clusters", shape_.features * kWord});

  const auto countsAllPoints = [shape = shape_](size_t group, std::span<const std::byte> row) {
    const std::vector<uint32_t> counts = wordsOf(row);
    return std::accumulate(counts.begin(), counts.end() - 1, uint64_t{0}) ==
           std::min<size_t>(shape.groupPoints, shape.points - group * shape.groupPoints);
  };
  guards.addInvariant(partialNewCentersLen_, countsAllPoints,
                      {"partial_new_centers_len", (shape_.clusters + 1) * kWord});

  const auto matchesSeal = [](size_t /*group*/, std::span<const std::byte> row) {
    const std::vector<uint32_t> words = wordsOf(row);
    return std::accumulate(words.begin(), words.end() - 1, 0U) == words.back();
  };
  guards.addInvariant(partialNewCenters_, matchesSeal,
                      {"partial_new_centers", (shape_.cells() + 1) * kWord});

  // It is read only after the last iteration, when counts_ no longer changes.
  const auto matchesCounts = [this](size_t group, std::span<const std::byte> row) {
    std::vector<uint32_t> members(shape_.clusters);
    for (const uint32_t cluster : wordsOf(row)) {
      if (cluster >= members.size()) return false;
      ++members[cluster];
    }
    return std::ranges::equal(
        members, std::span(counts_).subspan(group * (members.size() + 1), members.size()));
  };
  guards.addInvariant(membership_, matchesCounts, {"membership", shape_.groupPoints * kWord});
}

uint64_t KMeans::reduce(std::vector<float>& centres) const {
  std::vector<double> sums(centres.size());
  std::vector<uint64_t> counts(shape_.clusters + 1);
  for (size_t group = 0; group < shape_.groups; ++group) {
    for (size_t cell = 0; cell < sums.size(); ++cell)
      sums[cell] += sums_[group * (sums.size() + 1) + cell];
    for (size_t at = 0; at < counts.size(); ++at) counts[at] += counts_[group * counts.size() + at];
  }
  for (size_t cell = 0; cell < sums.size(); ++cell) {
    if (const uint64_t members = counts[cell / shape_.features]; members != 0)
      centres[cell] = static_cast<float>(sums[cell] / static_cast<double>(members));
  }
  return counts.back();
}

Clustering KMeans::run(Guards& guards, const Stopping& stopping) {
  Clustering result{firstCentres(), std::vector<int32_t>(shape_.points)};
  uint64_t changes = 0;
  do {
    session_->write(clusters_, bytesOf(result.centres));
    session_->launch(
        kernel_, {{size_t{shape_.groups} * kItems}, {kItems}},
        {feature_, clusters_, membership_, partialNewCenters_, partialNewCentersLen_, shape_.points,
         shape_.features, shape_.clusters, shape_.groupPoints, shape_.tilePoints, shape_.slices,
         uint32_t{result.iterations == 0}, uint32_t{seals_}});
    guards.step();
    readInto(sums_, *session_, partialNewCenters_);
    readInto(counts_, *session_, partialNewCentersLen_);
    changes = reduce(result.centres);
  } while (++result.iterations < stopping.mostIterations && (changes != 0 || !stopping.whenStable));
  readInto(result.membership, *session_, membership_);
  guards.verify();
  return result;
}

GuardCosts KMeans::transfers(uint32_t iterations) const {
  return {.toDevice = iterations * clusters_.size(),
          .toHost = iterations * (partialNewCenters_.size() + partialNewCentersLen_.size()) +
                    membership_.size()};
}

}  // namespace kmeans
}  // namespace twofold
