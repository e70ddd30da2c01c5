#include "runtime/current_step.h"

#include <mutex>

#include "support/numbers.h"
#include "support/origin.h"
#include "support/text.h"

namespace twofold {
namespace {

constexpr size_t kLongestName = 200;

struct Step {
  std::mutex mutex;
  std::string name;
};

Step& current() {
  // Never destroyed: faults are found in exit handlers too.
  static auto* const only = new Step;
  return *only;
}

}  // namespace

void setCurrentStep(std::string name) {
  name.resize(std::min(name.size(), kLongestName));
  const std::scoped_lock lock(current().mutex);
  current().name = std::move(name);
}

FaultRecord inCurrentStep(FaultRecord fault) {
  {
    const std::scoped_lock lock(current().mutex);
    fault.step = current().name;
  }
  if (fault.step.empty()) return fault;
  const std::optional<uint64_t> number = parseUnsigned(fault.step);
  const std::optional<uint64_t> rank = currentProcess().rank;
  fault.description = formatted("step {}{}: {}", number ? withThousands(*number) : fault.step,
                                rank ? formatted(", rank {}", *rank) : "", fault.description);
  return fault;
}

}  // namespace twofold
