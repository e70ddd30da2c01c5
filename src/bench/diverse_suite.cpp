#include <cstring>
#include <list>

#include <twofold/session.h>

#include "bench/bare_run.h"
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

Range rangeOf(const Grid& grid) {
  const Extent local = grid.local.value_or(Extent{});
  return {{grid.global.begin(), grid.global.begin() + grid.dimensions},
          {local.begin(), local.begin() + grid.dimensions}};
}

void expectSameBits(std::span<const std::byte> output, const std::vector<float>& original,
                    const std::string& variant) {
  if (std::memcmp(output.data(), static_cast<const void*>(original.data()), output.size()) != 0) {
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

struct ProtectedRun {
  ProtectedRun(Scheme chosen, const std::string& device, const std::string& source,
               const Case& benchmark, const Inputs& inputs)
      : scheme(nameOf(chosen)),
        session({.scheme = chosen}, device),
        kernel(session.createKernel(source, benchmark.kernel)),
        range(rangeOf(benchmark.grid(inputs.n))),
        output(session.createBuffer(inputs.a.size() * sizeof(float))),
        arguments{upload(inputs.a), upload(inputs.b), output, inputs.n} {}

  Buffer upload(const std::vector<float>& data) {
    const Buffer buffer = session.createBuffer(data.size() * sizeof(float));
    session.write(buffer, std::as_bytes(std::span(data)));
    return buffer;
  }

  void launch() { session.launch(kernel, range, arguments); }

  void expectOutput(const std::vector<float>& original) {
    std::vector<std::byte> bytes(output.size());
    session.read(output, bytes);
    expectSameBits(bytes, original, scheme);
  }

  void expectAllProtected() const {
    for (const KernelRecord& record : session.record().kernels) {
      if (!record.unprotectedReason) continue;
      throw Error(formatted("{} is not protected by {}: {}", record.name, scheme,
                            *record.unprotectedReason));
    }
  }

  std::string scheme;
  Session session;
  Kernel kernel;
  Range range;
  Buffer output;
  std::vector<Argument> arguments;
};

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
    expectSameBits(std::as_bytes(std::span<const float>(bare.output())), original, "round-trip");
    contenders.push_back({"round-trip", [&, launchLifted] {
                            return millisecondsPerLaunch(launches, launchLifted, finish);
                          }});
  }
  std::list<ProtectedRun> runs;
  for (const Scheme scheme : {Scheme::Diverse, Scheme::DiverseFull, Scheme::Twice}) {
    ProtectedRun& run = runs.emplace_back(scheme, arguments.device, source, benchmark, inputs);
    run.launch();
    run.expectOutput(original);
    contenders.push_back({run.scheme, [&run, launches] {
                            return millisecondsPerLaunch(
                                launches, [&] { run.launch(); }, [&] { run.session.finish(); });
                          }});
  }
  const std::vector<Result> results =
      timeSideBySide(benchmark.name, contenders, arguments.quick ? 1 : 15);
  for (const ProtectedRun& run : runs) run.expectAllProtected();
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
