#include "kmeans/reference.h"

#include <algorithm>
#include <cmath>

namespace twofold::kmeans {
namespace {

// Rounds as the kernel does, because measured data is full of ties, and they must fall alike.
float squaredDistance(std::span<const float> one, std::span<const float> other) {
  float sum = 0;
  for (size_t feature = 0; feature < one.size(); ++feature) {
    const float difference = one[feature] - other[feature];
    sum = std::fma(difference, difference, sum);
  }
  return sum;
}

std::vector<int32_t> nearestCentres(const Points& points, const Points& centres) {
  std::vector<int32_t> nearest(points.count());
  std::vector<float> distances(centres.count());
  for (size_t point = 0; point < points.count(); ++point) {
    for (size_t centre = 0; centre < distances.size(); ++centre)
      distances[centre] = squaredDistance(points[point], centres[centre]);
    nearest[point] = static_cast<int32_t>(std::ranges::min_element(distances) - distances.begin());
  }
  return nearest;
}

void moveToMeans(Points& centres, const Points& points, const std::vector<int32_t>& membership) {
  std::vector<double> sums(centres.values.size());
  std::vector<double> members(centres.count());
  for (size_t point = 0; point < points.count(); ++point) {
    ++members[membership[point]];
    for (size_t feature = 0; feature < points.features; ++feature)
      sums[membership[point] * points.features + feature] += points[point][feature];
  }
  for (size_t at = 0; at < sums.size(); ++at) {
    if (const double count = members[at / points.features]; count > 0)
      centres.values[at] = static_cast<float>(sums[at] / count);
  }
}

std::vector<double> allowedErrors(const Points& points) {
  std::vector<double> allowed(points.features);
  for (size_t feature = 0; feature < points.features; ++feature) {
    double low = points[0][feature];
    double high = low;
    for (size_t point = 1; point < points.count(); ++point) {
      low = std::min<double>(low, points[point][feature]);
      high = std::max<double>(high, points[point][feature]);
    }
    // A feature that never varies is still rounded.
    allowed[feature] = 1e-3 * (high - low) + 1e-5 * std::max(-low, high);
  }
  return allowed;
}

}  // namespace

Clustering clusterOnHost(const Points& points, uint32_t clusters, const Stopping& stopping) {
  const auto first = std::span(points.values).first(clusters * points.features);
  Points centres{points.features, {first.begin(), first.end()}};
  Clustering result;
  for (bool stable = false; !stable && result.iterations < stopping.mostIterations;
       ++result.iterations) {
    std::vector<int32_t> membership = nearestCentres(points, centres);
    stable = stopping.whenStable && membership == result.membership;
    result.membership = std::move(membership);
    moveToMeans(centres, points, result.membership);
  }
  result.centres = std::move(centres.values);
  return result;
}

std::string differenceBetween(const Points& points, const Clustering& found,
                              const Clustering& reference) {
  size_t strays = 0;
  for (size_t point = 0; point < points.count(); ++point)
    strays += found.membership.at(point) != reference.membership.at(point) ? 1 : 0;
  if (strays > points.count() / 1000)
    return std::to_string(strays) + " points are in other clusters";
  const std::vector<double> allowed = allowedErrors(points);
  for (size_t at = 0; at < reference.centres.size(); ++at) {
    if (!(std::abs(found.centres.at(at) - reference.centres[at]) <= allowed[at % points.features]))
      return "centre " + std::to_string(at / points.features) + " lies elsewhere";
  }
  return "";
}

}  // namespace twofold::kmeans
