// Cameras send their frames through one fused kernel, which is protected, under a schedule that
// keeps their deadlines. A bit flip is planted on the way. Every result is compared with that of an
// unprotected run without a fault.
#include <cmath>
#include <cstdio>
#include <filesystem>

#include <twofold/image.h>
#include <twofold/schedule.h>

#include "support/outputs.h"
#include "support/text.h"

namespace perception {
namespace {

using namespace twofold;
using namespace twofold::image;
using Frame = std::vector<uint8_t>;

constexpr const char* kUsage = "usage: perception PLAN.toml [SCENE.png|jpg [LAST_FRAME.png|jpg]]";
constexpr int kExitWrong = 1;
constexpr int kExitMissed = 2;
constexpr double kSeconds = 2;
// The first launch is a warm-up.
constexpr const char* kFault = "kernel=outline,launch=3,bit=6";

/// Sharpens a frame's luminance, and paints its edges red.
class Outliner {
 public:
  Outliner(const Options& options, Size size)
      : context_(offload::Agent::preferred(), options), in_(context_, size), out_(context_, size) {}

  /// Returns once the result has passed its check.
  Frame operator()(const Frame& frame) const {
    in_.upload(frame.data());
    const auto luma = convert<Grey>(in_);
    const auto isEdge = abs(sobelX(luma)) + abs(sobelY(luma)) > 200;
    const auto sharp = in_ + convert<RGB>(luma - gaussian<5>(luma));
    out_.assign(select(isEdge, Colour<RGB>(255, 0, 0), sharp), "outline");
    return out_.download();
  }

  offload::Queue& queue() const { return context_.queue(); }
  const Image<RGB>& lastResult() const { return out_; }

 private:
  Context context_;
  Image<RGB> in_, out_;
};

Image<RGB> makeChessboard(const Context& context) {
  const Size size{640, 480};
  std::vector<Colour<RGB>> pixels;
  for (int y = 0; y < size.height; ++y) {
    for (int x = 0; x < size.width; ++x)
      pixels.emplace_back(x / 3, y / 2, (x / 40 + y / 40) % 2 * 255);
  }
  Image<RGB> scene(context, size);
  scene.upload(pixels.front().channels);
  return scene;
}

/// Stands in for the cameras, which pan across a scene. It knows each frame's result beforehand.
class Footage {
 public:
  explicit Footage(const Image<RGB>& scene)
      : size{scene.size().width - scene.size().width / 4, scene.size().height} {
    const Outliner unprotected({.scheme = Scheme::None}, size);
    for (int shot = 0; shot < kShots; ++shot) {
      const int left = (scene.size().width - size.width) * shot / kShots;
      frames_.push_back(scene.region(left, 0, size).download());
      results_.push_back(unprotected(frames_.back()));
    }
  }

  schedule::Work workFor(const Outliner& outliner) {
    return {.onGpu = [this, &outliner](std::span<const schedule::Item> batch) {
      for (const schedule::Item item : batch) {
        const size_t shot = (item.number + item.stream) % kShots;
        if (outliner(frames_[shot]) != results_[shot]) ++wrong;
      }
    }};
  }

  const Size size;
  size_t wrong = 0;

 private:
  static constexpr int kShots = 5;

  std::vector<Frame> frames_, results_;
};

int run(const std::vector<std::string>& arguments) {
  if (arguments.empty() || arguments.size() > 3 || arguments[0].starts_with('-'))
    throw UsageError(kUsage);
  if (arguments.size() == 3)
    checkOutputs({{"the last frame", arguments[2], FileKind::Picture}}, {arguments[1]}, "scene");
  schedule::Plan plan = schedule::readPlan(arguments[0]);
  if (plan.cpu || !plan.gpu) throw UsageError("the plan must have a [gpu], and no [cpu]");
  const Scheme scheme = plan.gpu->scheme.value_or(Scheme::Diverse);
  const Context host(offload::Agent::cpu());
  Footage footage(arguments.size() > 1 ? readImage<RGB>(host, arguments[1]) : makeChessboard(host));

  const Outliner sound({.scheme = scheme}, footage.size);
  plan = profile(plan, footage.workFor(sound), sound.queue(), {.samples = 3, .metering = {}});
  std::printf("A protected frame of %d x %d takes up to %.2f ms on %s.\n", footage.size.width,
              footage.size.height,
              std::chrono::duration<double, std::milli>(plan.gpu->batches[0].cost.time).count(),
              sound.queue().agent().name().c_str());
  const schedule::Schedule timetable = findSchedule(plan);

  const Outliner faulty({.scheme = scheme, .fault = kFault}, footage.size);
  const schedule::Work work = footage.workFor(faulty);
  // It loads the kernel, which no deadline has room for.
  work.onGpu(std::array{schedule::Item()});
  const double cycles = std::max(std::ceil(kSeconds / timetable.cycle().seconds()), 2.0);
  size_t served = 0;
  size_t late = 0;
  for (const auto& stream :
       execute(plan, timetable, work, {.cycles = static_cast<uint32_t>(cycles)})) {
    served += stream.served;
    late += stream.missed;
  }
  if (arguments.size() == 3) writeImage(arguments[2], faulty.lastResult());

  const RunRecord record = faulty.queue().record();
  for (const FaultRecord& fault : record.faults) {
    std::printf("Caught: %s.\nAfter %.2f ms: %s.\n", fault.description.c_str(),
                1e3 * fault.secondsToRecovery.value_or(0), fault.resolution.c_str());
  }
  const auto recovered = std::ranges::count(record.faults, true, &FaultRecord::recovered);
  std::printf(
      "%zu frames, %zu late, %zu wrong, %zu unprotected; faults: %zu planted, %td recovered\n",
      served, late, footage.wrong, size_t{record.unprotectedLaunches}, size_t{record.plantedFaults},
      recovered);
  const bool isOneKernel = record.protectedLaunches == served + 1;
  if (footage.wrong > 0 || recovered != 1 || !isOneKernel) return kExitWrong;
  return late > 0 ? kExitMissed : 0;
}

}  // namespace
}  // namespace perception

int main(int count, char** words) try {
  const std::vector<std::string> arguments(words + 1, words + count);
  if (std::ranges::count(arguments, "--help") == 0) return perception::run(arguments);
  std::puts(perception::kUsage);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "perception: %s\n", twofold::printable(error.what()).c_str());
  return dynamic_cast<const twofold::FaultDetected*>(&error) ? 86 : 125;
}
