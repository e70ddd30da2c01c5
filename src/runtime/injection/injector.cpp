#include "runtime/injection/injector.h"

#include <cstring>

#include <fcntl.h>
#include <nlohmann/json.hpp>

#include "support/digest.h"
#include "support/text.h"

namespace twofold {
namespace fs = std::filesystem;
using nlohmann::json;

// NOLINTBEGIN(readability-identifier-naming): the library's names
using BlockWords = std::array<uint32_t, sizeof(InjectionBlock) / sizeof(uint32_t)>;
static void to_json(json& out, const InjectionBlock& block) {
  out = std::bit_cast<BlockWords>(block);
}
static void from_json(const json& in, InjectionBlock& block) {
  block = std::bit_cast<InjectionBlock>(in.get<BlockWords>());
}
// NOLINTEND(readability-identifier-naming)

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PlannedFault, model, process, kernel, launch, role, argument,
                                   inMirror, moment, block, buffer, site, description)

struct Injector::Finding {
  json fields;
};

namespace {

// These files live for one run. CBOR, because names and data need not be UTF-8.
constexpr const char* kOrderFile = "order";

fs::path findingsFile(const fs::path& directory, uint32_t process) {
  return directory / formatted("findings-{}", process);
}

std::string toCbor(const json& fields) {
  std::string bytes;
  json::to_cbor(fields, bytes);
  return bytes;
}

void takeInFault(const json& fields, Findings& findings) {
  if (!fields.at("resolves") || findings.faults.empty()) findings.faults.emplace_back();
  FaultRecord& fault = findings.faults.back();
  fault.description = fields.at("fault");
  fault.resolution = fields.at("resolution");
  fault.secondsToVerdict = fields.at("verdict");
  fault.recovered = fields.at("recovered");
  if (fault.recovered) fault.secondsToRecovery = fields.at("recovery");
}

void takeIn(const json& fields, Findings& findings) {
  if (fields.contains("fired") && !std::exchange(findings.fired, true)) {
    findings.site = fields.at("fired");
    findings.sourceLine = fields.at("line");
    if (fields.contains("unit")) findings.unit = fields.at("unit");
  }
  if (fields.contains("stop")) findings.stop = fields.at("stop");
  if (fields.contains("fault")) takeInFault(fields, findings);
  if (fields.contains("digest")) findings.digests.push_back(fields.at("digest"));
  if (fields.contains("data")) findings.data.push_back(fields.at("data"));
  if (fields.contains("code")) findings.code.insert(fields.at("code").get<std::string>());
  if (fields.contains("unseen")) findings.unseenResults[fields.at("unseen")] = fields.at("how");
  if (fields.contains("seen")) findings.unseenResults.erase(fields.at("seen").get<std::string>());
  if (fields.contains("obstacle")) findings.obstacle = fields.at("obstacle");
  if (fields.contains("breach")) findings.breach = fields.at("breach");
  if (fields.contains("launch")) {
    ++findings.launches[fields.at("launch")];
    findings.mostTurns = std::max<uint32_t>(findings.mostTurns, fields.at("turns"));
    const std::string device = fields.at("device");
    if (std::ranges::count(findings.devices, device) == 0) findings.devices.push_back(device);
  }
  if (fields.contains("weight")) findings.weight += fields.at("weight").get<double>();
  if (fields.contains("trial")) findings.planned[fields.at("trial")] = fields.at("planned");
}

uint64_t hashOf(const std::string& text) {
  return std::stoull(digest({text}).substr(0, 16), nullptr, 16);
}

}  // namespace

void writeOrder(const fs::path& directory, const InjectionOrder& order) {
  json fields{{"model", order.model},
              {"seed", order.seed},
              {"surveyed", order.surveyedTrials},
              {"keeps_data", order.keepsData},
              {"allows_uncontained", order.allowsUncontained}};
  if (order.fault) fields["fault"] = *order.fault;
  replaceFile(directory / kOrderFile, toCbor(fields));
}

Findings readFindings(const fs::path& directory, uint64_t seed) {
  Findings findings;
  for (uint32_t process = 0; fs::exists(findingsFile(directory, process)); ++process) {
    const std::string file = readFile(findingsFile(directory, process), SIZE_MAX);
    std::map<uint64_t, PlannedFault> earlier = std::exchange(findings.planned, {});
    const double earlierWeight = findings.weight;
    // A process that was killed may have left part of one.
    uint64_t size = 0;
    for (std::string_view rest = file; rest.size() >= sizeof size; rest.remove_prefix(size)) {
      std::memcpy(&size, rest.data(), sizeof size);
      rest.remove_prefix(sizeof size);
      if (size > rest.size()) break;
      takeIn(json::from_cbor(rest.substr(0, size)), findings);
    }
    for (auto& [trial, fault] : earlier) {
      if (Dice({seed, trial, process}).fraction() * findings.weight < earlierWeight)
        findings.planned[trial] = std::move(fault);
    }
  }
  return findings;
}

