// The models, and the governor on a simulated device.
#include <cmath>
#include <random>

#include <gmock/gmock.h>
#include <twofold/governor.h>

namespace twofold::governor {
namespace {

using namespace testing;

const std::vector<Resolution> kResolutions{{1920, 1080}, {1600, 900}, {1280, 720}, {960, 540}};
constexpr double kHour = 3600;

std::vector<Draw> samplesOf(const std::function<Draw(Load)>& truth, double clockRange) {
  std::vector<Draw> samples;
  samples.reserve(40);
  for (int index = 0; index < 40; ++index)
    samples.push_back(truth({index % 11 / 10.0, 1000 + clockRange * (index % 3) / 2}));
  return samples;
}

Draw exactDraw(Load load) {
  const double memory = 10 + 30 * load.utilisation;
  return {20 + load.megahertz * (0.01 + 0.1 * load.utilisation) + memory, load, memory};
}

TEST(PowerModel, FindsTheLawBehindExactSamples) {
  const PowerModel model = fitPowerModel(samplesOf(exactDraw, 800));
  const Load unseen{0.37, 1234};
  EXPECT_NEAR(model.watts(unseen), exactDraw(unseen).watts, 1e-9);
  EXPECT_NEAR(model.memoryWatts(unseen), *exactDraw(unseen).memoryWatts, 1e-9);
  EXPECT_LT(model.error.worst, 1e-9);
  EXPECT_GT(model.error.ofMean, 0.2);
  EXPECT_EQ(model.watts({0.5, 9000}), model.watts({0.5, 1800}));
  EXPECT_THAT(describe(model), Not(HasSubstr("did not vary")));
}

TEST(PowerModel, SaysSoIfTheClockNeverVaried) {
  const PowerModel model = fitPowerModel(samplesOf(exactDraw, 0));
  EXPECT_NEAR(model.watts({0.5, 2000}), exactDraw({0.5, 1000}).watts, 1e-9);
  EXPECT_THAT(describe(model), HasSubstr("the clock did not vary"));
}

TEST(PowerModel, JudgesEachSampleByAFitWithoutIt) {
  std::vector<Draw> samples = samplesOf(exactDraw, 0);
  samples[10] = {2 * samples[10].watts, samples[10].load};
  const HeldOutError error = fitPowerModel(samples).error;
  EXPECT_NEAR(error.worst, 0.5, 1e-9);
  EXPECT_EQ(error.memory, std::nullopt);
}

TEST(PowerModel, RefusesSamplesThatCannotGiveOne) {
  std::vector<Draw> samples(12, exactDraw({0.5, 1000}));
  const auto fit = [&] { fitPowerModel(samples); };
  EXPECT_THAT(fit, ThrowsMessage<UsageError>(HasSubstr("hardly varies")));
  samples[2].watts = NAN;
  EXPECT_THAT(fit, ThrowsMessage<UsageError>(HasSubstr("sample 3: the power")));
  samples.resize(2);
  EXPECT_THAT(fit, ThrowsMessage<UsageError>(HasSubstr("needs 10 samples")));
}

TEST(Preferences, FindTheProbabilitiesBehindTheChoices) {
  const auto truth = [](const std::vector<double>& seconds) {
    std::vector<double> odds{std::pow(seconds[0] / kHour, 3), 0.8 * std::pow(seconds[1] / kHour, 2),
                             0.3 * seconds[2] / kHour};
    const double sum = odds[0] + odds[1] + odds[2];
    for (double& odd : odds) odd /= sum;
    return odds;
  };
  std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed)
  std::uniform_real_distribution<double> between(-1, 1);
  Choices choices{{kResolutions.begin(), kResolutions.end() - 1}};
  for (int row = 0; row < 20'000; ++row) {
    const double top = kHour * std::exp(2 * between(random));
    const double gain = 1.3 + 0.3 * between(random);
    const std::vector seconds{top, top * gain, top * gain * gain};
    const std::vector<double> odds = truth(seconds);
    choices.rows.push_back(
        {seconds, std::discrete_distribution<size_t>(odds.begin(), odds.end())(random)});
  }
  const Preferences preferences(choices);
  for (const double top : {0.2 * kHour, kHour, 5 * kHour}) {
    const std::vector seconds{top, 1.2 * top, 1.5 * top};
    EXPECT_THAT(preferences.probabilities(seconds), Pointwise(DoubleNear(0.02), truth(seconds)));
  }
}

TEST(Preferences, StayFiniteIfChoicesNeverConflict) {
  const Preferences preferences(
      {kResolutions, {{{100, 110, 120, 130}, 2}, {{9000, 9900, 10'800, 11'700}, 0}}});
  EXPECT_GT(preferences.probabilities({{1e-3, 1e-3, 1e-3, 1e-3}})[2], 0.99);
  EXPECT_GT(preferences.probabilities({{1e300, 1e300, 1e300, 1e300}})[0], 0.99);
}

TEST(Preferences, RefuseMalformedChoices) {
  for (const Choices& choices : std::vector<Choices>{{kResolutions},
                                                     {{{8, 8}, {16, 16}}, {{{1, 1}, 0}}},
                                                     {kResolutions, {{{1, 2, 3}, 0}}},
                                                     {kResolutions, {{{1, 2, 3, 0}, 0}}},
                                                     {kResolutions, {{{1, 2, 3, 4}, 4}}}})
    EXPECT_THROW(Preferences{choices}, UsageError);
}

// It draws 4 W, and 6 W more at the top resolution. Each update is a second.
class Device {
 public:
  explicit Device(Settings settings = {},
                  const Choices& choices = syntheticChoices(kResolutions, kHour))
      : governor(
            Preferences(choices), [this] { return tick(); },
            [this](Resolution next) { knob.push_back(next); }, unthrottled(std::move(settings))) {}

