// twofold-image-probe cpu|gpu quick|full [CASE...]: checks and times the cases of the suite image.
// It prints one Result a line, and notes behind '#'.
#include <cmath>
#include <cstdio>

#include <dlfcn.h>

#include "bench/image/pipelines.h"
#include "bench/timing.h"
#include "support/installation.h"
#include "support/text.h"

namespace twofold::bench {
namespace {

using image::Context;
using image::Size;
using offload::Agent;
using enum Pipeline;

struct Case {
  const char* name;
  Pipeline pipeline;
  /// For a point pipeline, the images that it reads and writes.
  int streams = 0;
  /// In levels. Other variants round between their operators, or round ties another way.
  float tolerance = 1;
  bool isFloat = false;
};

constexpr auto kCases = std::to_array<Case>({
    {"fill-number", FillNumber, 1, 0},
    {"fill-colour", FillColour, 1, 0},
    {"assign", Copy, 2, 0},
    {"add", Add, 3, 0},
    {"multiply", Multiply, 3, 0},
    {"divide", Divide, 3},
    {"and", And, 3, 0},
    {"abs-diff", AbsDiff, 3, 0},
    {"min", Min, 3, 0},
    {"max", Max, 3, 0},
    {"brighten", Brighten, 2},
    {"desaturate", Desaturate, 2},
    {"downsample", Downsample},
    {"box-3", Box3},
    {"box-5", Box5},
    {"box-9", Box9},
    {"gaussian-5", Gaussian5},
    {"unsharp-rgb", UnsharpRgb, 0, 2},
    {"unsharp-ycrcb", UnsharpYCrCb, 0, 4},
    {"add-float", Add, 3, 0, true},
    {"multiply-float", Multiply, 3, 0, true},
    {"divide-float", Divide, 3, 1e-3F, true},
    {"abs-diff-float", AbsDiff, 3, 0, true},
    {"min-float", Min, 3, 0, true},
    {"max-float", Max, 3, 0, true},
});

struct Rival {
  const char* variant;
  Prepare* prepare;
};

std::vector<Rival> loadRivals() {
  std::vector<Rival> rivals;
  for (const char* name : {"opencv", "halide"}) {
    const auto path = installedFile("bin/twofold-image-probe").parent_path().parent_path() /
                      formatted("lib/twofold-image-{}.so", name);
    if (!std::filesystem::exists(path)) {
      std::printf("# The comparison with %s was not built: CMake did not find it.\n", name);
    } else if (void* module = dlopen(path.c_str(), RTLD_NOW)) {
      rivals.push_back({name, reinterpret_cast<Prepare*>(dlsym(module, "twofoldPrepare"))});
    } else {
      std::printf("# The comparison with %s cannot be loaded: %s\n", name, dlerror());
    }
  }
  return rivals;
}

/// Ramps with noise, of 32 to 191 so that no luminance saturates between separate kernels.
template <class T>
std::vector<T> pattern(Size size, uint32_t seed) {
  std::vector<T> channels(size_t{3} * size.width * size.height);
  for (size_t index = 0; index < channels.size(); ++index) {
    seed = seed * 1664525 + 1013904223;
    const size_t ramp = (index / 48 + index % 3 * 85) % 256;
    channels[index] = static_cast<T>(32 + (ramp < 128 ? ramp : 255 - ramp) + (seed >> 27));
  }
  return channels;
}

/// The images of all cases with one storage, in one context.
template <class T>
class Stage {
  using Image = image::Image<image::RGB, T>;

 public:
  Stage(const Context& ofContext, Size size)
      : context(ofContext), first_(context, size), second_(context, size), output_(context, size) {
    // A run has one size.
    static const std::array<std::vector<T>, 2> inputs{pattern<T>(size, 1), pattern<T>(size, 2)};
    first_.upload(inputs[0].data());
    second_.upload(inputs[1].data());
  }

  Images<T> imagesFor(Pipeline pipeline) const {
    const auto [width, height] = output_.size();
    const int quarters = pipeline == Downsample ? 3 : 4;
    return {first_, second_, output_.region(0, 0, {width * quarters / 4, height * quarters / 4})};
  }

  Context context;

 private:
  Image first_, second_, output_;
};

template <class T>
Plane planeOf(const image::View<image::RGB, T>& view) {
  return {view.data(), view.size().width, view.size().height, view.stride()};
}

template <class T>
class Bench {
 public:
  Bench(Agent agent, Size size, bool isQuick, const std::vector<Rival>& rivals)
      : isQuick_(isQuick), rivals_(rivals), plain_(Context(agent), size) {
    if (!agent.isGpu()) return;
    onCpu_.emplace(Context(Agent::cpu()), size);
    protected_.emplace(Context(agent, Scheme::Diverse), size);
    const Size large{size.width, 2 * size.height};
    for (int side = 0; side < 2; ++side) forCopies_.emplace_back(plain_.context, large);
  }

