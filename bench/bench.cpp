#include "bench/bench.h"

#include <algorithm>
#include <cstdio>

#include <twofold/error.h>

#include "bench/results.h"
#include "bench/suites.h"
#include "device/cuda/available.h"
#include "support/choice.h"
#include "support/files.h"
#include "support/installation.h"
#include "support/outputs.h"
#include "support/text.h"

namespace twofold::bench {
namespace {

struct Suite {
  std::string_view name;
  /// Null if it is not in this build.
  std::vector<Result> (*run)(const Arguments&, const DeviceInfo&);
  /// Whether a mean over its cases says anything.
  bool hasMeans;
  /// Without it, either.
  std::optional<Language> language = Language::OpenCl;
  /// For one whose results are more than times.
  bool printsOwnTable = false;
};

#ifdef TWOFOLD_HAS_CUDA
constexpr auto kCudaSuite = diverseSuite;
constexpr auto kPartitionsSuite = partitionsSuite;
#else
constexpr auto kCudaSuite = nullptr;
constexpr auto kPartitionsSuite = nullptr;
#endif

constexpr std::array kSuites{
    Suite{"diverse", diverseSuite, true},
    Suite{"rmt", multithreadingSuite, true, std::nullopt},
    Suite{"setups", setupsSuite, true},
    Suite{"launch", launchSuite, false, std::nullopt},
    Suite{"faults", faultsSuite, false, std::nullopt},
    Suite{"recovery", recoverySuite, false, std::nullopt},
    Suite{"guards", guardsSuite, false, std::nullopt},
    Suite{"schedule", scheduleSuite, false, std::nullopt, true},
    Suite{"service", serviceSuite, false, std::nullopt},
    Suite{"tiling", tilingSuite, false, std::nullopt},
    Suite{"embedded", embeddedSuite, false, std::nullopt},
    Suite{"offload", offloadSuite, false, std::nullopt},
    Suite{"image", imageSuite, false, std::nullopt},
    Suite{"rays", raysSuite, false, std::nullopt},
    Suite{"cuda", kCudaSuite, true, Language::Ptx},
    Suite{"partitions", kPartitionsSuite, false, Language::Ptx},
    Suite{"frameworks", frameworksSuite, false, Language::Ptx, true},
    Suite{"watch", watchSuite, false, Language::Ptx, true},
};
static_assert(std::ranges::equal(kSuites, cli::kSuiteNames, {}, &Suite::name));

}  // namespace

std::string probeFor(const std::string& suite) {
  std::string path = installedFile(formatted("bin/twofold-{}-probe", suite));
  if (!std::filesystem::exists(path))
    throw UsageError(formatted("the suite {} is not in this build: {} is missing", suite, path));
  return path;
}

std::string cudaOrdinalOf(const DeviceInfo& device) {
  const std::vector<AvailableDevice> devices = cuda::availableDevices();
  const auto found = std::ranges::find(devices, device.uuid,
                                       [](const AvailableDevice& each) { return each.info.uuid; });
  return std::to_string(found - devices.begin());
}

int run(Arguments arguments) {
  const Suite* suite = &kSuites.at(parseChoice<size_t>("suite", arguments.suite, cli::kSuiteNames));
  if (!suite->run)
    throw UsageError(formatted("the suite {} needs a build with CUDA and cuBLAS", suite->name));
  if (suite->run == faultsSuite && !arguments.records.empty())
    std::filesystem::create_directories(arguments.records);
  checkOutputs({{"--json", arguments.json, FileKind::BenchResults}}, {});
  const bool onCuda = suite->language == Language::Ptx;
  // Through OpenCL, an NVIDIA GPU has no graphs, and cannot run a persistent kernel.
  const bool prefersCuda = (suite->run == tilingSuite || suite->run == serviceSuite) &&
                           !environmentValue("TWOFOLD_DEVICE");
  if (arguments.device.empty() && (onCuda || (prefersCuda && !cuda::availableDevices().empty())))
    arguments.device = cuda::kInName;
  // Kept open, because a CUDA context takes long to start again.
  const std::shared_ptr<Device> opened = openDevice(arguments.device);
  const DeviceInfo& device = opened->info();
  if (suite->language && device.language != suite->language) {
    throw UsageError(
        formatted("the suite {} needs {} device", suite->name, onCuda ? "a CUDA" : "an OpenCL"));
  }
  const Origin origin = currentOrigin();
  const std::vector<Result> results = suite->run(arguments, device);
  if (results.empty()) {
    throw UsageError(formatted("the suite {} has no case '{}'", suite->name, arguments.onlyCase));
  }
  if (!suite->printsOwnTable) {
    std::fputs(formatted("Suite {} on {}\n{}", suite->name, printable(device.name),
                         resultsTable(results, suite->hasMeans))
                   .c_str(),
               stdout);
  }
  std::fflush(stdout);
  if (!arguments.json.empty())
    writeOutput(arguments.json, resultsJson(arguments.suite, device, origin, results));
  return 0;
}

}  // namespace twofold::bench
