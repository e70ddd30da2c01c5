// twofold-offload-probe cpu|gpu quick|full [CASE]: checks and times the cases of the suite offload,
// and prints one Result a line.
#include <cmath>
#include <cstdio>

#include "bench/offload/shapes.h"
#include "bench/offload/workloads.h"
#include "bench/timing.h"
#include "support/text.h"

#ifdef TWOFOLD_HAS_CUDA
#include "device/cuda/available.h"
#include "device/cuda/program.h"
#include "device/cuda/queue.h"

namespace twofold::embedded {
std::string_view offloadBaselines();
}
#endif

namespace twofold::bench {
namespace {

using offload::Agent;

#ifdef TWOFOLD_HAS_CUDA
class DriverLauncher : public CudaLauncher {
 public:
  DriverLauncher()
      : device_(std::static_pointer_cast<cuda::CudaDevice>(cuda::availableDevices().at(0).open())),
        program_(device_->build(std::string(embedded::offloadBaselines()), {})),
        queue_(device_->createQueue()),
        stream_(static_cast<cuda::CudaQueue&>(*queue_).stream()) {
    for (const char* name : kCudaKernels)
      functions_.push_back(static_cast<cuda::CudaKernel&>(*program_->kernel(name)).function());
  }

  double time(size_t times, const std::function<void()>& run) override {
    const cuda::CurrentContext current = device_->enter();
    return millisecondsPerLaunch(times, run, [&] { finish(); });
  }
  void finish() override {
    device_->api().check(device_->api().cuStreamSynchronize(stream_), "cuStreamSynchronize");
  }

 private:
  void enqueue(CudaKernel kernel, Size groups, Size items, void** arguments) override {
    const cuda::Api& api = device_->api();
    api.check(api.cuLaunchKernel(functions_[static_cast<size_t>(kernel)], groups[0], groups[1], 1,
                                 items[0], items[1], 1, 0, stream_, arguments, nullptr),
              "cuLaunchKernel");
  }

  std::shared_ptr<cuda::CudaDevice> device_;
  std::unique_ptr<DeviceProgram> program_;
  std::unique_ptr<Queue> queue_;
  CUstream stream_;
  std::vector<CUfunction> functions_;
};

std::unique_ptr<CudaLauncher> openCuda() { return std::make_unique<DriverLauncher>(); }
#else
std::unique_ptr<CudaLauncher> openCuda() { return nullptr; }
#endif

enum class Way : uint8_t { Loops, Cuda, Offload, Fine, Diverse };

constexpr std::array kWays{"loops", "cuda", "offload", "fine", "diverse"};

/// One way of running a workload, with data of its own.
class Runner {
 public:
  Runner(const WorkloadKind& kind, Scale scale, Way way, Agent agent, CudaLauncher* cuda)
      : way_(way),
        cuda_(cuda),
        queue_(agent, way == Way::Diverse ? Scheme::Diverse : Scheme::None),
        storage_(way == Way::Fine ? std::nullopt : std::optional(offload::CoarseMemory(agent))),
        workload_(kind.create(storage_, scale)) {
    if (storage_.coarse) queue_.handToDevice(*storage_.coarse);
  }

  double time(size_t times) {
    if (way_ == Way::Cuda) return cuda_->time(times, [&] { workload_->inCuda(*cuda_); });
    if (way_ == Way::Loops)
      return millisecondsPerLaunch(times, [&] { workload_->inLoops(); }, [] {});
    return millisecondsPerLaunch(
        times, [&] { workload_->offload(queue_); }, [&] { queue_.finish(); });
  }

  std::vector<double> runOnce() {
    time(1);
    if (storage_.coarse) queue_.handToHost(*storage_.coarse);
    std::vector<double> results = workload_->results();
    if (storage_.coarse) queue_.handToDevice(*storage_.coarse, offload::Contents::Discard);
    return results;
  }

  void requireProtection() const {
    const RunRecord record = queue_.record();
    for (const KernelRecord& kernel : record.kernels) {
      if (way_ == Way::Diverse && kernel.unprotectedReason)
        throw Error(formatted("{} ran unprotected: {}", kernel.name, *kernel.unprotectedReason));
    }
    if (!record.faults.empty()) throw Error(record.faults.front().description);
  }

