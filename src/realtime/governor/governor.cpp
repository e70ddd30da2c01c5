#include <algorithm>
#include <array>
#include <deque>
#include <utility>

#include <twofold/governor.h>

#include "device/clock.h"
#include "realtime/governor/limits.h"
#include "support/text.h"

namespace twofold::governor {
namespace {

// A gauge wavers, so a threshold counts as regained only this far above it.
constexpr double kThresholdBand = 0.02;
// Keeps the logarithm finite once the energy is spent.
constexpr double kShortestSeconds = 1e-3;
// A battery shows no power for a while after the plug is pulled. Some never show any.
constexpr double kLongestSilenceSeconds = 60;
// A model of another workload may promise to save more than is drawn.
constexpr double kLeastPowerShare = 0.05;

void require(bool holds, const char* rule) {
  if (!holds) throw UsageError(std::string("the governor's ") + rule);
}

void check(const Settings& settings) {
  require(std::ranges::all_of(settings.thresholds, isShare), "thresholds must be from 0 to 1");
  require(isPositive(settings.powerJump), "power jump must be above 0");
  require(settings.settleSeconds >= 0 && settings.pollSeconds >= 0, "times must be 0 or more");
  require(settings.hysteresis >= 0, "hysteresis must be 0 or more");
  require(isPositive(settings.cannotChargeLoss), "loss for 'cannot charge' must be above 0");
  require(isShare(settings.pixelShare), "pixel share must be from 0 to 1");
}

void check(const Reading& reading) {
  const auto& load = reading.draw.load;
  require(std::isfinite(reading.seconds) && std::isfinite(reading.joulesLeft) &&
              isPositive(reading.joulesFull) && std::isfinite(reading.draw.watts) &&
              (!load || (isShare(load->utilisation) && std::isfinite(load->megahertz))),
          "source gave an impossible reading");
}

}  // namespace

class Governor::State {
 public:
  State(Preferences preferences, Source source, Knob knob, Settings settings)
      : preferences_(std::move(preferences)),
        source_(std::move(source)),
        knob_(std::move(knob)),
        settings_(std::move(settings)) {
    require(source_ && knob_, "source and knob must not be empty");
    check(settings_);
    knob_(resolution());
  }

  std::optional<Decision> update() {
    if (lastPoll_ && secondsSince(*lastPoll_) < settings_.pollSeconds) return std::nullopt;
    lastPoll_ = HostClock::now();
    take(source_());
    Reading reading = *latest_;
    if (!reading.onMains) {
      if (!hasSettled()) return std::nullopt;
      reading.draw = medianDraw();
      if (!usualWatts_) usualWatts_ = reading.draw.watts;
      if (std::abs(reading.draw.watts - *usualWatts_) > settings_.powerJump * *usualWatts_)
        callFor(Cause::PowerJump);
    }
    if (!pending_) return std::nullopt;
    return decide(reading);
  }

  void setCanCharge(bool canCharge) {
    if (std::exchange(settings_.canCharge, canCharge) != canCharge) callFor(Cause::Charging);
  }

  Resolution resolution() const { return preferences_.resolutions()[level_]; }
  const std::optional<Reading>& reading() const { return latest_; }

 private:
  void callFor(Cause cause) { pending_ = pending_.value_or(cause); }

  void take(const Reading& reading) {
    check(reading);
    if (latest_ && latest_->onMains != reading.onMains) callFor(Cause::Charging);
    latest_ = reading;

    const double share = reading.joulesLeft / reading.joulesFull;
    const auto thresholdsAbove = [&](double level) {
      return std::ranges::count_if(settings_.thresholds, [&](double at) { return at >= level; });
    };
    const auto passed =
        std::clamp(passed_, thresholdsAbove(share), thresholdsAbove(share - kThresholdBand));
    if (std::exchange(passed_, passed) != passed && !reading.onMains) callFor(Cause::Threshold);

    const bool isSilent = !reading.onMains && reading.draw.watts <= 0;
    silentSince_ = isSilent ? silentSince_.value_or(reading.seconds) : std::optional<double>();
    if (reading.onMains || isSilent) {
      window_.clear();
      require(!isSilent || reading.seconds - *silentSince_ < kLongestSilenceSeconds,
              "source has shown no power for a minute");
      return;
    }
    window_.push_back(reading);
    while (window_.size() > 1 && reading.seconds - window_[1].seconds >= settings_.settleSeconds)
      window_.pop_front();
  }

  bool hasSettled() const {
    return !window_.empty() &&
           window_.back().seconds - window_.front().seconds >= settings_.settleSeconds;
  }

