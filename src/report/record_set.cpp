#include "report/record_set.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <map>
#include <set>
#include <thread>
#include <tuple>

#include <twofold/error.h>

#include "report/record_head.h"
#include "report/record_kind.h"
#include "report/run_reader.h"
#include "support/files.h"
#include "support/text.h"

namespace twofold {
namespace fs = std::filesystem;
namespace {

struct Shard {
  std::string file;
  CampaignRecord record;
};

// Shards have the same key, and campaigns are shown in its order.
auto keyOf(const CampaignIdentity& identity) {
  constexpr std::array kSchemes{"none", "twice", "diverse", "diverse-full"};
  const auto rank = std::ranges::find(kSchemes, schemeNameIn(identity.scheme)) - kSchemes.begin();
  return std::tuple(rank, identity.scheme, identity.placement != "same", identity.placement,
                    identity.checkpoint, identity.model);
}

// So that the order of the shards cannot decide whether the campaign passes.
void keepStricterDemands(CampaignRecord& merged, const CampaignRecord& shard) {
  for (const auto limit : {&Criteria::maxEscapes, &Criteria::verdictSeconds}) {
    std::optional<double>& kept = merged.criteria.*limit;
    if (const std::optional<double> other = shard.criteria.*limit)
      kept = std::min(kept.value_or(*other), *other);
  }
  merged.faultFreeVerdictSeconds =
      std::max(merged.faultFreeVerdictSeconds, shard.faultFreeVerdictSeconds);
  for (const auto list : {&CampaignRecord::notInjected, &CampaignRecord::underOtherSchemes}) {
    std::vector<KernelRecord>& kept = merged.*list;
    for (const KernelRecord& kernel : shard.*list) {
      const auto known = std::ranges::find(kept, kernel.name, &KernelRecord::name);
      if (known == kept.end()) {
        kept.push_back(kernel);
      } else if (kernel.acceptedBecause.empty()) {
        known->acceptedBecause.clear();
      }
    }
  }
}

CampaignEntry merge(std::vector<Shard>& shards) {
  const Shard& first = shards.front();
  CampaignEntry merged{.record = {.identity = first.record.identity,
                                  .launches = first.record.launches,
                                  .kernels = first.record.kernels,
                                  .notInjected = first.record.notInjected,
                                  .underOtherSchemes = first.record.underOtherSchemes,
                                  .criteria = first.record.criteria}};
  CampaignRecord& record = merged.record;
  std::map<uint64_t, const Shard*> owners;
  for (Shard& shard : shards) {
    const std::string difference = differenceBetween(record.identity, shard.record.identity);
    if (!difference.empty()) {
      throw UsageError(formatted("{} and {} are not shards of one campaign: {}", first.file,
                                 shard.file, difference));
    }
    if (record.identity.code.empty()) record.identity.code = shard.record.identity.code;
    keepStricterDemands(record, shard.record);
    for (Trial& trial : shard.record.trials) {
      if (const auto [owner, isNew] = owners.emplace(trial.number, &shard); !isNew) {
        throw UsageError(formatted("{} and {} cannot be merged: both hold trial {}",
                                   owner->second->file, shard.file, trial.number));
      }
      record.trials.push_back(std::move(trial));
    }
    for (const std::string& device : shard.record.devices) {
      if (std::ranges::count(record.devices, device) == 0) record.devices.push_back(device);
    }
    std::ranges::move(shard.record.sittings, std::back_inserter(record.sittings));
    merged.files.push_back(shard.file);
  }
  std::ranges::sort(record.trials, {}, &Trial::number);
  std::ranges::sort(record.devices);
  std::ranges::sort(record.sittings, {}, [](const Sitting& sitting) {
    return std::tie(sitting.origin.started, sitting.origin.host);
  });
  return merged;
}

/// What is kept of one file.
struct Reading {
  std::string file;
  bool isFromFolder = false;
  /// Why it could not be read, if so.
  std::string problem;
  RecordKind kind = RecordKind::Run;
  bool isWatch = false;
  bool isIncomplete = false;
  std::vector<DeviceHistory> devices;
  /// Only of the first few runs, and of those with a fault.
  std::optional<RunOutcome> run;
  std::optional<CampaignRecord> shard;
};

constexpr size_t kMostRunsInFull = 10;

void noteRun(Reading& reading, const RunOutcome& outcome) {
  reading.devices = historiesIn(outcome, reading.file);
  reading.isWatch = outcome.watch.has_value();
  reading.isIncomplete = !outcome.programStatus;
}

// Gives those that must be read whole: all of them, unless the runs are too many to be shown.
std::vector<Reading*> skim(std::vector<Reading>& readings) {
  std::vector<Reading*> all;
  std::vector<Reading*> rest;
  for (Reading& reading : readings) {
    all.push_back(&reading);
    if (const auto head = readHeadOfRun(reading.file)) {
      noteRun(reading, *head);
    } else {
      rest.push_back(&reading);
    }
  }
  return all.size() - rest.size() > kMostRunsInFull ? rest : all;
}

void read(Reading& reading, std::atomic<size_t>& runsSoFar) {
  const std::string& file = reading.file;
  const JsonField root = JsonField::parse(decodeText(readFile(file, kMaxRecordBytes), file), file);
  reading.kind = kindOf(root, file);
  if (reading.kind == RecordKind::Campaign) {
    reading.shard = readCampaignRecord(root);
  } else if (reading.kind == RecordKind::Screen) {
    reading.devices = historiesInScreen(root, file);
    reading.isIncomplete = root["verdict"].text() == "running";
  } else {
    RunOutcome outcome = readRunRecord(root);
    noteRun(reading, outcome);
    if (++runsSoFar <= kMostRunsInFull || !outcome.record.faults.empty())
      reading.run = std::move(outcome);
  }
}

void readSideBySide(const std::vector<Reading*>& readings) {
  constexpr size_t kMostThreads = 16;
  std::atomic<size_t> next = 0;
  std::atomic<size_t> runsSoFar = 0;
  const auto work = [&] {
    for (size_t index = next++; index < readings.size(); index = next++) {
      try {
        read(*readings[index], runsSoFar);
      } catch (const UsageError& error) {
        readings[index]->problem = error.what();
      }
    }
  };
  const size_t threads =
      std::min({kMostThreads, readings.size(), size_t{std::thread::hardware_concurrency()}});
  std::vector<std::future<void>> helpers;
  for (size_t index = 1; index < threads; ++index) helpers.push_back(std::async(work));
  work();
  for (std::future<void>& helper : helpers) helper.get();
}

Fleet fleetOf(std::vector<Reading>& readings) {
  Fleet fleet;
  std::vector<DeviceHistory> histories;
  for (Reading& reading : readings) {
    if (!reading.problem.empty()) fleet.unreadable.push_back(reading.problem);
    if (!reading.problem.empty() || reading.shard) continue;
    ++(reading.kind == RecordKind::Screen ? fleet.screens
       : reading.isWatch                  ? fleet.watches
                                          : fleet.runs);
    fleet.incomplete += reading.isIncomplete ? 1 : 0;
    fleet.withoutDevice += reading.devices.empty() ? 1 : 0;
    std::ranges::move(reading.devices, std::back_inserter(histories));
  }
  fleet.devices = mergeHistories(std::move(histories));
  return fleet;
}

bool isWorthShowing(const Fleet& fleet) {
  const size_t runs = fleet.runs + fleet.watches;
  return fleet.screens > 0 || !fleet.unreadable.empty() || runs > kMostRunsInFull ||
         (runs > 1 && fleet.devices.size() > 1);
}

std::vector<RunEntry> evidenceAgainstWorst(const Fleet& fleet, std::vector<RunEntry> runs) {
  std::vector<RunEntry> worst;
  for (const DeviceHistory& device : fleet.devices) {
    if (device.health() >= Health::Untested || worst.size() == kMostRunsInFull) break;
    const auto run = std::ranges::find(runs, device.evidence, &RunEntry::file);
    if (run == runs.end() || run->outcome.record.faults.empty()) continue;
    worst.push_back(std::move(*run));
    runs.erase(run);
  }
  return worst;
}

std::vector<std::string> filesBelow(const std::string& folder) {
  std::vector<std::string> files;
  try {
    // A link may lead back to a folder above it.
    std::set<fs::path> entered{fs::canonical(folder)};
    for (fs::recursive_directory_iterator entry(folder,
                                                fs::directory_options::follow_directory_symlink);
         entry != fs::end(entry); ++entry) {
      std::error_code ignored;
      if (entry->is_directory(ignored) && !entered.insert(fs::canonical(*entry)).second)
        entry.disable_recursion_pending();
      const bool leadsNowhere = entry->is_symlink(ignored) && !entry->exists(ignored);
      if (leadsNowhere || (entry->path().extension() == ".json" && entry->is_regular_file(ignored)))
        files.push_back(entry->path());
    }
  } catch (const fs::filesystem_error& error) {
    throw UsageError(formatted("cannot list all of {}: {}", folder, error.code().message()));
  }
  if (files.empty()) throw UsageError(folder + " holds no file whose name ends in .json");
  std::ranges::sort(files);
  return files;
}

}  // namespace

std::vector<std::string> filesIn(const std::vector<std::string>& paths) {
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    std::error_code ignored;
    if (fs::is_directory(path, ignored)) {
      std::ranges::move(filesBelow(path), std::back_inserter(files));
    } else {
      files.push_back(path);
    }
  }
  return files;
}

