#include <cstring>
#include <list>

#include "bench/bare_run.h"
#include "bench/case_in_session.h"
#include "bench/suites.h"
#include "runtime/compiler_client.h"
#include "runtime/devices.h"
#include "runtime/settings.h"
#include "support/text.h"

namespace twofold::bench {
namespace {

// Large enough to fill the device and, but for the products, to overflow its caches.
int sideFor(const Case& benchmark, const DeviceInfo& device, bool quick) {
  if (quick) return 64;
  if (device.isCpu) return benchmark.cubic ? 384 : 2048;
  return benchmark.cubic ? 2048 : 8192;
}

void expectSameBits(const std::vector<float>& output, const std::vector<float>& original,
                    const std::string& variant) {
  if (std::memcmp(static_cast<const void*>(output.data()), original.data(),
                  output.size() * sizeof(float)) != 0) {
    throw Error(formatted("the output under {} differs from the original kernel's", variant));
  }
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
  const std::string source = kernelSource(device->info().language);
  const BareRun bare(*device, inputs, 1);
  const auto kernel = device->build(source, {})->kernel(benchmark.kernel);
  const auto launch = [&] {
    bare.queue().launch(*kernel, bare.arguments(), benchmark.grid(inputs.n));
  };
  const auto finish = [&] { bare.queue().finish(); };
  launch();
  const std::vector<float> original = bare.output();
  benchmark.verify(inputs, original, "original");
  const size_t launches =
      arguments.quick ? 1 : launchesPerSample(millisecondsPerLaunch(1, launch, finish));

  std::vector<Contender> contenders{
      {"original", [&] { return millisecondsPerLaunch(launches, launch, finish); }}};
  if (device->info().language == Language::Ptx) {
    const auto lifted = roundTrip(*device, source, benchmark.kernel);
    const auto launchLifted = [&, lifted] {
      bare.queue().launch(*lifted, bare.arguments(), benchmark.grid(inputs.n));
    };
    bare.queue().zero(*bare.buffers()[2], 0, bare.copyBytes());
    launchLifted();
    expectSameBits(bare.output(), original, "round-trip");
    contenders.push_back({"round-trip", [&, launchLifted] {
                            return millisecondsPerLaunch(launches, launchLifted, finish);
                          }});
  }
  std::list<ProtectedRun> runs;
  for (const Scheme scheme : {Scheme::Diverse, Scheme::DiverseFull, Scheme::Twice}) {
    ProtectedRun& run = runs.emplace_back(Options{.scheme = scheme}, arguments.device,
                                          device->info().language, benchmark, inputs);
    run.work.launch();
    expectSameBits(run.work.output(), original, nameOf(scheme));
    contenders.push_back(run.contender(nameOf(scheme), launches));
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