  Draw medianDraw() const {
    std::vector<Reading> readings(window_.begin(), window_.end());
    const auto middle = readings.begin() + std::ssize(readings) / 2;
    std::ranges::nth_element(readings, middle, {}, [](const Reading& at) { return at.draw.watts; });
    return middle->draw;
  }

  // At an unchanged frame rate. What the model does not cover, such as a display, stays as it is.
  double wattsAt(Resolution other, const Draw& now) const {
    double watts = now.watts;
    if (settings_.model && now.load) {
      Load load = *now.load;
      load.utilisation = std::min(1.0, load.utilisation * other.pixels() / resolution().pixels());
      watts += settings_.model->watts(load) - settings_.model->watts(*now.load);
      return std::max(watts, kLeastPowerShare * now.watts);
    }
    const auto shareOfTop = [&](Resolution at) {
      return std::lerp(1, at.pixels() / preferences_.resolutions()[0].pixels(),
                       settings_.pixelShare);
    };
    return watts * shareOfTop(other) / shareOfTop(resolution());
  }

  std::vector<Candidate> weigh(const Reading& reading) const {
    std::vector<Candidate> candidates;
    std::vector<double> secondsLeft;
    for (const Resolution& other : preferences_.resolutions()) {
      const double watts = wattsAt(other, reading.draw);
      secondsLeft.push_back(std::max(reading.joulesLeft / watts, kShortestSeconds));
      candidates.push_back({other, watts, secondsLeft.back()});
    }
    const std::vector<double> probabilities = preferences_.probabilities(secondsLeft);
    const double tooSharp = settings_.canCharge ? 1 : settings_.cannotChargeLoss;
    for (size_t picked = 0; picked < candidates.size(); ++picked) {
      candidates[picked].probability = probabilities[picked];
      for (size_t wanted = 0; wanted < candidates.size(); ++wanted) {
        const double steps = static_cast<double>(picked) - static_cast<double>(wanted);
        candidates[picked].expectedLoss +=
            probabilities[wanted] * (steps < 0 ? -steps * tooSharp : steps);
      }
    }
    return candidates;
  }

  Decision decide(const Reading& reading) {
    Decision decision{*pending_, reading};
    size_t next = 0;
    if (!reading.onMains) {
      const auto& candidates = decision.candidates = weigh(reading);
      next =
          std::ranges::min_element(candidates, {}, &Candidate::expectedLoss) - candidates.begin();
      if (candidates[level_].expectedLoss - candidates[next].expectedLoss <= settings_.hysteresis)
        next = level_;
    }
    decision.resolution = preferences_.resolutions()[next];
    if (next != level_) {
      knob_(decision.resolution);
      level_ = next;
      window_.clear();
    }
    // The change in power that a new resolution brings is no jump.
    usualWatts_ = window_.empty() ? std::nullopt : std::optional(reading.draw.watts);
    pending_.reset();
    return decision;
  }

  Preferences preferences_;
  Source source_;
  Knob knob_;
  Settings settings_;
  size_t level_ = 0;
  std::optional<HostClock::time_point> lastPoll_;
  std::optional<Reading> latest_;
  std::deque<Reading> window_;
  std::optional<double> usualWatts_;
  std::optional<double> silentSince_;
  ptrdiff_t passed_ = 0;
  /// Waits until the power has settled.
  std::optional<Cause> pending_ = Cause::Start;
};

std::string describe(const Decision& decision) {
  constexpr std::array kCauses{"start", "threshold", "jump in power", "charging"};
  const Reading& reading = decision.reading;
  const std::string text =
      formatted("{:.1f} s, {}: {} with {:.0f}% left", reading.seconds,
                kCauses.at(static_cast<size_t>(decision.cause)), decision.resolution.name(),
                100 * reading.joulesLeft / reading.joulesFull);
  for (const Candidate& candidate : decision.candidates) {
    if (candidate.resolution != decision.resolution) continue;
    return text + formatted(" at {:.1f} W; it expects {:.1f} W, for {:.0f} s", reading.draw.watts,
                            candidate.watts, candidate.secondsLeft);
  }
  return text + ", on mains";
}

Governor::Governor(Preferences preferences, Source source, Knob knob, Settings settings)
    : state_(std::make_unique<State>(std::move(preferences), std::move(source), std::move(knob),
                                     std::move(settings))) {}
Governor::Governor(Governor&&) noexcept = default;
Governor& Governor::operator=(Governor&&) noexcept = default;
Governor::~Governor() = default;

std::optional<Decision> Governor::update() { return state_->update(); }
void Governor::setCanCharge(bool canCharge) { state_->setCanCharge(canCharge); }
Resolution Governor::resolution() const { return state_->resolution(); }
const std::optional<Reading>& Governor::reading() const { return state_->reading(); }

}  // namespace twofold::governor