RecordSet readRecords(const std::vector<std::string>& paths) {
  std::vector<Reading> readings;
  std::set<fs::path> named;
  for (const std::string& path : paths) {
    for (const std::string& file : filesIn({path})) {
      std::error_code isMissing;
      if (named.insert(fs::canonical(file, isMissing)).second || isMissing)
        readings.push_back({file, file != path});
    }
  }
  readSideBySide(skim(readings));
  const bool readAny = std::ranges::count(readings, "", &Reading::problem) > 0;

  RecordSet records;
  std::map<decltype(keyOf({})), std::vector<Shard>> campaigns;
  for (Reading& reading : readings) {
    if (!reading.problem.empty() && !(reading.isFromFolder && readAny))
      throw UsageError(reading.problem);
    if (reading.run) records.runs.push_back({reading.file, std::move(*reading.run)});
    if (!reading.shard) continue;
    std::vector<Shard>& shards = campaigns[keyOf(reading.shard->identity)];
    shards.push_back({reading.file, std::move(*reading.shard)});
  }
  for (auto& [key, shards] : campaigns) records.campaigns.push_back(merge(shards));
  Fleet fleet = fleetOf(readings);
  if (fleet.runs + fleet.watches > kMostRunsInFull)
    records.runs = evidenceAgainstWorst(fleet, std::move(records.runs));
  if (isWorthShowing(fleet)) records.fleet = std::move(fleet);
  return records;
}

}  // namespace twofold
