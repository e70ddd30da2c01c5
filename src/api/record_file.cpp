#include <twofold/record_file.h>

#include "runtime/own_record.h"
#include "support/files.h"
#include "support/outputs.h"

namespace twofold {

void saveRecord(const std::string& path, const RunRecord& record, const Options& options) {
  requireReplaceable("saveRecord", path, FileKind::RunRecord);
  writeOutput(path, ownRecordAsJson(record, options));
}

}  // namespace twofold
