#include "cli/saved_cases.h"

#include <cstdio>

#include <twofold/error.h>

#include "cli/commands.h"
#include "device/devices.h"
#include "runtime/config/settings.h"
#include "support/symbols.h"
#include "support/terminal.h"
#include "support/text.h"

#ifdef TWOFOLD_HAS_CUDA
#include "runtime/sampling/cuda/case_runner.h"

namespace twofold::cli {
namespace {

// Without a choice, the device on which it failed, or else the first of CUDA's.
std::shared_ptr<cuda::CudaDevice> chooseDevice(const std::string& choice, const std::string& uuid) {
  std::shared_ptr<Device> device;
  if (!choice.empty()) device = openDevice(choice);
  for (const AvailableDevice& one : device ? std::vector<AvailableDevice>() : availableDevices()) {
    if (one.info.language == Language::Ptx && (!device || one.info.uuid == uuid))
      device = one.open();
  }
  if (!device || device->info().language != Language::Ptx)
    throw UsageError("a case needs a CUDA device; 'twofold devices' lists them");
  return std::static_pointer_cast<cuda::CudaDevice>(device);
}

void print(const std::string& line) { std::puts(printable(line).c_str()); }

}  // namespace

CaseWork loadCaseAsWork(const std::string& file) {
  constexpr uint32_t kRuns = 2;
  return [name = std::filesystem::path(file).filename().string(),
          saved = std::make_shared<cuda::TestCase>(cuda::loadTestCase(file))](
             const std::shared_ptr<Device>& device) {
    screen::WorkResult result{.name = printable(name)};
    if (device->info().language != Language::Ptx) {
      result.unavailable = "it needs CUDA";
      return result;
    }
    try {
      for (const cuda::UnitRuns& one :
           cuda::runOnEachUnit(*saved, std::static_pointer_cast<cuda::CudaDevice>(device), kRuns))
        result.units[one.unit] = {one.runs, one.deviations};
      result.rounds = kRuns;
    } catch (const Error& error) {
      result.error = error.what();
    }
    return result;
  };
}

int replayCommand(const ReplayArguments& arguments) {
  const cuda::TestCase saved = cuda::loadTestCase(arguments.file);
  const std::shared_ptr<cuda::CudaDevice> device = chooseDevice(arguments.device, saved.deviceUuid);
  const std::vector<cuda::UnitRuns> units = cuda::runOnEachUnit(saved, device, arguments.runs);
  print(formatted("kernel:   {}", readableName(saved.symbol)));
  print(formatted("saved:    {} on {}, {} {}", saved.time, saved.host, saved.device,
                  saved.deviceUuid));
  print(formatted("finding:  {}", saved.finding));
  print(formatted("replayed: {} times on each of the {} units of {} {}", arguments.runs,
                  units.size(), device->info().name, device->info().uuid));
  std::vector<uint32_t> bad;
  for (const cuda::UnitRuns& one : units) {
    if (one.deviations == 0) continue;
    bad.push_back(one.unit);
    print(formatted("unit {} was wrong in {} of {} runs", one.unit, one.deviations, one.runs));
  }
  if (bad.empty()) print("all units agree");
  return bad.empty() ? 0 : kExitMismatch;
}

}  // namespace twofold::cli

#else

namespace twofold::cli {

constexpr const char* kNoCuda = "a case needs CUDA, and this Twofold was built without it";

CaseWork loadCaseAsWork(const std::string& /*file*/) { throw UsageError(kNoCuda); }
int replayCommand(const ReplayArguments& /*arguments*/) { throw UsageError(kNoCuda); }

}  // namespace twofold::cli

#endif
