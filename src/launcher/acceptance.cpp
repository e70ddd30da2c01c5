#include "launcher/acceptance.h"

#include "record/reason.h"
#include "runtime/config/schemes.h"
#include "support/symbols.h"
#include "support/text.h"

namespace twofold {
namespace {

// A process that ends before its verdict is a mishap of the run, and no property of a kernel.
bool covers(const Acceptance& acceptance, const KernelRecord& kernel) {
  return kernel.unprotectedReason && kernel.reasonCode != nameOf(ReasonCode::NoVerdict) &&
         (kernelMatches(kernel.name, acceptance.pattern) ||
          kernel.name == readableName(acceptance.pattern));
}

}  // namespace

std::vector<std::string> accept(const std::vector<Acceptance>& acceptances,
                                std::vector<KernelRecord>& kernels) {
  std::vector<std::string> notes;
  for (const Acceptance& acceptance : acceptances) {
    bool isUsed = false;
    for (KernelRecord& kernel : kernels) {
      if (!kernel.acceptedBecause.empty() || !covers(acceptance, kernel)) continue;
      kernel.acceptedBecause = acceptance.because;
      isUsed = true;
    }
    notes.push_back(isUsed ? formatted("'{}' is accepted as unprotected: {}", acceptance.pattern,
                                       acceptance.because)
                           : formatted("the acceptance of '{}' matched no unprotected kernel",
                                       acceptance.pattern));
  }
  return notes;
}

}  // namespace twofold
