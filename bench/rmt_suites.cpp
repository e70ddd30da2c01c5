#include <cmath>
#include <list>

#include "api/session_state.h"
#include "bench/case_in_session.h"
#include "bench/original.h"
#include "bench/suites.h"
#include "device/devices.h"
#include "realtime/schedule/energy.h"
#include "runtime/kernels/program_source.h"
#include "support/text.h"

namespace twofold::bench {
namespace {

int sideFor(const Case& benchmark, const DeviceInfo& device, bool quick) {
  if (quick) return 32;
  if (device.isCpu) return benchmark.cubic ? 128 : 256;
  return benchmark.cubic ? 2048 : 4096;
}

// A scheme that fell back would be timed under the wrong name.
void expectOnly(Scheme scheme, const RunRecord& record) {
  for (const KernelRecord& kernel : record.kernels) {
    if (kernel.scheme != nameOf(scheme)) throw Error(join(record.notes, "; "));
  }
  for (const std::string& note : record.notes) printMessage(note);
}

std::vector<Result> timeSchemes(const Arguments& arguments, Device& device, const Case& benchmark) {
  const Inputs inputs(sideFor(benchmark, device.info(), arguments.quick));
  const Original original(device, benchmark, inputs, arguments.quick);
  std::vector<Contender> contenders{original.contender("original", original.kernel)};
  std::list<std::pair<Scheme, ProtectedRun>> runs;
  for (const Scheme scheme :
       {Scheme::IntraLds, Scheme::IntraPermute, Scheme::Inter, Scheme::InterFp, Scheme::Diverse}) {
    ProtectedRun& run =
        runs.emplace_back(
                std::piecewise_construct, std::tuple(scheme),
                std::forward_as_tuple(Options{.scheme = scheme, .hash = Hash::Crc32},
                                      arguments.device, device.info().language, benchmark, inputs))
            .second;
    run.work.launch();
    expectSameBits(run.work.output(), original.output, nameOf(scheme));
    contenders.push_back(run.contender(nameOf(scheme), original.launches));
  }
  std::vector<Result> results =
      timeSideBySide(benchmark.name, contenders, arguments.quick ? 1 : 15);
  const auto meter = schedule::EnergyMeter::ofDevice(device.info());
  for (size_t index = 0; !arguments.quick && index < results.size(); ++index)
    results[index].joules = joulesPerLaunch(meter, contenders[index], original.launches);
  for (const auto& [scheme, run] : runs) {
    run.work.expectAllProtected();
    expectOnly(scheme, run.session.record());
  }
  return results;
}

/// Paired groups that leave a part of their work out, which the library does not offer.
class PartialRun {
 public:
  PartialRun(const std::shared_ptr<Device>& device, const Options& options, Omission omission,
             const Case& benchmark, const Original& original)
      : state_(device, runWithout(omission, options)) {
    const Language language = device->info().language;
    const std::string text = kernelSource(language);
    launch_.kernel = state_.protector->createKernel(
        std::make_shared<const ProgramSource>(language == Language::Ptx
                                                  ? ProgramSource{language, "module.ptx", text}
                                                  : captureSource(text, "")),
        benchmark.kernel,
        []() -> std::shared_ptr<DeviceKernel> { throw Error("a launch was not protected"); });
    launch_.grid = original.grid;
    const size_t bytes = original.bare.copyBytes();
    for (const DeviceArgument& value : original.bare.arguments()) {
      const bool isBuffer = !std::holds_alternative<std::string>(value);
      launch_.arguments.push_back(
          {value, isBuffer ? Region{std::make_shared<Allocation>(bytes), {0, bytes}} : Region{}});
    }
  }

  Contender contender(const std::string& variant, size_t launches) const {
    return {variant, [this, launches] {
              return millisecondsPerLaunch(
                  launches, [&] { state_.launch(launch_); }, [&] { state_.stream->settle(); });
            }};
  }

 private:
  static std::shared_ptr<Run> runWithout(Omission omission, const Options& options) {
    const auto run = std::make_shared<Run>(options, std::make_unique<Journal>());
    run->omission = omission;
    return run;
  }

  Internals::SessionState state_;
  PreparedLaunch launch_;
};

std::vector<Result> timeParts(const Arguments& arguments, const std::shared_ptr<Device>& device,
                              const Options& options, const Case& benchmark,
                              const Original& original) {
  std::vector<Contender> contenders{original.contender("original", original.kernel)};
  std::list<PartialRun> runs;
  for (const auto& [name, omission] :
       {std::pair("computation", Omission::Hashing), std::pair("+hashing", Omission::Communication),
        std::pair("+communication", Omission::Locking), std::pair("+locking", Omission::None)}) {
    const PartialRun& run = runs.emplace_back(device, options, omission, benchmark, original);
    // Some take fifty times as long as the original. The first launch compiles.
    const Contender single = run.contender(name, 1);
    single.measure();
    contenders.push_back(
        run.contender(name, arguments.quick ? 1 : launchesPerSample(single.measure())));
  }
  const std::string name =
      options.scheme == Scheme::Inter ? "inter" : formatted("N={}", options.fpEvery);
  return timeSideBySide(name, contenders, arguments.quick ? 1 : 5);
}

}  // namespace

std::vector<Result> multithreadingSuite(const Arguments& arguments, const DeviceInfo& /*device*/) {
  const std::shared_ptr<Device> device = openDevice(arguments.device);
  std::vector<Result> results;
  for (const Case& benchmark : multithreadingCases(arguments.onlyCase))
    std::ranges::move(timeSchemes(arguments, *device, benchmark), std::back_inserter(results));
  return results;
}

std::vector<Result> multithreadingPartsSuite(const Arguments& arguments, const DeviceInfo& info) {
  const std::shared_ptr<Device> device = openDevice(arguments.device);
  std::vector<Options> rows{{.scheme = Scheme::Inter}};
  for (const uint32_t every : {1, 2, 4, 6, 8}) {
    if (!arguments.quick || every == 2)
      rows.push_back({.scheme = Scheme::InterFp, .hash = Hash::Crc32, .fpEvery = every});
  }
  const std::vector<Case> cases = multithreadingCases(arguments.onlyCase);
  const double share = 1.0 / static_cast<double>(cases.size());
  std::vector<Result> means;
  for (const Case& benchmark : cases) {
    const Inputs inputs(sideFor(benchmark, info, arguments.quick));
    const Original original(*device, benchmark, inputs, arguments.quick);
    size_t index = 0;
    for (const Options& options : rows) {
      for (const Result& result : timeParts(arguments, device, options, benchmark, original)) {
        if (index == means.size())
          means.push_back({result.caseName, result.variant, 1, 1, 0, result.samples});
        Result& mean = means[index++];
        mean.medianMs *= std::pow(result.medianMs, share);
        mean.ratio *= std::pow(result.ratio, share);
        mean.spread = std::max(mean.spread, result.spread);
      }
    }
  }
  return means;
}

}  // namespace twofold::bench
