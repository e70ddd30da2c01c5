#include "launcher/unmatched_settings.h"

#include <algorithm>

#include <twofold/error.h>

#include "runtime/config/schemes.h"
#include "runtime/units/quarantine.h"
#include "support/symbols.h"
#include "support/text.h"

namespace twofold {
namespace {

// A record has readable names, and a rule may give a symbol.
bool mayHaveMatched(const KernelRule& rule, const RunRecord& record) {
  const bool isPatternOfSymbols =
      rule.pattern.starts_with("_Z") && rule.pattern.find_first_of("*?[") != std::string::npos;
  return isPatternOfSymbols || std::ranges::any_of(record.kernels, [&](const KernelRecord& kernel) {
           return kernelMatches(kernel.name, rule.pattern) ||
                  kernel.name == readableName(rule.pattern);
         });
}

// A fleet's list names thousands of devices.
std::optional<std::string> noteOnQuarantine(const std::string& file, const RunRecord& record) {
  constexpr size_t kMostNamed = 3;
  std::vector<std::string> uuids;
  std::ranges::transform(record.devices, std::back_inserter(uuids), &DeviceRecord::uuid);
  std::vector<std::string> keys;
  try {
    keys = Quarantine(file).keysOtherThan(uuids);
  } catch (const UsageError& error) {
    return error.what();
  }
  if (keys.empty()) return std::nullopt;
  const size_t others = keys.size() - std::min(keys.size(), kMostNamed);
  keys.resize(keys.size() - others);
  return formatted("the quarantine list names devices that this run did not use: {}{}",
                   join(keys, ", "), others > 0 ? formatted(" and {} more", others) : "");
}

}  // namespace

std::vector<std::string> notesOnUnmatchedSettings(const Options& options, const RunRecord& record) {
  std::vector<std::string> notes;
  for (const KernelRule& rule : options.rules) {
    if (!mayHaveMatched(rule, record))
      notes.push_back(formatted("the rule for '{}' matched no kernel that ran", rule.pattern));
  }
  if (const auto note = noteOnQuarantine(options.quarantineFile, record)) notes.push_back(*note);
  return notes;
}

}  // namespace twofold
