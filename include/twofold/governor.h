// The resolution governor: it picks the render resolution with the least expected loss, from the
// user's preferences and the energy left.
//
//   Governor governor(Preferences(readChoices("choices.csv")), battery(),
//                     [&](Resolution next) { renderer.resize(next.width, next.height); });
//   while (running) { governor.update(); renderer.draw(); }
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <twofold/error.h>

namespace twofold::governor {

struct Resolution {
  uint32_t width = 0;
  uint32_t height = 0;

  double pixels() const { return static_cast<double>(width) * height; }
  std::string name() const { return std::to_string(width) + "x" + std::to_string(height); }
  bool operator==(const Resolution&) const = default;
};

// Power

struct Load {
  /// The share of time in which the GPU works, from 0 to 1.
  double utilisation = 0;
  double megahertz = 0;
};

struct Draw {
  double watts = 0;
  std::optional<Load> load;
  /// The part of `watts` that the GPU's memory takes.
  std::optional<double> memoryWatts;
};

/// Both functions throw if they cannot read.
struct Meter {
  std::function<Draw()> draw;
  /// Since some earlier time. It may be empty.
  std::function<double()> joules;
};

/// A GPU's board, through NVML. Without a UUID, the only GPU. Throws UsageError if there is none.
TWOFOLD_API Meter gpuMeter(const std::string& uuid = "");

struct Measurement {
  /// The watts are the mean, from the energy counter. The rest is as read at the end.
  Draw draw;
  double secondsPerFrame = 0;

  double joulesPerFrame() const { return draw.watts * secondsPerFrame; }
};

/// Repeats `frame` for about that long. NVML's utilisation needs over a second to follow.
TWOFOLD_API Measurement measure(const Meter& meter, const std::function<void()>& frame,
                                double seconds);

/// Mean absolute errors, as shares of the measured power, on samples left out of the fit.
struct HeldOutError {
  double total = 0;
  double worst = 0;
  /// Of always guessing the mean: what the model has to beat.
  double ofMean = 0;
  /// Only if the samples tell the memory's power apart.
  std::optional<double> core;
  std::optional<double> memory;
};

/// The core's power is linear in utilisation, with an offset and a slope that are linear in the
/// clock. The memory's is linear in utilisation.
struct PowerModel {
  double coreIdleWatts = 0;
  double coreBusyWatts = 0;
  /// From the lowest clock to the highest. Other clocks count as the nearer of the two.
  double idleWattsByClock = 0;
  double busyWattsByClock = 0;
  double lowestMegahertz = 0;
  double highestMegahertz = 0;
  double memoryIdleWatts = 0;
  double memoryBusyWatts = 0;
  HeldOutError error;

  TWOFOLD_API double coreWatts(Load load) const;
  TWOFOLD_API double memoryWatts(Load load) const;
  double watts(Load load) const { return coreWatts(load) + memoryWatts(load); }
};

/// Needs ten samples or more, each with its load. The error is from five-fold cross-validation.
TWOFOLD_API PowerModel fitPowerModel(std::span<const Draw> samples);
/// The model and its error, in a few lines.
TWOFOLD_API std::string describe(const PowerModel& model);
/// CSV with the columns utilisation, megahertz, watts and optionally memory_watts; or nvidia-smi's.
TWOFOLD_API std::vector<Draw> readSamples(const std::string& path);

// The energy left

struct Reading {
  /// On any steady clock.
  double seconds = 0;
  double joulesLeft = 0;
  double joulesFull = 0;
  Draw draw;
  bool onMains = false;
};

/// Throws if it cannot read.
using Source = std::function<Reading()>;

/// The system's batteries, from Linux's power-supply files; TWOFOLD_POWER_SUPPLY replaces
/// /sys/class/power_supply. `gpu` adds the load. Throws UsageError if there is no battery.
TWOFOLD_API Source battery(const Meter& gpu = {});
/// So many joules from now on, less what the meter sees.
TWOFOLD_API Source budget(double joules, const Meter& meter);

// Preferences

struct Choice {
  /// The time that each resolution would have left.
  std::vector<double> secondsLeft;
  /// An index.
  size_t chosen = 0;
};

struct Choices {
  /// From 2 to 16, the sharpest first.
  std::vector<Resolution> resolutions;
  std::vector<Choice> rows;
};

/// CSV with a column "choice", and one of minutes for each resolution, headed as "1280x720".
TWOFOLD_API Choices readChoices(const std::string& path);
/// Made up, for examples and tests: a user who leaves the top resolution once that would last less
/// than about `comfortableSeconds`, and goes lower as the time shrinks.
TWOFOLD_API Choices syntheticChoices(const std::vector<Resolution>& resolutions,
                                     double comfortableSeconds, size_t rows = 600);

/// A multinomial logistic regression: a resolution's log-odds are linear in the logarithm of the
/// time that it would leave.
class TWOFOLD_API Preferences {
 public:
  explicit Preferences(const Choices& choices);

  const std::vector<Resolution>& resolutions() const { return resolutions_; }
  std::vector<double> probabilities(std::span<const double> secondsLeft) const;

 private:
  std::vector<Resolution> resolutions_;
  double meanLogSeconds_ = 0;
  /// An offset and a slope for each resolution.
  std::vector<double> weights_;
};

// The governor

struct Settings {
  /// Shares of the full energy. Passing one calls for a decision.
  std::vector<double> thresholds{0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0.05};
  /// So does a change in power by this share.
  double powerJump = 0.15;
  /// The power is the median over this time, all of it at the present resolution.
  double settleSeconds = 2;
  /// update() reads the source at most this often.
  double pollSeconds = 0.2;
  /// A step away from the user's choice is a loss of 1. A change must save this much.
  double hysteresis = 0.1;
  /// The loss of a step too sharp, while the user cannot charge.
  double cannotChargeLoss = 4;
  bool canCharge = true;
  /// Predicts the power at other resolutions, if the source gives the load.
  std::optional<PowerModel> model;
  /// Otherwise, this share of the top resolution's power is taken to go with the pixels.
  double pixelShare = 0.5;
};

enum class Cause : uint8_t { Start, Threshold, PowerJump, Charging };

struct Candidate {
  Resolution resolution;
  double watts = 0;
  double secondsLeft = 0;
  double probability = 0;
  double expectedLoss = 0;
};

struct Decision {
  Cause cause = Cause::Start;
  /// With the settled power.
  Reading reading;
  Resolution resolution;
  /// Empty on mains, where the top resolution is taken.
  std::vector<Candidate> candidates;
};

/// In one line.
TWOFOLD_API std::string describe(const Decision& decision);

/// For one thread at a time.
class TWOFOLD_API Governor {
 public:
  using Knob = std::function<void(Resolution)>;

  /// Calls `knob` with the top resolution. From then on only update() calls it, for each change.
  Governor(Preferences preferences, Source source, Knob knob, Settings settings = {});
  Governor(Governor&&) noexcept;
  Governor& operator=(Governor&&) noexcept;
  ~Governor();

  /// Call it between frames. If the source or the knob throws, the resolution stays. It also throws
  /// UsageError once the source has shown no power for a minute, off mains.
  std::optional<Decision> update();
  void setCanCharge(bool canCharge);

  Resolution resolution() const;
  /// The latest; nothing before the first update().
  const std::optional<Reading>& reading() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace twofold::governor
