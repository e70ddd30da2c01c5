#include "campaign/campaign_file.h"

#include <algorithm>
#include <map>

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "report/record_kind.h"
#include "support/outputs.h"
#include "support/terminal.h"
#include "support/text.h"

namespace twofold::campaign {
namespace fs = std::filesystem;

CampaignFile::CampaignFile(std::string path, const std::vector<std::string>& inputs)
    : path_(std::move(path)), trialsPath_(path_ + ".trials") {
  checkOutputs({{"--report", path_, FileKind::CampaignRecord}}, inputs);
  if (path_.empty() || isStream(path_)) return;
  checkOutputs({{"--report", trialsPath_, FileKind::CampaignTrials}}, inputs);
  trials_ =
      FileDescriptor(open(trialsPath_.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (!trials_) throwSystemError("cannot write " + path_);
  // Some network file systems have no locks.
  if (flock(trials_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    throw UsageError(
        formatted("another campaign is writing {}; give each shard its own file", path_));
  const std::vector<std::string> lines =
      split(readAll(trials_.get(), trialsPath_, kMaxRecordBytes), "\n");
  try {
    earlier_ = parseCampaignRecord(readFile(path_, kMaxRecordBytes), path_);
  } catch (const UsageError& error) {
    if (lines.empty()) return;
    throw UsageError(
        formatted("{} holds finished trials, but their record is unusable ({}); delete "
                  "it to start again",
                  trialsPath_, error.what()));
  }
  std::map<uint64_t, Trial> known;
  for (Trial& trial : earlier_->trials) known[trial.number] = std::move(trial);
  for (const std::string& line : lines) {
    const std::optional<Trial> trial = parseTrialLine(line);
    if (trial && trial->number < earlier_->identity.trials) known[trial->number] = *trial;
  }
  earlier_->trials.clear();
  for (auto& [number, trial] : known) earlier_->trials.push_back(std::move(trial));
}

CampaignFile::~CampaignFile() {
  std::error_code ignored;
  if (trials_ && fs::is_empty(trialsPath_, ignored)) fs::remove(trialsPath_, ignored);
}

void CampaignFile::begin(CampaignRecord& record) {
  if (earlier_ && earlier_->identity == record.identity) {
    record.trials = std::move(earlier_->trials);
    // A sitting that finds nothing left to do has no part in the trials.
    if (isComplete(record) && !earlier_->sittings.empty()) record.sittings.clear();
    record.sittings.insert(record.sittings.begin(), earlier_->sittings.begin(),
                           earlier_->sittings.end());
    for (const std::string& device : earlier_->devices) {
      if (std::ranges::count(record.devices, device) == 0) record.devices.push_back(device);
    }
  } else if (earlier_ && !earlier_->trials.empty() &&
             earlier_->trials.size() < earlier_->identity.trials) {
    throw UsageError(
        formatted("{} holds part of another campaign: {}; delete it, or choose another file", path_,
                  differenceBetween(earlier_->identity, record.identity)));
  } else if (earlier_ && !earlier_->trials.empty()) {
    keepEarlier();
  }
  if (trials_) save(record);
}

// It may have taken hours, and the new one begins empty.
void CampaignFile::keepEarlier() const {
  const std::string kept = path_ + ".previous";
  requireReplaceable("--report", kept, FileKind::CampaignRecord);
  const bool isInOneFile = fs::is_empty(trialsPath_);
  writeOutput(kept, isInOneFile ? readFile(path_, kMaxRecordBytes) : toJson(*earlier_));
  printMessage(formatted("{} held another campaign, which is now in {}", path_, kept));
}

void CampaignFile::append(const Trial& trial) const {
  if (trials_) writeAll(trials_.get(), toJsonLine(trial), trialsPath_);
}

void CampaignFile::save(const CampaignRecord& record) const {
  if (path_.empty()) return;
  writeOutput(path_, toJson(record));
  if (trials_ && ftruncate(trials_.get(), 0) != 0) throwSystemError("cannot empty " + trialsPath_);
}

}  // namespace twofold::campaign
