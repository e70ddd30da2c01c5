#include <list>

#include "bench/case_in_session.h"
#include "bench/original.h"
#include "bench/suites.h"
#include "device/devices.h"
#include "runtime/config/settings.h"
#include "runtime/kernels/compiler_client.h"

namespace twofold::bench {
namespace {

// Large enough to fill the device and, but for the products, to overflow its caches.
int sideFor(const Case& benchmark, const DeviceInfo& device, bool quick) {
  if (quick) return 64;
  if (device.isCpu) return benchmark.cubic ? 384 : 2048;
  return benchmark.cubic ? 2048 : 8192;
}

// Lifted and printed again, with no protection.
std::shared_ptr<DeviceKernel> roundTrip(Device& device, const std::string& ptx,
                                        const std::string& name) {
  const CompileResult result = runCompiler({{.language = Language::Ptx, .text = ptx},
                                            device.info().target,
                                            {.wrapping = Wrapping::None},
                                            name});
  return device.build(result.code, {})->kernel(name);
}

std::vector<Result> timeCase(const Arguments& arguments, const std::shared_ptr<Device>& device,
                             const Case& benchmark, const Inputs& inputs) {
  const Original original(*device, benchmark, inputs, arguments.quick);
  const BareRun& bare = original.bare;
  std::vector<Contender> contenders{original.contender("original", original.kernel)};
  if (device->info().language == Language::Ptx) {
    const auto lifted = roundTrip(*device, kernelSource(Language::Ptx), benchmark.kernel);
    bare.queue().zero(*bare.buffers()[2], 0, bare.copyBytes());
    original.launch(*lifted);
    expectSameBits(bare.output(), original.output, "round-trip");
    contenders.push_back(original.contender("round-trip", lifted));
  }
  std::list<ProtectedRun> runs;
  for (const Scheme scheme : {Scheme::Diverse, Scheme::DiverseFull, Scheme::Twice}) {
    ProtectedRun& run = runs.emplace_back(Options{.scheme = scheme}, arguments.device,
                                          device->info().language, benchmark, inputs);
    run.work.launch();
    expectSameBits(run.work.output(), original.output, nameOf(scheme));
    contenders.push_back(run.contender(nameOf(scheme), original.launches));
  }
  const std::vector<Result> results =
      timeSideBySide(benchmark.name, contenders, arguments.quick ? 1 : 15);
  for (const ProtectedRun& run : runs) run.work.expectAllProtected();
  return results;
}

}  // namespace

std::vector<Result> diverseSuite(const Arguments& arguments, const DeviceInfo& device) {
  const std::shared_ptr<Device> opened = openDevice(arguments.device);
  std::map<int, Inputs> inputs;
  std::vector<Result> results;
  for (const Case& benchmark : casesNamed(arguments.onlyCase)) {
    const int side = sideFor(benchmark, device, arguments.quick);
    const auto timed =
        timeCase(arguments, opened, benchmark, inputs.try_emplace(side, side).first->second);
    results.insert(results.end(), timed.begin(), timed.end());
  }
  return results;
}

}  // namespace twofold::bench
