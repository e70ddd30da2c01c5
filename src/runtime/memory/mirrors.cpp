#include "runtime/memory/mirrors.h"

#include "record/reason.h"
#include "support/text.h"

namespace twofold {
namespace {

// Memory, and its share of the budget.
struct Counted {
  Counted(std::shared_ptr<MirrorBudget> ofBudget, size_t size)
      : budget(std::move(ofBudget)), bytes(size) {
    budget->used += bytes;
  }
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  ~Counted() { budget->used -= bytes; }

  std::shared_ptr<MirrorBudget> budget;
  size_t bytes;
  std::shared_ptr<Memory> memory;
};

}  // namespace

std::shared_ptr<Memory> Mirrors::withinBudget(
    size_t size, const std::function<std::shared_ptr<Memory>()>& allocate) const {
  const auto counted = std::make_shared<Counted>(budget_, size);
  if (budget_->used > budget_->limit) {
    throw Unprotectable(ReasonCode::NoMemory,
                        "there is no memory for a mirror within --mirror-limit");
  }
  try {
    counted->memory = allocate ? allocate() : device_->allocate(size, {});
  } catch (const DriverError& error) {
    throw Unprotectable(ReasonCode::NoMemory,
                        formatted("there is no memory for a mirror ({})", error.what()));
  }
  return {counted, counted->memory.get()};
}

void Mirrors::create(Allocation& allocation) const {
  allocation.setMirror(withinBudget(allocation.size(), allocation.allocateMirror));
}

Memory& Mirrors::checkpointOf(Allocation& allocation, size_t replica) const {
  std::shared_ptr<Memory>& checkpoint = allocation.checkpoints.at(replica);
  if (!checkpoint) checkpoint = withinBudget(allocation.size(), nullptr);
  return *checkpoint;
}

void Mirrors::drop(Allocation& allocation) {
  if (allocation.conflictWith(Access::Write)) return;
  allocation.setMirror(nullptr);
  allocation.checkpoints = {};
}

}  // namespace twofold
