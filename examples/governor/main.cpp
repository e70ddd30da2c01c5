// Measures an image pipeline's power at five resolutions and fits a model. Then it spends the same
// energy twice: at the top resolution, and under the governor.
#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <thread>
#include <utility>

#include <getopt.h>

#include "governor/cameras.h"
#include "governor/plot.h"
#include "support/csv.h"
#include "support/files.h"
#include "support/outputs.h"
#include "support/terminal.h"
#include "support/text.h"

namespace governed {
namespace {

using namespace twofold;
using namespace twofold::governor;
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr const char* kUsage =
    "usage: governed-cameras [--rows 72..4320] [--cameras 1..10000] [--seconds 1..3600] "
    "[--budget JOULES] [--stated-watts BUSY] [--gpu UUID] [--cannot-charge] [--save SAMPLES.csv] "
    "[--plot RUNS.svg]";
constexpr double kFramesPerSecond = 60;
// Of the time, at the top resolution, unless --cameras is given.
constexpr double kBusyShare = 0.75;
// With measure()'s lead-in, this covers the second over which NVML averages the memory's power.
constexpr double kSecondsPerSample = 1;

struct Arguments {
  uint32_t rows = 2160;
  int cameras = 0;
  /// How long the top resolution lasts, unless there is a budget.
  double seconds = 10;
  std::optional<double> joules;
  std::optional<double> statedWatts;
  std::string gpu;
  bool canCharge = true;
  std::string samples;
  std::string plot;
};

Arguments parse(int count, char** words) {
  const std::array<option, 10> options{{{"rows", required_argument, nullptr, 'r'},
                                        {"cameras", required_argument, nullptr, 'c'},
                                        {"seconds", required_argument, nullptr, 't'},
                                        {"budget", required_argument, nullptr, 'b'},
                                        {"stated-watts", required_argument, nullptr, 'w'},
                                        {"gpu", required_argument, nullptr, 'g'},
                                        {"cannot-charge", no_argument, nullptr, 'n'},
                                        {"save", required_argument, nullptr, 's'},
                                        {"plot", required_argument, nullptr, 'p'}}};
  const auto within = [](double least, double most) {
    const double number = csv::numberIn(optarg).value_or(NAN);
    if (!(number >= least && number <= most)) throw UsageError(kUsage);
    return number;
  };
  Arguments given;
  for (int key = 0; (key = getopt_long(count, words, "", options.data(), nullptr)) != -1;) {
    if (key == 'r')
      given.rows = static_cast<uint32_t>(within(72, 4320));
    else if (key == 'c')
      given.cameras = static_cast<int>(within(1, 10'000));
    else if (key == 't')
      given.seconds = within(1, 3600);
    else if (key == 'b')
      given.joules = within(1, 1e9);
    else if (key == 'w')
      given.statedWatts = within(0.1, 1e4);
    else if (key == 'g')
      given.gpu = optarg;
    else if (key == 'n')
      given.canCharge = false;
    else if (key == 's')
      given.samples = optarg;
    else if (key == 'p')
      given.plot = optarg;
    else
      throw UsageError(kUsage);
  }
  if (optind != count) throw UsageError(kUsage);
  if (given.statedWatts && !given.samples.empty())
    throw UsageError("a stated power gives no samples to save");
  checkOutputs(
      {{"--save", given.samples, FileKind::PowerSamples}, {"--plot", given.plot, FileKind::Chart}},
      {});
  return given;
}

std::vector<Resolution> resolutionsUpTo(uint32_t rows) {
  std::vector<Resolution> resolutions;
  for (const uint32_t sixths : {6, 5, 4, 3, 2})
    resolutions.push_back({rows * sixths / 6 * 16 / 9, rows * sixths / 6});
  return resolutions;
}

/// Runs the cameras at a steady rate.
class Loop {
 public:
  Loop(Cameras& cameras, int count) : cameras_(cameras), count_(count) {
    cameras_.process(1);
    if (count_ != 0) return;
    constexpr int kTrial = 32;
    const Clock::time_point start = Clock::now();
    cameras_.process(kTrial);
    const double each = Seconds(Clock::now() - start).count() / kTrial;
    count_ = std::max(1, static_cast<int>(kBusyShare / kFramesPerSecond / each));
  }

  void frame(int cameras) {
    const Clock::time_point start = Clock::now();
    cameras_.process(cameras);
    busy_ += Clock::now() - start;
    ++frames_;
    // It catches up after a short delay only.
    due_ = std::max(due_, start - std::chrono::milliseconds(50)) +
           std::chrono::ceil<Clock::duration>(Seconds(1 / kFramesPerSecond));
    std::this_thread::sleep_until(due_);
  }

  /// What comes next owes nothing for the time since the last frame.
  void restart() { due_ = Clock::now(); }

  Cameras& cameras() const { return cameras_; }
  int count() const { return count_; }
  double frames() const { return frames_; }
  double busySeconds() const { return busy_.count(); }

 private:
  Cameras& cameras_;
  int count_;
  double frames_ = 0;
  Seconds busy_{};
  Clock::time_point due_;
};

// For a machine without a meter. It takes a quarter of the power when idle.
Meter statedMeter(const Loop& loop, double busyWatts) {
  return {[&loop, busyWatts, then = Clock::now(), busy = loop.busySeconds()]() mutable {
    const double passed = Seconds(Clock::now() - std::exchange(then, Clock::now())).count();
    const double share = (loop.busySeconds() - busy) / passed;
    busy = loop.busySeconds();
    return Draw{std::lerp(busyWatts / 4, busyWatts, std::clamp(share, 0.0, 1.0))};
  }};
}

// The last sample is of all cameras at the top resolution. The frame rate stays the same, so that
// NVML's window for the utilisation holds whole frames.
std::vector<Draw> survey(Loop& loop, const Meter& meter, const std::vector<Resolution>& resolutions,
                         const std::string& path) {
  std::vector<Draw> samples;
  std::string text = formatted("{}\n", kPowerSamplesHeading);
  std::puts("resolution  cameras  frames/s  busy    MHz      W  memory W  mJ a camera's frame");
  for (const int thirds : {1, 2, 3}) {
    const int cameras = std::max(1, loop.count() * thirds / 3);
    for (const Resolution& resolution : std::vector(resolutions.rbegin(), resolutions.rend())) {
      loop.cameras().setResolution(resolution);
      loop.restart();
      const Measurement measured = measure(meter, [&] { loop.frame(cameras); }, kSecondsPerSample);
      const auto& [watts, load, memoryWatts] = samples.emplace_back(measured.draw);
      if (!load) throw UsageError("NVML gives no utilisation and clock for this GPU");
      const std::string memory = memoryWatts ? formatted("{:.1f}", *memoryWatts) : "";
      const double rate = 1 / measured.secondsPerFrame;
      std::printf("%10s %8d %9.1f %4.0f%% %6.0f %6.1f %9s %20.2f\n", resolution.name().c_str(),
                  cameras, rate, 100 * load->utilisation, load->megahertz, watts, memory.c_str(),
                  1e3 * measured.joulesPerFrame() / cameras);
      text += formatted("{},{},{:.1f},{},{},{:.1f},{}\n", resolution.name(), cameras, rate,
                        load->utilisation, load->megahertz, watts, memory);
    }
  }
  if (!path.empty()) writeOutput(path, text);
  return samples;
}

/// Runs until the energy is spent. `poll` gives the latest reading.
Trace spend(const char* name, Loop& loop, const std::function<Reading()>& poll) {
  Trace trace;
  const double framesBefore = loop.frames();
  loop.restart();
  while (trace.empty() || trace.back().reading.joulesLeft > 0) {
    const Reading reading = poll();
    if (trace.empty() || reading.seconds != trace.back().reading.seconds)
      trace.push_back({reading, loop.cameras().resolution()});
    loop.frame(loop.count());
  }
  loop.cameras().check();
  std::printf("%s: %.1f s, %.0f frames, the last at %s\n", name, trace.back().reading.seconds,
              loop.frames() - framesBefore, loop.cameras().resolution().name().c_str());
  return trace;
}

void run(const Arguments& arguments) {
  const std::vector<Resolution> resolutions = resolutionsUpTo(arguments.rows);
  Cameras cameras(resolutions.front());
  if (!arguments.statedWatts && !cameras.agent().isGpu())
    throw UsageError("there is no GPU whose power could be read; give --stated-watts");
  Loop loop(cameras, arguments.cameras);
  const Meter meter =
      arguments.statedWatts ? statedMeter(loop, *arguments.statedWatts) : gpuMeter(arguments.gpu);
  const char* powerSource =
      arguments.statedWatts ? "power stated, not measured" : "power from NVML";
  std::printf("%s on %s; %s; synthetic choices\n",
              counted(loop.count(), "camera", "cameras").c_str(), cameras.agent().name().c_str(),
              powerSource);

  Settings settings{.canCharge = arguments.canCharge};
  double topWatts = arguments.statedWatts.value_or(0);
  if (!arguments.statedWatts) {
    const std::vector<Draw> samples = survey(loop, meter, resolutions, arguments.samples);
    settings.model = fitPowerModel(samples);
    std::fputs(describe(*settings.model).c_str(), stdout);
    topWatts = samples.back().watts;
  }
  const double joules = arguments.joules.value_or(arguments.seconds * topWatts);
  const double seconds = joules / topWatts;
  settings.settleSeconds = std::min(settings.settleSeconds, seconds / 5);
  settings.pollSeconds = std::min(settings.pollSeconds, seconds / 20);
  std::printf("budget: %.0f J\n", joules);

  // A governor that may never change reads the budget just as the other does.
  const Preferences preferences(syntheticChoices(resolutions, seconds / 2));
  const auto runWith = [&](const char* name, double hysteresis) {
    settings.hysteresis = hysteresis;
    Governor governor(
        preferences, budget(joules, meter), [&](Resolution next) { cameras.setResolution(next); },
        settings);
    return spend(name, loop, [&] {
      const auto decision = governor.update();
      if (decision && std::isfinite(hysteresis)) std::puts(describe(*decision).c_str());
      return *governor.reading();
    });
  };
  const Trace fixed = runWith("fixed", INFINITY);
  const Trace governed = runWith("governed", Settings().hysteresis);
  if (!arguments.plot.empty()) writeOutput(arguments.plot, toSvg(fixed, governed, powerSource));
}

}  // namespace
}  // namespace governed

int main(int count, char** words) {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  try {
    if (twofold::answersHelp({words, words + count}, governed::kUsage)) return 0;
    governed::run(governed::parse(count, words));
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "governed-cameras: %s\n", twofold::printable(error.what()).c_str());
    return 1;
  }
}