  std::vector<Result> time(const Case& kind) {
    const Pipeline pipeline = kind.pipeline;
    const Images<T> images = plain_.imagesFor(pipeline);
    const Images<T> reference = (onCpu_ ? *onCpu_ : plain_).imagesFor(pipeline);
    runFused(pipeline, reference);
    download(reference.output, expected_);

    contenders_.clear();
    const std::function<void()> fused = [&] { runFused(pipeline, images); };
    std::function<void()> separate;
    if constexpr (std::integral<T>) separate = prepareSeparate(pipeline, images);
    if (separate) add(kind, "separate", separate, images);
    add(kind, "fused", fused, images);
    for (const auto& [variant, prepare] : rivals_) {
      std::function<void()> run;
      prepare({pipeline, kind.isFloat, planeOf(images.first), planeOf(images.second),
               planeOf(images.output), static_cast<int>(Agent::cpu().units())},
              run);
      add(kind, variant, run, images);
    }
    if (protected_) addGpuVariants(kind);
    std::vector<Result> results = timeSideBySide(kind.name, contenders_, isQuick_ ? 1 : 11);
    if (protected_) requireProtection();
    if (!separate) {
      // One operator is one kernel either way.
      results.insert(results.begin(), Result(results.front()))->variant = "separate";
    }
    return results;
  }

 private:
  void addGpuVariants(const Case& kind) {
    const Images<T> images = protected_->imagesFor(kind.pipeline);
    add(kind, "diverse", [=] { runFused(kind.pipeline, images); }, images);
    // The driver's copy, with as much traffic as the case must have.
    const auto bytesOf = [](Size size) { return sizeof(T) * 3 * size.width * size.height; };
    const size_t read = bytesOf(images.first.size()) * (kind.streams == 0 ? 1 : kind.streams - 1);
    const size_t bytes = (read + bytesOf(images.output.size())) / 2;
    offload::Queue& queue = plain_.context.queue();
    addTimed("copy", queue, [this, &queue, bytes] {
      queue.copy(forCopies_[1].data(), forCopies_[0].data(), bytes);
    });
  }

  void add(const Case& kind, const char* variant, const std::function<void()>& run,
           const Images<T>& images) {
    // So that a variant cannot pass with the result of the one before.
    images.output.assign(1);
    offload::Queue& queue = images.output.context()->queue();
    queue.finish();
    run();
    download(images.output, found_);
    uint32_t wrong = 0;
    for (size_t index = 0; index < found_.size(); ++index) {
      const float error = static_cast<float>(found_[index]) - static_cast<float>(expected_[index]);
      wrong += std::abs(error) <= kind.tolerance ? 0 : 1;
    }
    if (wrong != 0)
      throw Error(formatted("{} has {} wrong values as {}", kind.name, wrong, variant));
    addTimed(variant, queue, run);
  }

  static void download(const image::View<image::RGB, T>& view, std::vector<T>& channels) {
    channels.resize(size_t{3} * view.size().width * view.size().height);
    view.download(channels.data());
  }

  void addTimed(const char* variant, offload::Queue& queue, const std::function<void()>& run) {
    const auto time = [&queue, run](size_t times) {
      return millisecondsPerLaunch(times, run, [&] { queue.finish(); });
    };
    const size_t times = isQuick_ ? 1 : launchesPerSample(time(1));
    contenders_.push_back({variant, [=] { return time(times); }});
  }

  void requireProtection() const {
    const RunRecord record = protected_->context.queue().record();
    for (const KernelRecord& kernel : record.kernels) {
      if (kernel.unprotectedReason)
        throw Error(formatted("{} ran unprotected: {}", kernel.name, *kernel.unprotectedReason));
    }
    if (!record.faults.empty()) throw Error(record.faults.front().description);
  }

  bool isQuick_;
  std::vector<Rival> rivals_;
  Stage<T> plain_;
  std::optional<Stage<T>> onCpu_, protected_;
  std::vector<image::Image<image::RGB, T>> forCopies_;
  std::vector<T> expected_, found_;
  std::vector<Contender> contenders_;
};

void run(const std::vector<std::string>& arguments) {
  if (arguments.size() < 2)
    throw UsageError("twofold-image-probe is run by 'twofold bench --suite image'");
  const std::optional<Agent> agent = arguments[0] == "gpu" ? Agent::gpu() : Agent::cpu();
  if (!agent) throw UsageError("image pipelines run only on CUDA devices and on the CPU");
  const bool isQuick = arguments[1] == "quick";
  const Size size = !isQuick ? Size{4500, 3000} : agent->isGpu() ? Size{37, 5} : Size{131, 67};
  const std::vector<Rival> rivals = agent->isGpu() ? std::vector<Rival>() : loadRivals();
  std::optional<Bench<uint8_t>> bytes;
  std::optional<Bench<float>> floats;
  for (const Case& kind : kCases) {
    if (arguments.size() > 2 && std::ranges::count(arguments, kind.name) == 0) continue;
    const auto timeWith = [&](auto& bench) {
      if (!bench) bench.emplace(*agent, size, isQuick, rivals);
      return bench->time(kind);
    };
    const std::vector<Result> results = kind.isFloat ? timeWith(floats) : timeWith(bytes);
    for (const Result& row : results) {
      std::puts(formatted("{} {} {} {} {} {}", row.caseName, row.variant, row.medianMs, row.ratio,
                          row.spread, row.samples)
                    .c_str());
    }
    std::fflush(stdout);
    if (!agent->isGpu() || kind.streams == 0) continue;
    const auto timeOf = [&](const char* variant) {
      return std::ranges::find(results, variant, &Result::variant)->medianMs;
    };
    std::puts(formatted("# {} reaches {:.0f}% of the copy's bandwidth", kind.name,
                        100 * timeOf("copy") / timeOf("fused"))
                  .c_str());
  }
}

}  // namespace
}  // namespace twofold::bench

int main(int argc, char** argv) try {
  twofold::bench::run({argv + 1, argv + argc});
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
