#include "monitor/metrics.h"

#include <algorithm>

#include "record/reason.h"
#include "report/sampling.h"
#include "support/text.h"

namespace twofold {
namespace {

struct Metric {
  const char* name;
  const char* type;
  const char* help;
};

constexpr Metric kRunning{"running", "gauge", "1 while the job runs, and 0 after it."};
constexpr Metric kHeartbeat{"heartbeat_timestamp_seconds", "gauge", "When these were written."};
constexpr Metric kGaps{"gaps", "gauge", "Reasons for which part of the job was not seen."};
constexpr Metric kBudget{"budget_ratio", "gauge", "The share of time that sampling may add."};
constexpr Metric kLaunches{"launches_total", "counter", "Kernel launches."};
constexpr Metric kCompared{"compared_launches_total", "counter",
                           "Launches that were protected or sampled."};
constexpr Metric kComparedShare{"compared_ratio", "gauge",
                                "Their share of the device's time, or of its launches."};
constexpr Metric kLeftOut{"left_out_launches_total", "counter",
                          "Launches that could not be protected or sampled."};
constexpr Metric kOverhead{"overhead_seconds_total", "counter", "The time that sampling added."};
constexpr Metric kUnexplained{"unexplained_samples_total", "counter",
                              "Samples that differed with no sign of a fault."};
constexpr Metric kMismatches{"mismatches_total", "counter", "Faults that were detected."};
constexpr Metric kRecovered{"recovered_total", "counter", "Faults that were recovered."};
constexpr Metric kBadUnits{"bad_units", "gauge", "How many units faults were traced to."};
constexpr Metric kBadUnit{"bad_unit_info", "gauge", "1 for each of those units."};

// The format wants all samples of a metric together.
class Exposition {
 public:
  void add(const Metric& metric, const std::string& labels, const auto& value) {
    std::string& text = texts_[metric.name];
    if (text.empty())
      text = formatted("# HELP twofold_{0} {1}\n# TYPE twofold_{0} {2}\n", metric.name, metric.help,
                       metric.type);
    text += formatted("twofold_{}{{{}}} {}\n", metric.name, labels.substr(1), value);
  }

  std::string text() const {
    std::string all;
    for (const auto& [name, text] : texts_) all += text;
    return all;
  }

 private:
  std::map<std::string_view, std::string> texts_;
};

// With a comma in front. Prometheus takes an empty value for an absent label.
std::string label(const char* name, const std::string& value) {
  if (value.empty()) return "";
  std::string escaped;
  for (const char letter : printable(value)) {
    if (letter == '\\' || letter == '"') escaped += '\\';
    escaped += letter;
  }
  return formatted(",{}=\"{}\"", name, escaped);
}

std::string labelsOf(const DeviceRecord& device, const std::vector<std::string>& gpuUuids) {
  // NVML writes a PCI domain with eight digits, and knows no API in a name.
  const std::string padding = device.pciAddress.find(':') == 4 ? "0000" : "";
  const std::string model = device.name.substr(0, device.name.rfind(" (CUDA)"));
  const auto gpu = std::ranges::find(gpuUuids, device.uuid);
  const std::string number = gpu == gpuUuids.end() ? "" : std::to_string(gpu - gpuUuids.begin());
  return label("gpu", number) + label("UUID", device.uuid) +
         label("pci_bus_id", padding + device.pciAddress) +
         label("device", number.empty() ? "" : "nvidia" + number) + label("modelName", model);
}

void addFaults(Exposition& out, const std::string& labels, const RunRecord& record,
               const DeviceRecord& device) {
  FaultCounts counts;
  std::map<uint32_t, std::optional<uint64_t>> ranksOfUnits;
  for (const FaultRecord& fault : record.faults) {
    if (!isSameDevice(device, fault.device, fault.deviceUuid)) continue;
    ++counts.detected;
    counts.recovered += fault.recovered ? 1 : 0;
    for (const uint32_t unit : fault.badUnits)
      ranksOfUnits.emplace(unit, rankOf(record, fault.process));
  }
  out.add(kMismatches, labels, counts.detected);
  out.add(kRecovered, labels, counts.recovered);
  out.add(kBadUnits, labels, ranksOfUnits.size());
  for (const auto& [unit, rank] : ranksOfUnits)
    out.add(kBadUnit,
            labels + label("unit", std::to_string(unit)) +
                label("rank", rank ? std::to_string(*rank) : ""),
            1);
}

void addLeftOut(Exposition& out, const std::string& labels, const RunRecord& record,
                const DeviceRecord& device) {
  std::map<std::string, uint64_t> launches;
  for (const KernelRecord& kernel : record.kernels) {
    // Launches that await their verdict come and go, as a counter must not.
    if (kernel.unprotectedReason && !isNotSampled(kernel) &&
        kernel.reasonCode != nameOf(ReasonCode::NoVerdict) &&
        isSameDevice(device, kernel.device, kernel.deviceUuid)) {
      launches[kernel.reasonCode] += kernel.launches;
    }
  }
  for (const auto& [code, count] : launches)
    out.add(kLeftOut, labels + label("reason", code), count);
}

}  // namespace

std::string toMetrics(const RunOutcome& outcome, const MetricsContext& context) {
  const RunRecord& record = outcome.record;
  const std::string job = label("hostname", outcome.origin.host) + label("hpc_job", context.job) +
                          label("mode", outcome.watch ? "watch" : "run") +
                          label("pid", std::to_string(context.process));
  Exposition out;
  out.add(kRunning, job, outcome.programStatus ? 0 : 1);
  out.add(kHeartbeat, job, formatted("{:.3f}", context.nowSeconds));
  out.add(kGaps, job, record.gaps.size());
  if (outcome.watch) out.add(kBudget, job, outcome.watch->budget);
  for (const auto& [device, work] : totalsByDevice(record)) {
    const std::string labels = labelsOf(device, context.gpuUuids) + job;
    out.add(kLaunches, labels, work.launches);
    out.add(kCompared, labels, work.compared());
    out.add(kComparedShare, labels, work.comparedShare());
    addLeftOut(out, labels, record, device);
    addFaults(out, labels, record, device);
    if (!outcome.watch) continue;
    out.add(kOverhead, labels, work.sampling.overheadSeconds);
    out.add(kUnexplained, labels, work.sampling.unexplained);
  }
  return out.text();
}

}  // namespace twofold
