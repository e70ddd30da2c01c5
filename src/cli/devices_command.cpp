#include <algorithm>
#include <cstdio>

#include "cli/commands.h"
#include "device/cuda/available.h"
#include "device/devices.h"
#include "device/opencl/device.h"
#include "launcher/environment.h"
#include "report/table.h"
#include "runtime/kernels/compiler_client.h"
#include "runtime/protector.h"
#include "runtime/units/probes.h"
#include "support/text.h"

namespace twofold::cli {
namespace {

const char* unitIdSource(Architecture architecture) {
  switch (architecture) {
    case Architecture::X86: return "logical CPU, from rdtscp";
    case Architecture::Nvidia: return "SM, from %smid; the two SMs of a TPC stay on one side";
    case Architecture::Intel:
      return "dual subslice; never run on such a device, only compiled for it";
    case Architecture::Amd:
      return "compute unit, from HW_ID; never run on such a device, only compiled for it";
    case Architecture::Arm: return "shader core, from arm_get_core_id; never run on such a device";
    case Architecture::Unknown: break;
  }
  return "none";
}

void addSplit(Protector& protector, std::vector<TableRow>& rows) {
  const bool partitioned = protector.units().placingFor(Scheme::Diverse) == Placing::Partitions;
  rows.push_back({"placement", partitioned ? "partition" : "self"});
  if (!protector.device().info().hasUnitIds()) return;
  ReplicaUnits units;
  if (partitioned) {
    units = probePartitions(protector.device(), protector.run().kernels);
  } else {
    for (const uint32_t unit : probeUnits(protector.device(), protector.run().kernels)) {
      if (const uint32_t side = protector.units().sides().at(unit); side < 2)
        units.at(side).push_back(unit);
    }
  }
  for (size_t replica = 0; replica < 2; ++replica) {
    rows.push_back({formatted("replica {}", replica),
                    formatted("{}: {}", counted(units.at(replica).size(), "unit", "units"),
                              describeRanges(units.at(replica)))});
  }
  if (units[0].empty() || units[1].empty() ||
      std::ranges::find_first_of(units[0], units[1]) != units[0].end()) {
    throw Unprotectable(ReasonCode::NoPlacement,
                        "its sides are not disjoint; check CPU affinity and POCL_AFFINITY");
  }
}

std::vector<TableRow> whatIsMissing(const std::vector<AvailableDevice>& devices,
                                    const Cache& cache) {
  std::vector<TableRow> rows;
  const auto check = [&](const char* ability, const std::function<void()>& attempt) {
    try {
      attempt();
    } catch (const Error& error) {
      rows.push_back({ability, error.what()});
    }
  };
  const auto isCuda = [](const AvailableDevice& device) {
    return device.info.language == Language::Ptx;
  };
  if (std::ranges::none_of(devices, isCuda)) rows.push_back({"CUDA", cuda::whyNoDevices()});
  check("OpenCL", opencl::availableDevices);
  check("all but --bundle", [] { runCompiler({}); });
  const TemporaryDirectory directory;
  check("run, inject", [&] { libraryToPreload("libtwofold-intercept.so", directory.path()); });
  check("govern", requireGovernor);
  if (!cache.folderForCupy())
    rows.push_back(
        {"the cache", "it cannot be written, so every run compiles; set TWOFOLD_CACHE_DIR"});
  return rows;
}

}  // namespace

int devicesCommand(const Options& options) {
  const auto run = std::make_shared<Run>(options, std::make_unique<Journal>());
  std::vector<std::string> problems;
  const std::vector<AvailableDevice> devices = availableDevices();
  for (size_t index = 0; index < devices.size(); ++index) {
    const DeviceInfo& info = devices[index].info;
    std::vector<TableRow> rows{{"driver", info.driver},
                               {"units", std::to_string(info.units)},
                               {"unit id", unitIdSource(info.target.architecture)}};
    try {
      Protector protector(devices[index].open(), run);
      addSplit(protector, rows);
    } catch (const Error& error) {
      problems.push_back(formatted("device {}: {}", index, error.what()));
    }
    std::fputs(formatted("device {}: {}\n{}", index, printable(info.name), formatTable(rows, "ll"))
                   .c_str(),
               stdout);
  }
  if (const std::vector<TableRow> missing = whatIsMissing(devices, run->kernels.cache());
      !missing.empty())
    std::fputs(("cannot work here:\n" + formatTable(missing, "ll")).c_str(), stdout);
  std::fflush(stdout);
  for (const std::string& problem : problems) printMessage(problem);
  return problems.size() < devices.size() ? 0 : kExitOwnError;
}

}  // namespace twofold::cli