Injector::Injector(const fs::path& directory) {
  const json fields = json::from_cbor(readFile(directory / kOrderFile));
  order_ = {.model = fields.at("model"),
            .seed = fields.at("seed"),
            .surveyedTrials = fields.at("surveyed"),
            .keepsData = fields.at("keeps_data"),
            .allowsUncontained = fields.at("allows_uncontained")};
  if (fields.contains("fault")) order_.fault = fields.at("fault").get<PlannedFault>();
  for (;; ++process_) {
    file_ = FileDescriptor(open(findingsFile(directory, process_).c_str(),
                                O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (file_) return;
    if (errno != EEXIST) throwSystemError("cannot write to " + directory.string());
  }
}

Findings Injector::restart(InjectionOrder order) {
  const std::scoped_lock lock(mutex_);
  order_ = std::move(order);
  ++runNumber_;
  return std::exchange(findings_, {});
}

Injection Injector::variant() const {
  if (order_.model == FaultModel::Transient) return Injection::Transient;
  return order_.model == FaultModel::Memory ? Injection::Memory : Injection::Stuck;
}

void Injector::note(const Finding& finding) {
  const std::scoped_lock lock(mutex_);
  if (!file_ || finding.fields.contains("weight")) takeIn(finding.fields, findings_);
  if (!file_) return;
  const std::string bytes = toCbor(finding.fields);
  const uint64_t size = bytes.size();
  writeAll(file_.get(), std::string(reinterpret_cast<const char*>(&size), sizeof size) + bytes,
           "the trial's findings");
}

void Injector::noteFired(const std::string& site, std::optional<uint32_t> unit,
                         const std::string& sourceLine) {
  Finding finding{{{"fired", site}, {"line", sourceLine}}};
  if (unit) finding.fields["unit"] = *unit;
  note(finding);
}

void Injector::noteStop(Stop stop) {
  note({{{"stop", stop}}});
  throw FaultContained(stop == Stop::LoopBudget ? "a kernel used up its loop budget"
                                                : "a kernel trapped, or left its launch's memory");
}

void Injector::noteBreach(const DriverError& error) {
  const std::string breach =
      formatted("the driver failed under fault injection ({})", error.what());
  note({{{"breach", breach}}});
  throw Error(breach);
}

void Injector::noteFault(const FaultRecord& fault, bool resolvesLast) {
  note({{{"fault", fault.description},
         {"resolves", resolvesLast},
         {"resolution", fault.resolution},
         {"verdict", fault.secondsToVerdict},
         {"recovered", fault.recovered},
         {"recovery", fault.secondsToRecovery.value_or(0)}}});
}

void Injector::observe(std::span<const std::byte> bytes) {
  const std::string_view data(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  Finding finding{{{"digest", digest({data})}}};
  if (order_.keepsData) finding.fields["data"] = data;
  note(finding);
}

void Injector::noteCode(std::string_view bytes) {
  if (!order_.fault) note({{{"code", digest({bytes})}}});
}

void Injector::noteUnseenResults(const std::string& key, const std::string& how) {
  if (!order_.fault) note({{{"unseen", formatted("{} {}", process_, key)}, {"how", how}}});
}

void Injector::noteResultsSeen(const std::string& key) {
  if (!order_.fault) note({{{"seen", formatted("{} {}", process_, key)}}});
}

void Injector::refuse(const std::string& obstacle) {
  note({{{"obstacle", obstacle}}});
  throw UsageError(obstacle);
}

void Injector::beforeUncontainedLaunch(const std::string& kernel, const std::string& reason,
                                       bool onCpu) {
  if (onCpu || order_.allowsUncontained) return;
  refuse(
      formatted("kernel {} cannot be contained ({}), so corrupt data could make it hang or crash "
                "the GPU; --allow-uncontained accepts that risk",
                kernel, reason));
}

void Injector::noteSurveyed(const std::string& kernel, const std::string& device, uint32_t turns) {
  note({{{"launch", kernel}, {"device", device}, {"turns", turns}}});
}

void Injector::offer(const PlannedFault& place, double weight,
                     const std::function<void(Dice&, PlannedFault&)>& draw) {
  if (weight <= 0) return;
  const std::scoped_lock lock(mutex_);
  note({{{"weight", weight}}});
  const uint64_t key = Dice({order_.seed, process_, hashOf(place.kernel), place.launch,
                             static_cast<uint64_t>(place.role), place.argument})
                           .next();
  for (const uint64_t trial : order_.surveyedTrials) {
    Dice dice({key, trial});
    if (dice.fraction() * findings_.weight >= weight) continue;
    PlannedFault fault = place;
    fault.model = order_.model;
    fault.process = process_;
    draw(dice, fault);
    note({{{"trial", trial}, {"planned", fault}}});
  }
}

}  // namespace twofold
