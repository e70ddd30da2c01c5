#include <algorithm>
#include <cmath>
#include <cstdio>
#include <random>

#include <twofold/error.h>

#include "cli/commands.h"
#include "cli/saved_cases.h"
#include "record/event_log.h"
#include "runtime/config/settings.h"
#include "runtime/units/quarantine.h"
#include "screen/screen.h"
#include "screen/views.h"
#include "support/files.h"
#include "support/outputs.h"
#include "support/text.h"

namespace twofold::cli {
namespace {

std::optional<screen::PlantedFault> parsePlantedFault(const std::string& text) {
  if (text.empty()) return std::nullopt;
  const FaultSpec fault = parseFaultSpec(text);
  if (!fault.unit || !fault.kernel.empty() || fault.replica || fault.group || fault.launch != 1)
    throw UsageError("a fault for a screen is unit=U or unit=U,bit=B");
  return screen::PlantedFault{*fault.unit, fault.bit};
}

std::vector<AvailableDevice> chooseDevices(const std::string& choice) {
  if (choice.empty() && !environmentValue("TWOFOLD_DEVICE"))
    return screen::physicalDevices(availableDevices());
  const std::shared_ptr<Device> device = openDevice(choice);
  return {{device->info(), [device] { return std::shared_ptr(device); }}};
}

screen::DeviceResult screenAndRecord(const std::shared_ptr<Device>& device, screen::Request request,
                                     std::span<const CaseWork> cases, Quarantine& quarantine,
                                     const EventLog& log) {
  const DeviceInfo& info = device->info();
  std::set<uint32_t> quarantined;
  request.onDisagreement = [&](uint32_t unit, const std::string& work) {
    const bool planted = request.fault && request.fault->unit == unit;
    log.unitDisagreed(info, unit, work, planted);
    if (!quarantined.insert(unit).second) return;
    const std::string reason =
        formatted("wrong in the {} work of a screen{}", work, planted ? ", as --fault asked" : "");
    printMessage(formatted("unit {} of {} was {}", unit, info.name, reason));
    try {
      quarantine.add(info, unit, reason);
    } catch (const UsageError& error) {
      // The finding matters more than the list.
      printMessage(error.what());
    }
  };
  log.deviceOpened(info);
  // They have failed before, so they come first.
  std::vector<screen::WorkResult> replayed;
  for (const CaseWork& replay : cases) {
    const screen::WorkResult& work = replayed.emplace_back(replay(device));
    for (const uint32_t unit : work.badUnits()) request.onDisagreement(unit, work.name);
  }
  screen::DeviceResult result = screen::screenDevice(*device, request);
  result.work.insert(result.work.begin(), replayed.begin(), replayed.end());
  log.screenFinished(info, nameOf(result.verdict()), result.badUnits());
  return result;
}

}  // namespace

int screenCommand(const ScreenArguments& arguments) {
  if (std::isnan(arguments.seconds)) throw UsageError("--seconds must be a number");
  const screen::Request request{.duration = screen::Seconds(arguments.seconds),
                                .seed = std::random_device()(),
                                .fault = parsePlantedFault(arguments.fault)};
  checkOutputs({{"--quarantine", arguments.quarantineFile, kCheckedByItsWriter},
                {"--log", arguments.logFile, FileKind::EventLog},
                {"--json", arguments.json, FileKind::ScreenResult}},
               arguments.cases);
  std::vector<CaseWork> cases;
  std::ranges::transform(arguments.cases, std::back_inserter(cases), loadCaseAsWork);
  Quarantine quarantine(arguments.quarantineFile);
  const EventLog log(arguments.logFile);
  const std::vector<AvailableDevice> devices = chooseDevices(arguments.device);
  std::vector<screen::DeviceResult> results;
  const Origin origin = currentOrigin();
  const auto save = [&](bool finished) {
    if (!arguments.json.empty())
      writeOutput(arguments.json, screen::toJson(results, request.fault, finished, origin));
  };
  // An earlier pass must not outlive an interruption. A stream gets one record only.
  if (!isStream(arguments.json)) save(false);

  for (const AvailableDevice& device : devices) {
    try {
      results.push_back(screenAndRecord(device.open(), request, cases, quarantine, log));
    } catch (const DriverError& error) {
      // A device that does not open must not keep the others from their test.
      results.push_back({.device = device.info, .work = {{.name = "all", .error = error.what()}}});
    }
    std::fputs(screen::describe(results.back()).c_str(), stdout);
    std::fflush(stdout);
  }
  const screen::Verdict verdict = screen::worstVerdict(results);
  if (request.fault && verdict != screen::Verdict::Fail) {
    throw UsageError(
        formatted("the fault never fired: no work ran on a unit {}", request.fault->unit));
  }
  save(true);
  if (verdict == screen::Verdict::Fail) return kExitMismatch;
  return verdict == screen::Verdict::Pass ? 0 : kExitUnprotected;
}

}  // namespace twofold::cli
