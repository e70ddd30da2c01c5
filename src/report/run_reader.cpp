#include "report/run_reader.h"

#include <algorithm>
#include <limits>
#include <set>

#include "report/origin_reader.h"
#include "report/sampling.h"
#include "support/text.h"

namespace twofold {
namespace {

// Far beyond any real count, and small enough that sums do not wrap.
constexpr uint64_t kMostEvents = uint64_t{1} << 48;

uint64_t readCount(const JsonField& field, uint64_t most = kMostEvents) {
  if (field.count() > most) field.reject("is too large");
  return field.count();
}

uint32_t readId(const JsonField& field) {
  return static_cast<uint32_t>(readCount(field, std::numeric_limits<uint32_t>::max()));
}

template <size_t Size>
auto readArray(const JsonField& field, auto readElement) {
  const std::vector<JsonField> elements = field.elements();
  if (elements.size() != Size) field.reject(formatted("does not have {} entries", Size));
  std::array<decltype(readElement(field)), Size> values{};
  std::ranges::transform(elements, values.begin(), readElement);
  return values;
}

std::vector<uint32_t> readUnits(const JsonField& field) {
  std::set<uint32_t> units;
  for (const JsonField& unit : field.elements()) units.insert(readId(unit));
  return {units.begin(), units.end()};
}

ReplicaUnits readReplicaUnits(const JsonField& owner) {
  const auto units = owner.find("units");
  return units && !units->elements().empty() ? readArray<2>(*units, readUnits) : ReplicaUnits{};
}

Sampling readSampling(const JsonField& field) {
  return {readCount(field["samples"]), readCount(field["skips"]), readCount(field["unexplained"]),
          field["compared_seconds"].seconds(), field["overhead_seconds"].seconds()};
}

KernelRecord readKernel(const JsonField& field) {
  KernelRecord kernel{.name = field["name"].text(),
                      .scheme = field.textOr("scheme"),
                      .device = field.textOr("device"),
                      .launches = readCount(field["launches"]),
                      .units = readReplicaUnits(field),
                      .seconds = field.secondsAt("seconds"),
                      .deviceUuid = field.textOr("device_uuid"),
                      .reasonCode = field.textOr("reason_code"),
                      .route = field.textOr("route"),
                      .library = field.textOr("library"),
                      .acceptedBecause = field.textOr("accepted_because")};
  if (const auto reason = field.find("unprotected_reason"))
    kernel.unprotectedReason = reason->text();
  if (const auto latency = field.find("verdict_latency")) {
    kernel.verdictLatency = {(*latency)["mean_seconds"].seconds(),
                             (*latency)["longest_seconds"].seconds()};
  }
  if (const auto gaps = field.find("twin_gaps")) {
    kernel.twinGaps = readArray<std::tuple_size_v<TwinGaps>>(
        *gaps, [](const JsonField& gap) { return readCount(gap); });
  }
  if (const auto sampling = field.find("sampling")) kernel.sampling = readSampling(*sampling);
  return kernel;
}

FaultRecord readFault(const JsonField& field) {
  FaultRecord fault{.kind = field["kind"].text(),
                    .kernel = field["kernel"].text(),
                    .launch = field["launch"].count(),
                    .units = readReplicaUnits(field),
                    .description = field["description"].text(),
                    .device = field.textOr("device"),
                    .diagnosis = field.textOr("diagnosis"),
                    .resolution = field.textOr("resolution"),
                    .secondsToVerdict = field.secondsAt("seconds_to_verdict").value_or(0),
                    .secondsToRecovery = field.secondsAt("seconds_to_recovery"),
                    .deviceUuid = field.textOr("device_uuid"),
                    .process = readProcessId(field),
                    .step = field.textOr("step")};
  if (const auto evidence = field.find("evidence")) fault.evidence = evidence->texts();
  if (const auto groups = field.find("groups")) fault.groups = readArray<2>(*groups, readId);
  if (const auto recovered = field.find("recovered")) fault.recovered = recovered->flag();
  if (const auto raised = field.find("raised")) fault.raised = raised->flag();
  if (const auto beside = field.find("beside_planted")) fault.besidePlanted = beside->flag();
  if (const auto units = field.find("quarantined")) fault.quarantined = readUnits(*units);
  const auto badUnits = field.find("bad_units");
  fault.badUnits = badUnits ? readUnits(*badUnits) : fault.quarantined;
  return fault;
}

void expectCount(const JsonField& stated, uint64_t found, const char* source) {
  if (stated.count() != found)
    stated.reject(formatted("is {}, but {} give {}", stated.count(), source, found));
}

void readLaunches(const JsonField& root, RunRecord& record) {
  for (const JsonField& field : root["kernels"].elements()) {
    const KernelRecord& kernel = record.kernels.emplace_back(readKernel(field));
    (kernel.unprotectedReason ? record.unprotectedLaunches : record.protectedLaunches) +=
        kernel.launches;
  }
  const JsonField launches = root["launches"];
  if (record.kernels.empty()) {
    record.protectedLaunches = readCount(launches["protected"]);
    record.unprotectedLaunches = readCount(launches["unprotected"]);
  }
  expectCount(launches["protected"], record.protectedLaunches, "its kernels");
  expectCount(launches["unprotected"], record.unprotectedLaunches, "its kernels");
  expectCount(launches["total"], record.protectedLaunches + record.unprotectedLaunches,
              "its parts");
}

void readFaults(const JsonField& faults, RunOutcome& outcome) {
  if (const auto events = faults.find("events")) {
    for (const JsonField& event : events->elements())
      outcome.record.faults.push_back(readFault(event));
    const FaultCounts counts = faultCountsOf(outcome);
    expectCount(faults["detected"], counts.detected, "its events");
    expectCount(faults["recovered"], counts.recovered, "its events");
  } else {
    outcome.unlistedFaults = {readCount(faults["detected"]), readCount(faults["recovered"])};
    if (outcome.unlistedFaults.recovered > outcome.unlistedFaults.detected)
      faults["recovered"].reject("is more than faults.detected");
  }
  if (const auto planted = faults.find("planted")) outcome.record.plantedFaults = planted->count();
  const auto requested = faults.find("requested");
  outcome.faultRequested = requested ? requested->flag() : outcome.record.plantedFaults > 0;
}

std::optional<int> readStatus(const JsonField& root) {
  if (const auto status = root.find("program_status"))
    return static_cast<int>(readCount(*status, 255));
  // Null says that the run had not ended. A record without the key does not say so.
  return root.has("program_status") ? std::nullopt : std::optional(0);
}

}  // namespace

RunOutcome readRunRecord(const JsonField& root) {
  RunOutcome outcome{.scheme = root.textOr("scheme"),
                     .programStatus = readStatus(root),
                     .placement = root.textOr("placement"),
                     .policy = root.textOr("policy"),
                     .origin = readOrigin(root),
                     .elapsedSeconds = root.secondsAt("elapsed_seconds"),
                     .isOwnRecord = !root.has("program_status")};
  outcome.record.devices = readDevices(root);
  outcome.record.processes = readProcesses(root);
  if (const auto command = root.find("command")) outcome.command = command->texts();
  if (const auto notes = root.find("notes")) outcome.record.notes = notes->texts();
  if (const auto stops = root.find("stops")) outcome.record.stops = stops->texts();
  if (const auto gaps = root.find("gaps")) outcome.record.gaps = gaps->texts();
  const std::set<std::string> gaps(outcome.record.gaps.begin(), outcome.record.gaps.end());
  std::erase_if(outcome.record.notes, [&](const std::string& note) { return gaps.contains(note); });
  readLaunches(root, outcome.record);
  readFaults(root["faults"], outcome);
  if (const auto kind = root.find("kind"); kind && kind->isText() && kind->text() == "watch") {
    const JsonField watch = root["watch"];
    outcome.watch = {watch["budget"].share(), watch["scratch_bytes"].count()};
    expectCount(watch["samples"], totalsOf(outcome.record).sampling.samples, "its kernels");
  }
  if (outcome.scheme.empty() && !outcome.record.kernels.empty())
    outcome.scheme = outcome.record.kernels.front().scheme;
  const std::string verdict = verdictNameOf(outcome);
  if (const auto stated = root.find("verdict"); stated && stated->text() != verdict)
    stated->reject(formatted("is '{}', but its counts give '{}'", stated->text(), verdict));
  return outcome;
}

}  // namespace twofold