  std::vector<Decision> run(int seconds) {
    std::vector<Decision> decisions;
    for (int second = 0; second < seconds && now.joulesLeft > 0; ++second) {
      if (const auto decision = governor.update()) decisions.push_back(*decision);
    }
    return decisions;
  }

  Reading now{.joulesLeft = 40 * kHour, .joulesFull = 40 * kHour};
  double otherWatts = 4;
  std::vector<Resolution> knob;
  Governor governor;

 private:
  static Settings unthrottled(Settings settings) {
    settings.pollSeconds = 0;
    settings.settleSeconds = 4;
    return settings;
  }

  Reading tick() {
    const double busy = knob.back().pixels() / kResolutions[0].pixels();
    now.draw = {otherWatts + 6 * busy, Load{busy, 1000}};
    now.joulesLeft -= now.draw.watts;
    ++now.seconds;
    return now;
  }
};

auto hasCause(Cause cause) { return Field(&Decision::cause, cause); }

double lifeOf(const Settings& settings) {
  Device device(settings);
  device.run(100'000);
  return device.now.seconds;
}

TEST(Governor, StepsDownAtThresholdsAndOutlastsTheTopResolution) {
  Device device;
  const std::vector<Decision> decisions = device.run(100'000);
  ASSERT_EQ(decisions.size(), 1 + Settings().thresholds.size());
  EXPECT_THAT(decisions[0], hasCause(Cause::Start));
  EXPECT_THAT(std::span(decisions).subspan(1), Each(hasCause(Cause::Threshold)));
  EXPECT_EQ(decisions[0].resolution, kResolutions[0]);
  // At the last threshold, 12 minutes are left at the top: too many for the lowest resolution.
  EXPECT_THAT(device.knob, ElementsAreArray(kResolutions.data(), 3));
  EXPECT_EQ(lifeOf({.hysteresis = INFINITY}), 4 * kHour);
  EXPECT_GT(device.now.seconds, 4 * kHour);
  EXPECT_GT(lifeOf({.canCharge = false}), device.now.seconds);
  EXPECT_EQ(lifeOf({.cannotChargeLoss = 1, .canCharge = false}), device.now.seconds);
}

// Whatever the times, it wants the three lower resolutions in 30%, 10% and 20% of cases.
Choices steadyChoices() {
  Choices choices{kResolutions};
  for (int copy = 0; copy < 100; ++copy) {
    for (const size_t chosen : {0, 0, 0, 0, 1, 1, 1, 2, 3, 3})
      choices.rows.push_back({{kHour, kHour, kHour, kHour}, chosen});
  }
  return choices;
}

std::vector<double> listOf(const Decision& decision, double Candidate::* member) {
  std::vector<double> values;
  values.reserve(decision.candidates.size());
  for (const Candidate& candidate : decision.candidates) values.push_back(candidate.*member);
  return values;
}

TEST(Governor, TakesTheLeastExpectedLoss) {
  Device device({.cannotChargeLoss = 9}, steadyChoices());
  Decision decision = device.run(10).at(0);
  EXPECT_THAT(listOf(decision, &Candidate::expectedLoss),
              Pointwise(DoubleNear(0.001), {1.1, 0.9, 1.3, 1.9}));
  EXPECT_EQ(decision.resolution, kResolutions[1]);

  device.governor.setCanCharge(false);
  decision = device.run(10).at(0);
  EXPECT_THAT(decision, hasCause(Cause::Charging));
  EXPECT_THAT(listOf(decision, &Candidate::expectedLoss),
              Pointwise(DoubleNear(0.01), {9.9, 4.9, 2.9, 1.9}));
  EXPECT_EQ(device.knob.back(), kResolutions[3]);
}

TEST(Governor, ChangesOnlyForMoreThanTheHysteresis) {
  EXPECT_EQ(Device({.hysteresis = 0.21}, steadyChoices()).run(10).at(0).resolution,
            kResolutions[0]);
  EXPECT_EQ(Device({.hysteresis = 0.19}, steadyChoices()).run(10).at(0).resolution,
            kResolutions[1]);
}

TEST(Governor, PredictsPowerByTheModelOrElseByTheShare) {
  const auto wattsWith = [](const Settings& settings) {
    return listOf(Device(settings).run(10).at(0), &Candidate::watts);
  };
  const auto areTrue = Pointwise(DoubleNear(0.01), {10.0, 8.17, 6.67, 5.5});
  EXPECT_THAT(
      wattsWith(
          {.model = PowerModel{.coreIdleWatts = 1, .coreBusyWatts = 5, .memoryBusyWatts = 2}}),
      areTrue);
  EXPECT_THAT(wattsWith({.pixelShare = 0.6}), areTrue);
  EXPECT_THAT(wattsWith({.pixelShare = 0}), Each(10));
}

TEST(Governor, FollowsALastingJumpInPowerButNoSpike) {
  Device device;
  device.run(10);
  device.otherWatts = 100;
  EXPECT_THAT(device.run(2), IsEmpty());
  device.otherWatts = 5;
  EXPECT_THAT(device.run(20), IsEmpty());
  device.otherWatts = 100;
  EXPECT_THAT(device.run(20), ElementsAre(hasCause(Cause::PowerJump)));
  EXPECT_NE(device.knob.back(), kResolutions[0]);
  device.otherWatts = 4;
  EXPECT_THAT(device.run(20), ElementsAre(hasCause(Cause::PowerJump)));
  EXPECT_EQ(device.knob.back(), kResolutions[0]);
}

TEST(Governor, AGaugeThatWaversAtAThresholdCallsForOneDecision) {
  Device device;
  const auto decisionsAt = [&](double share) {
    device.now.joulesLeft = share * device.now.joulesFull;
    return device.run(10).size();
  };
  decisionsAt(0.85);
  EXPECT_THAT(
      (std::vector{decisionsAt(0.795), decisionsAt(0.81), decisionsAt(0.795), decisionsAt(0.83)}),
      ElementsAre(1, 0, 0, 1));
}

TEST(Governor, TakesTheTopResolutionOnMains) {
  Device device;
  device.now.joulesLeft = 1000;
  for (const bool onMains : {false, true, false}) {
    device.now.onMains = onMains;
    EXPECT_EQ(device.run(10).size(), 1);
    EXPECT_EQ(device.knob.back(), onMains ? kResolutions.front() : kResolutions.back());
  }
}

TEST(Governor, WaitsAMinuteForABatteryThatShowsNoPower) {
  Device device;
  device.otherWatts = -6;
  EXPECT_THAT(device.run(60), IsEmpty());
  EXPECT_THAT([&] { device.run(1); }, ThrowsMessage<UsageError>(HasSubstr("shown no power")));
  device.otherWatts = 4;
  EXPECT_THAT(device.run(10), ElementsAre(hasCause(Cause::Start)));
}

TEST(Governor, RefusesImpossibleSettingsAndReadings) {
  for (const Settings& settings :
       {Settings{.thresholds = {50}}, Settings{.powerJump = 0}, Settings{.hysteresis = NAN},
        Settings{.cannotChargeLoss = -1}, Settings{.pixelShare = 2}})
    EXPECT_THROW(Device{settings}, UsageError);
  Device device;
  device.otherWatts = NAN;
  EXPECT_THROW(device.run(1), UsageError);
  EXPECT_EQ(device.governor.reading(), std::nullopt);
}

TEST(Budget, FollowsTheCounterOrElseThePower) {
  double counter = 500;
  const auto draw = [] { return Draw{7}; };
  const Source counted = budget(100, {draw, [&] { return counter; }});
  counter = 530;
  EXPECT_EQ(counted().joulesLeft, 70);
  counter = 700;
  EXPECT_EQ(counted().joulesLeft, 0);

  const Source summed = budget(1e4, {draw});
  summed();
  const Reading reading = summed();
  EXPECT_NEAR(1e4 - reading.joulesLeft, 7 * reading.seconds, 1e-9);
  EXPECT_THROW(budget(0, {draw}), UsageError);
  EXPECT_THROW(budget(1, {}), UsageError);
}

TEST(Measure, PassesOnWhatAMeterThrows) {
  const auto draw = [] { return Draw{7}; };
  EXPECT_THROW(measure({draw}, [] {}, 1), UsageError);
  EXPECT_THAT([&] { measure({draw, []() -> double { throw DriverError("lost"); }}, [] {}, 1); },
              ThrowsMessage<DriverError>(StrEq("lost")));
}

}  // namespace
}  // namespace twofold::governor
