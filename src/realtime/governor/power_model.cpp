#include <algorithm>
#include <cmath>

#include <twofold/governor.h>

#include "realtime/governor/least_squares.h"
#include "realtime/governor/limits.h"
#include "support/text.h"

namespace twofold::governor {
namespace {

constexpr size_t kFolds = 5;
constexpr size_t kFewestSamples = 2 * kFolds;
// Over a smaller range, a slope is mostly noise.
constexpr double kLeastUtilisationRange = 0.1;
constexpr double kLeastClockRange = 0.02;

double clockShare(const PowerModel& model, double megahertz) {
  const double range = model.highestMegahertz - model.lowestMegahertz;
  if (range <= kLeastClockRange * model.highestMegahertz) return 0;
  return std::clamp((megahertz - model.lowestMegahertz) / range, 0.0, 1.0);
}

PowerModel fit(std::span<const Draw> samples, bool splitsMemory) {
  const auto [lowest, highest] =
      std::ranges::minmax(samples, {}, [](const Draw& sample) { return sample.load->megahertz; });
  PowerModel model{.lowestMegahertz = lowest.load->megahertz,
                   .highestMegahertz = highest.load->megahertz};
  std::vector<double> coreTerms;
  std::vector<double> coreWatts;
  std::vector<double> memoryTerms;
  std::vector<double> memoryWatts;
  for (const Draw& sample : samples) {
    const double busy = sample.load->utilisation;
    const double clock = clockShare(model, sample.load->megahertz);
    coreTerms.insert(coreTerms.end(), {1 - busy, busy, (1 - busy) * clock, busy * clock});
    memoryTerms.insert(memoryTerms.end(), {1 - busy, busy});
    memoryWatts.push_back(splitsMemory ? *sample.memoryWatts : 0);
    coreWatts.push_back(sample.watts - memoryWatts.back());
  }
  const std::vector<double> core = leastSquares(coreTerms, coreWatts);
  const std::vector<double> memory = leastSquares(memoryTerms, memoryWatts);
  model.coreIdleWatts = core[0];
  model.coreBusyWatts = core[1];
  model.idleWattsByClock = core[2];
  model.busyWattsByClock = core[3];
  model.memoryIdleWatts = memory[0];
  model.memoryBusyWatts = memory[1];
  return model;
}

HeldOutError crossValidate(std::span<const Draw> samples, bool splitsMemory) {
  HeldOutError error;
  if (splitsMemory) error.core = error.memory = 0;
  const auto count = static_cast<double>(samples.size());
  const auto miss = [](double guess, double truth) { return std::abs(guess - truth) / truth; };
  for (size_t fold = 0; fold < kFolds; ++fold) {
    std::vector<Draw> kept;
    double sum = 0;
    for (size_t index = 0; index < samples.size(); ++index) {
      if (index % kFolds != fold) sum += kept.emplace_back(samples[index]).watts;
    }
    const PowerModel model = fit(kept, splitsMemory);
    for (size_t index = fold; index < samples.size(); index += kFolds) {
      const auto& [watts, load, memoryWatts] = samples[index];
      error.total += miss(model.watts(*load), watts) / count;
      error.worst = std::max(error.worst, miss(model.watts(*load), watts));
      error.ofMean += miss(sum / static_cast<double>(kept.size()), watts) / count;
      if (!splitsMemory) continue;
      *error.core += miss(model.coreWatts(*load), watts - *memoryWatts) / count;
      *error.memory += miss(model.memoryWatts(*load), *memoryWatts) / count;
    }
  }
  return error;
}

}  // namespace

std::optional<std::string> flawOfSample(const Draw& sample) {
  if (!sample.load) return "it has no utilisation and clock";
  if (!isShare(sample.load->utilisation)) return "the utilisation must be from 0 to 1, or in %";
  if (!isPositive(sample.load->megahertz)) return "the clock must be above 0";
  if (!isPositive(sample.watts)) return "the power must be above 0";
  if (sample.memoryWatts && !(*sample.memoryWatts > 0 && *sample.memoryWatts < sample.watts))
    return "the memory's power must be above 0 and below the total";
  return std::nullopt;
}

double PowerModel::coreWatts(Load load) const {
  const double clock = clockShare(*this, load.megahertz);
  return std::lerp(coreIdleWatts + clock * idleWattsByClock,
                   coreBusyWatts + clock * busyWattsByClock, load.utilisation);
}

double PowerModel::memoryWatts(Load load) const {
  return std::lerp(memoryIdleWatts, memoryBusyWatts, load.utilisation);
}

std::string describe(const PowerModel& model) {
  const HeldOutError& error = model.error;
  std::string text = formatted("{}: {:.1f} W idle, {:.1f} W busy, at {:.0f} MHz",
                               error.memory ? "core" : "core and memory", model.coreIdleWatts,
                               model.coreBusyWatts, model.lowestMegahertz);
  const Load fastest{0, model.highestMegahertz};
  text += clockShare(model, fastest.megahertz) == 0
              ? "; the clock did not vary, so its effect is unknown\n"
              : formatted("; {:.1f} W and {:.1f} W at {:.0f} MHz\n", model.coreWatts(fastest),
                          model.coreWatts({1, fastest.megahertz}), fastest.megahertz);
  if (error.memory) {
    text += formatted("memory: {:.1f} W idle, {:.1f} W busy\n", model.memoryIdleWatts,
                      model.memoryBusyWatts);
  }
  text +=
      formatted("held-out error: {:.1f}%, at worst {:.1f}%", 100 * error.total, 100 * error.worst);
  if (error.memory)
    text += formatted("; core {:.1f}%, memory {:.1f}%", 100 * *error.core, 100 * *error.memory);
  return text + formatted("; guessing the mean, {:.1f}%\n", 100 * error.ofMean);
}

PowerModel fitPowerModel(std::span<const Draw> samples) {
  if (samples.size() < kFewestSamples) {
    throw UsageError(
        formatted("a power model needs {} samples, not {}", kFewestSamples, samples.size()));
  }
  for (size_t index = 0; index < samples.size(); ++index) {
    if (const auto flaw = flawOfSample(samples[index]))
      throw UsageError(formatted("sample {}: {}", index + 1, *flaw));
  }
  const auto [idlest, busiest] =
      std::ranges::minmax(samples, {}, [](const Draw& sample) { return sample.load->utilisation; });
  if (busiest.load->utilisation - idlest.load->utilisation < kLeastUtilisationRange)
    throw UsageError("the samples' utilisation hardly varies; take some at another load");
  const bool splitsMemory = std::ranges::all_of(
      samples, [](const Draw& sample) { return sample.memoryWatts.has_value(); });
  PowerModel model = fit(samples, splitsMemory);
  model.error = crossValidate(samples, splitsMemory);
  return model;
}

}  // namespace twofold::governor
