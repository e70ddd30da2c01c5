#include "record/journal_reader.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>

#include "record/journal.h"
#include "record/journal_entry.h"
#include "support/fault_json.h"

namespace twofold {
namespace {

constexpr const char* kNoVerdict = "the process ended before these launches were checked";
constexpr const char* kDamaged = "a process wrote over its journal, so launches may be missing";

template <class Value>
Value take(std::span<const std::byte>& bytes) {
  if (bytes.size() < sizeof(Value)) throw Error(kDamaged);
  Value value{};
  std::memcpy(&value, bytes.data(), sizeof value);
  bytes = bytes.subspan(sizeof value);
  return value;
}

template <class Value>
void addOnce(std::vector<Value>& values, const Value& value) {
  if (std::ranges::count(values, value) == 0) values.push_back(value);
}

template <class Value>
std::optional<Value> optionalAt(const Json& object, const char* key) {
  const Json& value = object.at(key);
  return value.is_null() ? std::nullopt : std::optional(value.get<Value>());
}

std::string textAt(const Json& object, const char* key) {
  return optionalAt<std::string>(object, key).value_or("");
}

double secondsOf(uint64_t nanoseconds) { return 1e-9 * static_cast<double>(nanoseconds); }

FaultRecord faultFrom(const Json& json) {
  return {.kind = textAt(json, "kind"),
          .kernel = textAt(json, "kernel"),
          .launch = json.at("launch").get<uint64_t>(),
          .groups = optionalAt<std::array<uint32_t, 2>>(json, "groups"),
          .units = json.at("units").get<ReplicaUnits>(),
          .description = textAt(json, "description"),
          .device = textAt(json, "device"),
          .recovered = json.at("recovered").get<bool>(),
          .diagnosis = textAt(json, "diagnosis"),
          .quarantined = json.at("quarantined").get<std::vector<uint32_t>>(),
          .resolution = textAt(json, "resolution"),
          .secondsToVerdict = json.at("seconds_to_verdict").get<double>(),
          .secondsToRecovery = optionalAt<double>(json, "seconds_to_recovery"),
          .evidence = json.at("evidence").get<std::vector<std::string>>(),
          .deviceUuid = textAt(json, "device_uuid"),
          .process = optionalAt<uint32_t>(json, "pid").value_or(0),
          .badUnits = json.at("bad_units").get<std::vector<uint32_t>>(),
          .step = textAt(json, "step"),
          .raised = json.at("raised").get<bool>(),
          .besidePlanted = json.at("beside_planted").get<bool>()};
}

// A process has several journals if it links the library too.
void addProcess(const Json& json, std::vector<ProcessRecord>& processes) {
  const ProcessRecord process{json.at("pid").get<uint32_t>(), optionalAt<uint64_t>(json, "rank"),
                              textAt(json, "program"), textAt(json, "program_hash")};
  const auto key = [](const ProcessRecord& each) {
    return std::tie(each.id, each.rank, each.program);
  };
  if (std::ranges::count(processes, key(process), key) == 0) processes.push_back(process);
}

void addDevice(const Json& json, RunRecord& record) {
  const std::string uuid = textAt(json, "uuid");
  addOnce(record.devices,
          {textAt(json, "name"), uuid, textAt(json, "pci_address"), textAt(json, "driver")});
  const auto user = std::ranges::find(record.processes.rbegin(), record.processes.rend(),
                                      json.at("pid").get<uint32_t>(), &ProcessRecord::id);
  if (user != record.processes.rend() && !uuid.empty()) addOnce(user->deviceUuids, uuid);
}

void replaceFault(const FaultRecord& fault, std::vector<FaultRecord>& faults) {
  const auto key = [](const FaultRecord& each) {
    return std::tie(each.process, each.kernel, each.launch);
  };
  const auto earlier = std::ranges::find(faults.rbegin(), faults.rend(), key(fault), key);
  if (earlier != faults.rend()) *earlier = fault;
}

// The launches that got their verdict, and the others.
std::array<KernelRecord, 2> rowsOf(const Json& json, const KernelCounters& counters) {
  KernelRecord checked{.name = textAt(json, "name"),
                       .scheme = textAt(json, "scheme"),
                       .device = textAt(json, "device"),
                       .deviceUuid = textAt(json, "device_uuid"),
                       .library = textAt(json, "library")};
  KernelRecord others = checked;
  checked.route = textAt(json, "route");
  checked.launches = counters.verdicts;
  checked.units = {unitsInMask(counters.unitMasks[0]), unitsInMask(counters.unitMasks[1])};
  checked.verdictLatency = {
      secondsOf(counters.latencyNanoseconds / std::max<uint64_t>(counters.verdicts, 1)),
      secondsOf(counters.longestLatencyNanoseconds)};
  checked.twinGaps = counters.twinGaps;

  others.launches = counters.launches - std::min(counters.launches, counters.verdicts);
  const std::string code = textAt(json, "reason_code");
  others.reasonCode = code.empty() ? nameOf(ReasonCode::NoVerdict) : code;
  others.unprotectedReason = code.empty() ? kNoVerdict : textAt(json, "reason");
  others.sampling = {counters.samples, counters.skips, counters.unexplained,
                     secondsOf(counters.comparedNanoseconds),
                     secondsOf(counters.overheadNanoseconds)};

  if (counters.timings != 0) {
    const double mean = secondsOf(counters.nanoseconds) / static_cast<double>(counters.timings);
    for (KernelRecord* row : {&checked, &others})
      row->seconds = mean * static_cast<double>(row->launches);
  }
  return {checked, others};
}

}  // namespace

void JournalReader::merge(std::span<const std::byte> segment) {
  try {
    while (segment.size() >= sizeof(EntryHeader)) {
      std::span<const std::byte> start = segment;
      const uint32_t size = take<EntryHeader>(start).size;
      if (size == 0) return;
      std::atomic_thread_fence(std::memory_order_acquire);
      if (size > segment.size()) throw Error(kDamaged);
      mergeEntry(segment.first(size));
      segment = segment.subspan(size);
    }
  } catch (const Error&) {
    addOnce<std::string>(record_.gaps, kDamaged);
  } catch (const Json::exception&) {
    addOnce<std::string>(record_.gaps, kDamaged);
  }
}

size_t endOfEntries(std::span<const std::byte> segment, size_t known) {
  while (segment.size() - known >= sizeof(EntryHeader)) {
    std::span<const std::byte> start = segment.subspan(known);
    const uint32_t size = take<EntryHeader>(start).size;
    if (size == 0 || size > segment.size() - known) break;
    known += size;
  }
  return known;
}

void JournalReader::mergeEntry(std::span<const std::byte> entry) {
  const EntryKind kind = take<EntryHeader>(entry).kind;
  const auto counters = kind == EntryKind::Kernel ? take<KernelCounters>(entry) : KernelCounters{};
  const std::string_view text(reinterpret_cast<const char*>(entry.data()), entry.size());
  // Its objects are flat, and the parser would copy one that is nested deeply by recursion.
  const Json json =
      Json::parse(text.substr(0, text.find('\0')), [](int depth, Json::parse_event_t, const Json&) {
        return depth <= 3 ? true : throw Error(kDamaged);
      });
  switch (kind) {
    case EntryKind::Process: return addProcess(json, record_.processes);
    case EntryKind::Device: return addDevice(json, record_);
    case EntryKind::Kernel:
      for (const KernelRecord& row : rowsOf(json, counters)) addLaunches(row);
      return;
    case EntryKind::Fault: return record_.faults.push_back(faultFrom(json));
    case EntryKind::Resolution: return replaceFault(faultFrom(json), record_.faults);
    case EntryKind::Planted: ++record_.plantedFaults; return;
    case EntryKind::Note: return addOnce(record_.notes, textAt(json, "text"));
    case EntryKind::Gap: return addOnce(record_.gaps, textAt(json, "text"));
    case EntryKind::Stop: return addOnce(record_.stops, textAt(json, "text"));
  }
  throw Error(kDamaged);
}

void JournalReader::addLaunches(const KernelRecord& more) {
  if (more.launches == 0 && more.sampling == Sampling()) return;
  (more.unprotectedReason ? record_.unprotectedLaunches : record_.protectedLaunches) +=
      more.launches;
  const auto [place, isNew] =
      rows_.try_emplace({more.name, more.scheme, more.device, more.deviceUuid, more.reasonCode,
                         more.unprotectedReason.value_or(""), more.route, more.library},
                        record_.kernels.size());
  if (isNew) return record_.kernels.push_back(more);
  KernelRecord& row = record_.kernels.at(place->second);
  if (more.verdictLatency) {
    const Latency earlier = row.verdictLatency.value_or(Latency{});
    const double share =
        static_cast<double>(more.launches) / static_cast<double>(row.launches + more.launches);
    row.verdictLatency = {std::lerp(earlier.meanSeconds, more.verdictLatency->meanSeconds, share),
                          std::max(earlier.longestSeconds, more.verdictLatency->longestSeconds)};
  }
  std::ranges::transform(row.twinGaps, more.twinGaps, row.twinGaps.begin(), std::plus());
  row.launches += more.launches;
  row.sampling += more.sampling;
  if (more.seconds) row.seconds = row.seconds.value_or(0) + *more.seconds;
  for (size_t replica = 0; replica < 2; ++replica) {
    std::vector<uint32_t> units;
    std::ranges::set_union(row.units.at(replica), more.units.at(replica),
                           std::back_inserter(units));
    row.units.at(replica) = units;
  }
}

}  // namespace twofold
