#include "report/record_set.h"

#include <algorithm>
#include <map>
#include <tuple>

#include <twofold/error.h>

#include "report/record_kind.h"
#include "report/run_reader.h"
#include "support/files.h"
#include "support/text.h"

namespace twofold {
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

CampaignEntry merge(std::vector<Shard>& shards) {
  const Shard& first = shards.front();
  CampaignEntry merged{.record = {.identity = first.record.identity,
                                  .launches = first.record.launches,
                                  .notInjected = first.record.notInjected}};
  CampaignRecord& record = merged.record;
  std::map<uint64_t, const Shard*> owners;
  for (Shard& shard : shards) {
    const std::string difference = differenceBetween(record.identity, shard.record.identity);
    if (!difference.empty()) {
      throw UsageError(formatted("{} and {} are not shards of one campaign: {}", first.file,
                                 shard.file, difference));
    }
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

}  // namespace

RecordSet readRecords(const std::vector<std::string>& files) {
  RecordSet records;
  std::map<decltype(keyOf({})), std::vector<Shard>> campaigns;
  for (const std::string& file : files) {
    const JsonField root =
        JsonField::parse(decodeText(readFile(file, kMaxRecordBytes), file), file);
    if (kindOf(root, file) == RecordKind::Run) {
      records.runs.push_back({file, readRunRecord(root)});
    } else {
      Shard shard{file, readCampaignRecord(root)};
      std::vector<Shard>& shards = campaigns[keyOf(shard.record.identity)];
      shards.push_back(std::move(shard));
    }
  }
  for (auto& [key, shards] : campaigns) records.campaigns.push_back(merge(shards));
  return records;
}

}  // namespace twofold
