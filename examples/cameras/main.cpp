// Cameras at different rates share one corner detector. This profiles it under the scheme that the
// plan names, finds a schedule, runs that, and checks the result for every frame.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdio>

#include <getopt.h>
#include <twofold/schedule.h>

#include "cameras/corners.h"
#include "support/files.h"
#include "support/outputs.h"
#include "support/terminal.h"
#include "support/text.h"

namespace cameras {
namespace {

using namespace twofold;
using namespace twofold::schedule;

constexpr const char* kUsage =
    "usage: scheduled-cameras PLAN.toml [--seconds 1..3600] [--rows 16..4096] [--samples 1..1000] "
    "[--device D] [--save MEASURED.toml]";
constexpr int kExitWrong = 1;
constexpr int kExitMissed = 2;
constexpr int kExitInfeasible = 3;

struct Arguments {
  std::string plan;
  int seconds = 3;
  int rows = 240;
  ProfileOptions profiling;
  std::string device;
  std::string save;
};

int numberIn(const char* text, long least, long most) {
  char* end = nullptr;
  const long number = std::strtol(text, &end, 10);
  if (*end != '\0' || number < least || number > most) throw UsageError(kUsage);
  return static_cast<int>(number);
}

Arguments parse(int count, char** words) {
  const std::array<option, 6> options{{{"seconds", required_argument, nullptr, 't'},
                                       {"rows", required_argument, nullptr, 'r'},
                                       {"samples", required_argument, nullptr, 'n'},
                                       {"device", required_argument, nullptr, 'd'},
                                       {"save", required_argument, nullptr, 's'}}};
  Arguments arguments;
  for (int key = 0; (key = getopt_long(count, words, "", options.data(), nullptr)) != -1;) {
    switch (key) {
      case 't': arguments.seconds = numberIn(optarg, 1, 3600); break;
      case 'r': arguments.rows = numberIn(optarg, 16, 4096); break;
      case 'n': arguments.profiling.samples = numberIn(optarg, 1, 1000); break;
      case 'd': arguments.device = optarg; break;
      case 's': arguments.save = optarg; break;
      default: throw UsageError(kUsage);
    }
  }
  if (optind + 1 != count) throw UsageError(kUsage);
  arguments.plan = words[optind];
  return arguments;
}

/// Stands in for the cameras, and knows the corners of each frame beforehand.
class Footage {
 public:
  explicit Footage(Shape shape) {
    for (uint32_t seed = 0; seed < kFrames; ++seed) {
      frames_.push_back(makeFrame(shape, seed));
      corners_.push_back(findCorners(shape, frames_.back()));
      if (std::ranges::count(corners_.back(), 1) == 0) throw Error("a frame has no corners");
    }
  }

  const Image& frame(Item item) const { return frames_[indexOf(item)]; }

  void check(Item item, std::span<const uint8_t> corners) {
    if (!std::ranges::equal(corners, corners_[indexOf(item)])) ++wrong_;
  }

  size_t wrong() const { return wrong_; }

 private:
  static constexpr uint32_t kFrames = 17;
  static size_t indexOf(Item item) { return (item.number + int64_t{5} * item.stream) % kFrames; }

  std::vector<Image> frames_;
  std::vector<Image> corners_;
  std::atomic<size_t> wrong_ = 0;
};

Work workFor(Footage& footage, BatchDetector& detector, Shape shape, Scheme scheme) {
  const auto onCpu = [&footage, shape, scheme](Item item, uint32_t /*core*/) {
    const Image corners = findCorners(shape, footage.frame(item));
    // Twofold protects only kernels, so a core's redundancy is the program's own.
    if (scheme != Scheme::None && findCorners(shape, footage.frame(item)) != corners)
      throw FaultDetected("two runs on a core disagree");
    footage.check(item, corners);
  };
  const auto onGpu = [&footage, &detector, shape](std::span<const Item> batch) {
    std::vector<const Image*> frames;
    for (const Item item : batch) frames.push_back(&footage.frame(item));
    const std::span<const uint8_t> corners = detector.findCorners(frames);
    for (size_t index = 0; index < batch.size(); ++index)
      footage.check(batch[index], corners.subspan(index * shape.pixels(), shape.pixels()));
  };
  return {onCpu, onGpu};
}

void printSchedule(const Schedule& schedule) {
  size_t onCpu = 0;
  size_t onGpu = 0;
  for (const Job& job : schedule.jobs) (job.core ? onCpu : onGpu) += job.items.size();
  std::printf("A cycle of %g ms: %zu frames in %zu batches and %zu on the CPU, for %.4g J.\n",
              1e3 * schedule.cycle().seconds(), onGpu, schedule.jobs.size() - onCpu, onCpu,
              schedule.joules);
}

// Gives the number of misses.
size_t printOutcomes(const Plan& plan, const std::vector<StreamOutcome>& outcomes) {
  size_t missed = 0;
  for (size_t stream = 0; stream < outcomes.size(); ++stream) {
    const StreamOutcome& outcome = outcomes[stream];
    std::printf("%s: %zu frames, %zu late, longest latency %.2f ms\n",
                plan.streams[stream].name.c_str(), size_t{outcome.served}, size_t{outcome.missed},
                std::chrono::duration<double, std::milli>(outcome.longestLatency).count());
    missed += outcome.missed;
  }
  return missed;
}

int run(const Arguments& arguments) {
  checkOutputs({{"--save", arguments.save, FileKind::StreamPlan}}, {arguments.plan});
  Plan plan = readPlan(arguments.plan);
  const Scheme scheme = plan.gpu ? plan.gpu->scheme.value_or(Scheme::Diverse) : Scheme::Diverse;
  const Shape shape{arguments.rows / 12 * 16, arguments.rows / 16 * 16};
  Footage footage(shape);
  Session session({.scheme = scheme}, arguments.device);
  BatchDetector detector(session, shape, plan.gpu ? plan.gpu->batches.back().size : 1);
  const Work work = workFor(footage, detector, shape, scheme);

  plan = profile(plan, work, session, arguments.profiling);
  const std::string measured = toToml(plan);
  if (!arguments.save.empty()) writeOutput(arguments.save, measured);
  std::printf("Measured for frames of %d x %d on %s:%s\n", shape.width, shape.height,
              session.deviceName().c_str(),
              measured.c_str() + measured.find(plan.cpu ? "\n[cpu]" : "\n[gpu]"));

  const Schedule schedule = findSchedule(plan);
  printSchedule(schedule);
  const double cycles = std::ceil(arguments.seconds / schedule.cycle().seconds());
  const size_t missed =
      printOutcomes(plan, execute(plan, schedule, work, {.cycles = static_cast<uint32_t>(cycles)}));
  std::printf("%zu deadlines missed, %zu results wrong\n", missed, footage.wrong());
  if (footage.wrong() > 0) return kExitWrong;
  return missed > 0 ? kExitMissed : 0;
}

int fail(const std::exception& error, int status) {
  std::fprintf(stderr, "scheduled-cameras: %s\n", twofold::printable(error.what()).c_str());
  return status;
}

}  // namespace
}  // namespace cameras

int main(int count, char** words) try {
  if (twofold::answersHelp({words, words + count}, cameras::kUsage)) return 0;
  return cameras::run(cameras::parse(count, words));
} catch (const twofold::schedule::Infeasible& error) {
  return cameras::fail(error, cameras::kExitInfeasible);
} catch (const twofold::FaultDetected& fault) {
  return cameras::fail(fault, 86);
} catch (const std::exception& error) {
  return cameras::fail(error, 125);
}