 private:
  Way way_;
  CudaLauncher* cuda_;
  offload::Queue queue_;
  Storage storage_;
  std::unique_ptr<Workload> workload_;
};

std::vector<Result> timeWorkload(const WorkloadKind& kind, Scale scale, Agent agent,
                                 CudaLauncher* cuda) {
  const std::vector<double> expected =
      Runner(kind, scale, Way::Loops, Agent::cpu(), nullptr).runOnce();
  const auto isClose = [&](double found, double wanted) {
    return std::abs(found - wanted) <= kind.tolerance * std::max(1.0, std::abs(wanted));
  };
  std::vector<std::unique_ptr<Runner>> runners;
  std::vector<Contender> contenders;
  for (const Way way : cuda ? std::vector{Way::Cuda, Way::Offload, Way::Fine, Way::Diverse}
                            : std::vector{Way::Loops, Way::Offload, Way::Diverse}) {
    const char* name = kWays.at(static_cast<size_t>(way));
    Runner& runner = *runners.emplace_back(std::make_unique<Runner>(kind, scale, way, agent, cuda));
    if (!std::ranges::equal(runner.runOnce(), expected, isClose))
      throw Error(formatted("{} gives wrong results as {}", kind.name, name));
    const size_t times = scale == Scale::Quick ? 1 : launchesPerSample(runner.time(1));
    contenders.push_back({name, [&runner, times] { return runner.time(times); }});
  }
  std::vector<Result> results =
      timeSideBySide(kind.name, contenders, scale == Scale::Quick ? 1 : 11);
  for (const auto& runner : runners) runner->requireProtection();
  return results;
}

std::vector<Result> timeEmptyKernel(const std::string& name, bool waitsForEach, Scale scale,
                                    Agent agent, CudaLauncher& cuda) {
  const size_t times = scale == Scale::Quick ? 2 : 500;
  offload::Queue queue(agent);
  const auto raw = [&] {
    cuda.launch(CudaKernel::Empty, {1, 1}, {kGroup, 1});
    if (waitsForEach) cuda.finish();
  };
  const auto offloaded = [&] {
    const offload::Future end = launchEmptyKernel(queue);
    if (waitsForEach) end.wait();
  };
  return timeSideBySide(
      name,
      {{"cuda", [&] { return cuda.time(times, raw); }},
       {"offload",
        [&] { return millisecondsPerLaunch(times, offloaded, [&] { queue.finish(); }); }}},
      scale == Scale::Quick ? 1 : 11);
}

void run(const std::vector<std::string>& arguments) {
  if (arguments.size() < 2)
    throw UsageError("twofold-offload-probe is run by 'twofold bench --suite offload'");
  const std::optional<Agent> agent = arguments[0] == "gpu" ? Agent::gpu() : Agent::cpu();
  if (!agent) throw UsageError("kernels are offloaded only to CUDA devices and to the CPU");
  const std::unique_ptr<CudaLauncher> cuda = agent->isGpu() ? openCuda() : nullptr;
  const Scale scale = arguments[1] == "quick" ? Scale::Quick : cuda ? Scale::Gpu : Scale::Cpu;
  const auto isWanted = [&](const char* name) {
    return arguments.size() == 2 || arguments[2] == name;
  };
  const auto print = [](const std::vector<Result>& results) {
    for (const Result& row : results) {
      std::puts(formatted("{} {} {} {} {} {}", row.caseName, row.variant, row.medianMs, row.ratio,
                          row.spread, row.samples)
                    .c_str());
    }
  };
  for (const WorkloadKind& kind : workloadKinds()) {
    if (isWanted(kind.name)) print(timeWorkload(kind, scale, *agent, cuda.get()));
  }
  for (const auto& [name, waits] : {std::pair{"dispatch", false}, {"round-trip", true}}) {
    if (cuda && isWanted(name)) print(timeEmptyKernel(name, waits, scale, *agent, *cuda));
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
