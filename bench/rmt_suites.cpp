#include <list>

#include "bench/case_in_session.h"
#include "bench/original.h"
#include "bench/suites.h"
#include "device/devices.h"
#include "realtime/schedule/energy.h"
#include "runtime/config/settings.h"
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

}  // namespace

std::vector<Result> multithreadingSuite(const Arguments& arguments, const DeviceInfo& /*device*/) {
  const std::shared_ptr<Device> device = openDevice(arguments.device);
  std::vector<Result> results;
  for (const Case& benchmark : multithreadingCases(arguments.onlyCase))
    std::ranges::move(timeSchemes(arguments, *device, benchmark), std::back_inserter(results));
  return results;
}

}  // namespace twofold::bench
