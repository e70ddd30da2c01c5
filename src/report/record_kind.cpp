#include "report/record_kind.h"

#include <twofold/error.h>

#include "support/text.h"

namespace twofold {

RecordKind kindOf(const JsonField& root, const std::string& fileName) {
  const auto foreign = [&](const std::string& why) {
    return UsageError(
        formatted("{} is not a record of a run, a screen or a campaign: {}", fileName, why));
  };
  const auto format = root.has("format") ? root.find("format") : std::nullopt;
  if (!format) throw foreign(R"(it has no "format")");
  if (!format->isCount() || format->count() == 0)
    throw foreign(R"(its "format" is not written as a plain number from 1 up)");
  if (format->count() > kRecordFormat) {
    throw UsageError(
        formatted("{} has format {}, and this Twofold reads format {}; use a later one", fileName,
                  format->count(), kRecordFormat));
  }
  if (const auto kind = root.find("kind"); kind && kind->isText()) {
    if (kind->text() == "run" || kind->text() == "watch") return RecordKind::Run;
    if (kind->text() == "campaign") return RecordKind::Campaign;
    throw foreign(formatted("its kind is '{}'", kind->text()));
  }
  if (root.has("screened")) return RecordKind::Screen;
  if (root.has("identity")) return RecordKind::Campaign;
  if (root.has("launches")) return RecordKind::Run;
  if (root.has("outcomes")) return RecordKind::Campaign;
  throw foreign(root.has("results") ? "it holds a benchmark's results"
                                    : R"(it has neither "launches" nor "outcomes")");
}

}  // namespace twofold
