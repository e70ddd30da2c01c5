#include "launcher/unmatched_settings.h"

#include <algorithm>

#include "runtime/config/schemes.h"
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

}  // namespace

std::vector<std::string> notesOnUnmatchedSettings(const Options& options, const RunRecord& record) {
  std::vector<std::string> notes;
  for (const KernelRule& rule : options.rules) {
    if (!mayHaveMatched(rule, record))
      notes.push_back(formatted("the rule for '{}' matched no kernel that ran", rule.pattern));
  }
  return notes;
}

}  // namespace twofold
