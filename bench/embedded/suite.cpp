#include <cstdio>
#include <thread>

#include "bench/case_in_session.h"
#include "bench/embedded/workloads.h"
#include "bench/suites.h"
#include "realtime/schedule/energy.h"
#include "realtime/schedule/plan.h"
#include "support/text.h"

namespace twofold {
namespace embedded {
std::string_view workloadKernels();
std::string_view workloadKernelsPtx();
}  // namespace embedded

namespace bench {
namespace {

using schedule::EnergyMeter;

Words outputFor(const Workload& work) {
  // Not zeros, which some right results are.
  return Words(work.tasks * work.wordsForATask, UINT32_MAX);
}

void runOnCpu(const Workload& work, size_t threads, Words& output) {
  const auto share = [&](size_t thread) {
    work.onCpu(work, work.tasks * thread / threads, work.tasks * (thread + 1) / threads, output);
  };
  std::vector<std::jthread> others;
  for (size_t thread = 1; thread < threads; ++thread) others.emplace_back(share, thread);
  share(0);
}

class OnDevice {
 public:
  OnDevice(Session& session, const Kernel& kernel, const Workload& work)
      : session_(session),
        kernel_(kernel),
        work_(work),
        data_(session.createBuffer(4 * work.data.size())),
        table_(session.createBuffer(4 * work.table.size())),
        output_(session.createBuffer(4 * work.tasks * work.wordsForATask)) {
    session.write(table_, std::as_bytes(std::span(work.table)));
    session.write(output_, std::as_bytes(std::span<const uint32_t>(outputFor(work))));
  }

  void launch() const {
    session_.launch(kernel_, {{work_.tasks * work_.workItemsForATask}, {kWorkloadGroup}},
                    {data_, table_, output_, work_.size});
  }

  void runWithCopies(Words& output) const {
    session_.write(data_, std::as_bytes(std::span(work_.data)));
    launch();
    session_.read(output_, std::as_writable_bytes(std::span(output)));
  }

  double timeLaunches(size_t launches) const {
    return millisecondsPerLaunch(launches, [&] { launch(); }, [&] { session_.finish(); });
  }

 private:
  Session& session_;
  const Kernel& kernel_;
  const Workload& work_;
  Buffer data_;
  Buffer table_;
  Buffer output_;
};

/// One workload on all processors. Making it verifies each.
class Comparison {
 public:
  Comparison(const char* name, Workload work, std::array<Session, 2>& sessions,
             const std::array<Kernel, 2>& kernels)
      : name_(name),
        work_(std::move(work)),
        plain_(sessions[0], kernels[0], work_),
        protected_(sessions[1], kernels[1], work_) {
    for (const size_t threads : kThreads)
      verify(cpuName(threads), [&] { runOnCpu(work_, threads, output_); });
    verify("device", [&] { plain_.runWithCopies(output_); });
    verify("protected", [&] { protected_.runWithCopies(output_); });
  }

  std::vector<Result> measure(const EnergyMeter& host, const EnergyMeter& device, bool quick) {
    std::vector<Contender> contenders;
    std::vector<std::pair<const EnergyMeter*, size_t>> metering;
    const auto add = [&](const std::string& variant, const EnergyMeter& meter, size_t runs,
                         std::function<double()> sample) {
      contenders.push_back({variant, std::move(sample)});
      metering.emplace_back(&meter, runs);
    };
    for (const size_t threads : kThreads) {
      add(cpuName(threads), host, 1,
          [this, threads] { return millisecondsOf([&] { runOnCpu(work_, threads, output_); }); });
    }
    const size_t launches = quick ? 1 : launchesPerSample(plain_.timeLaunches(2));
    add("device", device, launches, [&] { return plain_.timeLaunches(launches); });
    add("protected", device, launches, [&] { return protected_.timeLaunches(launches); });
    add("with-copies", device, 1,
        [&] { return millisecondsOf([&] { plain_.runWithCopies(output_); }); });
    std::vector<Result> results = timeSideBySide(name_, contenders, quick ? 1 : 7);
    for (size_t index = 0; !quick && index < results.size(); ++index) {
      const auto [meter, runs] = metering[index];
      results[index].joules = joulesPerLaunch(*meter, contenders[index], runs);
    }
    return results;
  }

 private:
  static constexpr std::array<size_t, 3> kThreads{1, 2, 4};
  static std::string cpuName(size_t threads) { return formatted("cpu-{}", threads); }

  void verify(const std::string& variant, const std::function<void()>& run) {
    output_ = outputFor(work_);
    run();
    for (const auto& [place, word] : work_.known) {
      if (output_.at(place) == word) continue;
      throw Error(formatted("{} as {} gives {:#x} for word {}, and not the known {:#x}", name_,
                            variant, output_[place], place, word));
    }
    if (first_.empty()) first_ = output_;
    if (output_ != first_) throw Error(formatted("{} gives another result as {}", name_, variant));
  }

  const char* name_;
  Workload work_;
  OnDevice plain_;
  OnDevice protected_;
  Words output_;
  Words first_;
};

const char* describe(const EnergyMeter& meter) {
  return meter.source() == schedule::EnergySource::User ? "not measurable" : nameOf(meter.source());
}

}  // namespace

std::vector<Result> embeddedSuite(const Arguments& arguments, const DeviceInfo& device) {
  const std::string source(device.language == Language::Ptx ? embedded::workloadKernelsPtx()
                                                            : embedded::workloadKernels());
  std::array sessions{Session({.scheme = Scheme::None}, arguments.device),
                      Session({.scheme = Scheme::Diverse}, arguments.device)};
  const EnergyMeter hostMeter = EnergyMeter::ofHost();
  const EnergyMeter deviceMeter = EnergyMeter::ofDevice(device);
  std::vector<Result> results;
  for (const WorkloadKind& kind : workloadKinds()) {
    if (!arguments.onlyCase.empty() && arguments.onlyCase != kind.name) continue;
    const std::array kernels{sessions[0].createKernel(source, kind.kernel),
                             sessions[1].createKernel(source, kind.kernel)};
    if (kind.example) const Comparison verified(kind.name, kind.example(), sessions, kernels);
    Comparison comparison(kind.name, kind.make(arguments.quick), sessions, kernels);
    std::ranges::move(comparison.measure(hostMeter, deviceMeter, arguments.quick),
                      std::back_inserter(results));
  }
  expectAllProtected(sessions[1].record());
  if (results.empty()) return results;
  std::fputs(
      formatted("All results are verified. The host runs {} threads at once. Energy of the "
                "CPU: {}; of the device: {}.\n",
                std::thread::hardware_concurrency(), describe(hostMeter), describe(deviceMeter))
          .c_str(),
      stdout);
  return results;
}

}  // namespace bench
}  // namespace twofold
