// A campaign's record on disk. Each finished trial is appended at once to a file beside it, named
// with ".trials", which goes when the record has taken them in. So nothing that interrupts the
// campaign loses one.
#pragma once

#include "report/campaign_record.h"
#include "support/files.h"

namespace twofold::campaign {

class CampaignFile {
 public:
  /// Reads what an earlier start left. With an empty path it keeps nothing.
  CampaignFile(std::string path, const std::vector<std::string>& inputs);
  CampaignFile(const CampaignFile&) = delete;
  CampaignFile& operator=(const CampaignFile&) = delete;
  ~CampaignFile();

  /// Adds the trials that were finished before. Throws a UsageError rather than overwrite part of
  /// another campaign.
  void begin(CampaignRecord& record);
  void append(const Trial& trial) const;
  void save(const CampaignRecord& record) const;

 private:
  void keepEarlier() const;

  std::string path_;
  std::string trialsPath_;
  std::optional<CampaignRecord> earlier_;
  FileDescriptor trials_;
};

}  // namespace twofold::campaign
