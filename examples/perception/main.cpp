// Cameras send their frames through one fused kernel, which is protected, under a schedule that
// keeps their deadlines. A bit flip is planted on the way. Every result is compared with that of an
// unprotected run without a fault. With --frames it only runs the protected pipeline, as a product
// would; evidence.sh freezes and measures that.
#include <cmath>
#include <cstdio>
#include <filesystem>

#include <twofold/image.h>
#include <twofold/record_file.h>
#include <twofold/schedule.h>

#include "support/numbers.h"
#include "support/outputs.h"
#include "support/text.h"

namespace perception {
namespace {

using namespace twofold;
using namespace twofold::image;
using Frame = std::vector<uint8_t>;

constexpr const char* kUsage =
    "usage: perception PLAN.toml [SCENE.png|jpg [LAST_FRAME.png|jpg]], or perception --frames N "
    "[RECORD.json]";
constexpr int kExitWrong = 1;
constexpr int kExitMissed = 2;
constexpr double kSeconds = 2;
constexpr int kShots = 5;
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
    const auto isEdge = abs(sobelX(luma)) + abs(sobelY(luma)) > 100;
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
  const Size size{320, 240};
  std::vector<Colour<RGB>> pixels;
  for (int y = 0; y < size.height; ++y) {
    for (int x = 0; x < size.width; ++x)
      pixels.emplace_back(x * 2 / 3, y, (x / 20 + y / 20) % 2 * 255);
  }
  Image<RGB> scene(context, size);
  scene.upload(pixels.front().channels);
  return scene;
}

Size frameSizeFor(const Image<RGB>& scene) {
  return {scene.size().width - scene.size().width / 4, scene.size().height};
}

/// The cameras pan across the scene.
Frame frameOf(const Image<RGB>& scene, size_t shot) {
  const Size size = frameSizeFor(scene);
  const int left = (scene.size().width - size.width) * static_cast<int>(shot % kShots) / kShots;
  return scene.region(left, 0, size).download();
}

/// Stands in for the cameras. It knows each frame's result beforehand.
class Footage {
 public:
  explicit Footage(const Image<RGB>& scene) : size(frameSizeFor(scene)) {
    const Outliner unprotected({.scheme = Scheme::None}, size);
    for (int shot = 0; shot < kShots; ++shot) {
      frames_.push_back(frameOf(scene, shot));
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
  std::vector<Frame> frames_, results_;
};

int runFrames(uint64_t frames, const std::string& recordFile) {
  checkOutputs({{"the record", recordFile, FileKind::RunRecord}}, {});
  const Image<RGB> scene = makeChessboard(Context(offload::Agent::cpu()));
  const Options options{.scheme = Scheme::Diverse};
  const Outliner outliner(options, frameSizeFor(scene));
  for (size_t number = 0; number < frames; ++number) {
    const Frame result = outliner(frameOf(scene, number));
    size_t edges = 0;
    for (size_t at = 0; at < result.size(); at += RGB::kChannels)
      edges += result[at] == 255 && result[at + 1] == 0 && result[at + 2] == 0 ? 1 : 0;
    std::printf("frame %zu: %zu pixels of edges\n", number + 1, edges);
  }
  if (!recordFile.empty()) saveRecord(recordFile, outliner.queue().record(), options);
  return 0;
}

int run(const std::vector<std::string>& arguments) {
  if ((arguments.size() == 2 || arguments.size() == 3) && arguments[0] == "--frames") {
    return runFrames(parseNumber("--frames", arguments[1], 1, 1'000'000),
                     arguments.size() == 3 ? arguments[2] : "");
  }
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
  // On cores that other work shares, a frame may take several times as long as any sample.
  plan = profile(plan, footage.workFor(sound), sound.queue(),
                 {.samples = 5, .headroom = 3, .metering = {}});
  std::printf("A protected frame of %d x %d is allowed %.2f ms on %s.\n", footage.size.width,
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
