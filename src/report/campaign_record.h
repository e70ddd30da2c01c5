// What a fault campaign found, and its JSON.
#pragma once

#include <twofold/campaign.h>

#include "report/criteria.h"
#include "support/origin.h"

namespace twofold {

class JsonField;

/// The share of wrong results that proposed guards should cover.
inline constexpr double kDefaultCoverage = 0.99;

/// Shards belong together if these are equal.
struct CampaignIdentity {
  std::vector<std::string> command;
  std::string scheme;
  std::string placement;
  bool checkpoint = false;
  FaultModel model = FaultModel::Transient;
  uint64_t seed = 0;
  /// Of all shards together. Trials are numbered from 0.
  uint64_t trials = 0;
  /// How a trial's data is judged, in words: "exact", or the tolerance or command.
  std::string judgedBy;
  /// A digest of what the reference run launched.
  std::string workload;
  /// A digest of the kernels' code, and of the files that judge. Empty if it is not known, which
  /// fits any.
  std::string code;

  bool operator==(const CampaignIdentity& other) const;
};

/// One call of `twofold inject`. A campaign that was resumed, or merged from shards, has several.
struct Sitting {
  Origin origin;
  /// These are of its reference run.
  std::vector<DeviceRecord> devices;
  std::vector<ProcessRecord> processes;
};

struct CampaignRecord {
  CampaignIdentity identity;
  /// The names of the devices that ran its trials.
  std::vector<std::string> devices;
  /// The launches of one reference run that could get faults.
  uint64_t launches = 0;
  /// The names of their kernels. Empty in a record of an earlier release.
  std::vector<std::string> kernels;
  /// The kernels that could not, each with its launches in one run and the reason.
  std::vector<KernelRecord> notInjected;
  /// Those that got faults under another scheme than the campaign's, such as `none`.
  std::vector<KernelRecord> underOtherSchemes;
  /// The finished ones, in order of their numbers.
  std::vector<Trial> trials;
  /// The earliest first. Empty in a record of an earlier release.
  std::vector<Sitting> sittings;
  /// No part of its identity, so the same trials can be judged anew.
  Criteria criteria;
  /// The longest in a run without the injector, which would take a verdict before the program asks.
  std::optional<double> faultFreeVerdictSeconds;
};

/// Whether it ran without protection, to show what protection buys.
bool isControl(const CampaignRecord& record);

/// Whether it has the trials of all shards.
bool isComplete(const CampaignRecord& record);

/// Such as "3,250-499", shortened if that is long.
std::string describeMissingTrials(const CampaignRecord& record);

std::string toJson(const CampaignRecord& record);

/// Throws a UsageError that names the file and the cause.
CampaignRecord parseCampaignRecord(const std::string& text, const std::string& fileName);
CampaignRecord readCampaignRecord(const JsonField& root);

/// One line of JSON, with its line end.
std::string toJsonLine(const Trial& trial);
/// Nothing, if the line is damaged.
std::optional<Trial> parseTrialLine(std::string_view line);

/// Empty if they are equal; otherwise such as "their seeds differ (1 and 2)".
std::string differenceBetween(const CampaignIdentity& one, const CampaignIdentity& other);

/// For a terminal: the outcomes with their intervals, also by kernel and buffer, and which buffers
/// to guard.
std::string summarise(const CampaignRecord& record, double coverage = kDefaultCoverage);

}  // namespace twofold
