#include <algorithm>
#include <numeric>
#include <random>

#include <twofold/governor.h>

#include "realtime/governor/least_squares.h"
#include "realtime/governor/limits.h"
#include "support/text.h"

namespace twofold::governor {
namespace {

using Vector = std::vector<double>;

// A weak prior, which keeps the weights finite when a resolution is never chosen, or when the
// choices never contradict each other.
constexpr double kRidge = 0.01;
constexpr int kMostSteps = 100;
constexpr double kSmallestStep = 1e-6;
constexpr double kSmallestGain = 1e-9;

Vector softmax(const Vector& weights, const Vector& features) {
  Vector odds(features.size());
  for (size_t at = 0; at < odds.size(); ++at)
    odds[at] = weights[2 * at] + weights[2 * at + 1] * features[at];
  const double highest = std::ranges::max(odds);
  double sum = 0;
  for (double& odd : odds) sum += odd = std::exp(odd - highest);
  for (double& odd : odds) odd /= sum;
  return odds;
}

Vector featuresOf(std::span<const double> secondsLeft, double meanLog) {
  Vector features;
  for (const double seconds : secondsLeft) features.push_back(std::log(seconds) - meanLog);
  return features;
}

struct Observation {
  Vector features;
  size_t chosen;
};

// The negative logarithm of the posterior, which is convex.
double costOf(const Vector& weights, const std::vector<Observation>& observations) {
  double cost =
      kRidge / 2 * std::inner_product(weights.begin(), weights.end(), weights.begin(), 0.0);
  for (const auto& [features, chosen] : observations)
    cost -= std::log(softmax(weights, features)[chosen]);
  return cost;
}

Vector newtonStep(const Vector& weights, const std::vector<Observation>& observations) {
  const size_t size = weights.size();
  Vector gradient(size);
  Vector hessian(size * size);
  for (size_t row = 0; row < size; ++row) {
    gradient[row] = kRidge * weights[row];
    hessian[row * size + row] = kRidge;
  }
  Vector terms(size, 1);
  Vector expected(size);
  for (const auto& [features, chosen] : observations) {
    const Vector probabilities = softmax(weights, features);
    for (size_t at = 0; at < features.size(); ++at) terms[2 * at + 1] = features[at];
    for (size_t row = 0; row < size; ++row) expected[row] = probabilities[row / 2] * terms[row];
    for (size_t row = 0; row < size; ++row) {
      gradient[row] += expected[row] - (row / 2 == chosen ? terms[row] : 0);
      for (size_t column = 0; column < size; ++column)
        hessian[row * size + column] -= expected[row] * expected[column];
      for (const size_t column : {row, row ^ 1})
        hessian[row * size + column] += expected[row] * terms[column];
    }
  }
  return leastSquares(hessian, gradient);
}

Vector fitWeights(const std::vector<Observation>& observations) {
  Vector weights(2 * observations.front().features.size());
  double cost = costOf(weights, observations);
  for (int round = 0; round < kMostSteps; ++round) {
    const Vector step = newtonStep(weights, observations);
    const double before = cost;
    double length = 1;
    while (cost == before && length > kSmallestStep) {
      Vector tried = weights;
      for (size_t at = 0; at < tried.size(); ++at) tried[at] -= length * step[at];
      if (const double triedCost = costOf(tried, observations); triedCost < cost) {
        weights = tried;
        cost = triedCost;
      }
      length /= 2;
    }
    if (before - cost < kSmallestGain * before) break;
  }
  return weights;
}

bool areTimes(std::span<const double> secondsLeft, size_t count) {
  return secondsLeft.size() == count && std::ranges::all_of(secondsLeft, isPositive);
}

}  // namespace

std::optional<std::string> flawOfResolutions(const std::vector<Resolution>& resolutions) {
  if (resolutions.size() < 2 || resolutions.size() > kMostResolutions) {
    return formatted("there must be from 2 to {} resolutions, not {}", kMostResolutions,
                     resolutions.size());
  }
  for (size_t at = 1; at < resolutions.size(); ++at) {
    if (resolutions[at].pixels() >= resolutions[at - 1].pixels()) {
      return formatted("{} must have fewer pixels than {}", resolutions[at].name(),
                       resolutions[at - 1].name());
    }
  }
  if (resolutions.back().pixels() == 0) return resolutions.back().name() + " has no pixels";
  return std::nullopt;
}

Preferences::Preferences(const Choices& choices) : resolutions_(choices.resolutions) {
  if (const auto flaw = flawOfResolutions(resolutions_)) throw UsageError(*flaw);
  if (choices.rows.empty()) throw UsageError("there are no choices to learn from");
  const size_t count = resolutions_.size();
  for (size_t row = 0; row < choices.rows.size(); ++row) {
    const auto& [secondsLeft, chosen] = choices.rows[row];
    if (!areTimes(secondsLeft, count) || chosen >= count) {
      throw UsageError(
          formatted("choice {0} needs {1} times above 0, and an index below {1}", row + 1, count));
    }
    for (const double seconds : secondsLeft)
      meanLogSeconds_ += std::log(seconds) / static_cast<double>(count * choices.rows.size());
  }
  std::vector<Observation> observations;
  observations.reserve(choices.rows.size());
  for (const auto& [secondsLeft, chosen] : choices.rows)
    observations.push_back({featuresOf(secondsLeft, meanLogSeconds_), chosen});
  weights_ = fitWeights(observations);
}

std::vector<double> Preferences::probabilities(std::span<const double> secondsLeft) const {
  if (!areTimes(secondsLeft, resolutions_.size()))
    throw UsageError(formatted("the preferences need {} times above 0", resolutions_.size()));
  return softmax(weights_, featuresOf(secondsLeft, meanLogSeconds_));
}

Choices syntheticChoices(const std::vector<Resolution>& resolutions, double comfortableSeconds,
                         size_t rows) {
  if (const auto flaw = flawOfResolutions(resolutions)) throw UsageError(*flaw);
  if (!isPositive(comfortableSeconds)) throw UsageError("the comfortable time must be above 0");
  // NOLINTNEXTLINE(bugprone-random-generator-seed): the same choices every time
  std::mt19937 random(1);
  const auto uniform = [&] { return (static_cast<double>(random()) + 0.5) / 0x1p32; };
  Choices choices{resolutions};
  for (size_t row = 0; row < rows; ++row) {
    const double atTop = comfortableSeconds * std::exp2(6 * uniform() - 4);
    const double pixelShare = 0.2 + 0.6 * uniform();
    Choice& choice = choices.rows.emplace_back();
    Vector utilities;
    for (const Resolution& resolution : resolutions) {
      const double pixels = resolution.pixels() / resolutions.front().pixels();
      const double seconds =
          choice.secondsLeft.emplace_back(atTop / std::lerp(1, pixels, pixelShare));
      // Time is worth the more, the less there is. The noise is Gumbel's.
      utilities.push_back(-4 * std::pow(std::log(pixels), 2) + 4 * std::log(pixels) -
                          16 * comfortableSeconds / seconds - std::log(-std::log(uniform())));
    }
    choice.chosen = std::ranges::max_element(utilities) - utilities.begin();
  }
  return choices;
}

}  // namespace twofold::governor
