#include "runtime/memory/mirrors.h"

#include <algorithm>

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

// Gives the size of those that remain.
size_t Mirrors::dropUnusedCopies() const {
  size_t bytes = 0;
  std::erase_if(copied_, [&](const std::weak_ptr<Allocation>& known) {
    const std::shared_ptr<Allocation> allocation = known.lock();
    if (!allocation) return true;
    for (size_t slot = 0; slot < 2; ++slot) {
      if (allocation->checkpointOwners.at(slot).expired()) allocation->checkpoints.at(slot).reset();
      if (allocation->checkpoints.at(slot)) bytes += allocation->size();
    }
    return !allocation->checkpoints[0] && !allocation->checkpoints[1];
  });
  return bytes;
}

std::shared_ptr<Memory> Mirrors::copyFor(const std::shared_ptr<const void>& owner,
                                         const std::shared_ptr<Allocation>& allocation) const try {
  constexpr size_t kMostBytes = size_t{2} << 30;
  constexpr size_t kMostCopied = 1024;
  auto& owners = allocation->checkpointOwners;
  auto* slot = std::ranges::find(owners, owner, &std::weak_ptr<const void>::lock);
  if (slot == owners.end())
    slot = std::ranges::find_if(owners, &std::weak_ptr<const void>::expired);
  // Only its stream holds a restore point whose launches all have their verdicts.
  if (slot == owners.end())
    slot = std::ranges::find(owners, 1, &std::weak_ptr<const void>::use_count);
  if (slot == owners.end() || memoryIsShort_) return nullptr;
  std::shared_ptr<Memory>& copy = allocation->checkpoints.at(slot - owners.begin());
  if (!copy) {
    std::erase_if(copied_, std::mem_fn(&std::weak_ptr<Allocation>::expired));
    if (copiedBytes_ + allocation->size() > kMostBytes || copied_.size() >= kMostCopied)
      copiedBytes_ = dropUnusedCopies();
    if (copiedBytes_ + allocation->size() > kMostBytes || copied_.size() >= kMostCopied)
      return nullptr;
    const bool isListed = allocation->checkpoints[0] || allocation->checkpoints[1];
    copy = withinBudget(allocation->size(), nullptr);
    copiedBytes_ += allocation->size();
    if (!isListed) copied_.push_back(allocation);
  }
  *slot = owner;
  return copy;
} catch (const Unprotectable&) {
  return nullptr;
}

std::shared_ptr<Memory> Mirrors::logFor(const void* queue, size_t bytes) const {
  const auto isFree = [&](const Log& log) {
    return log.memory.use_count() == 1 || (queue && log.queue == queue);
  };
  for (Log& log : logs_) {
    if (!isFree(log) || log.bytes < bytes) continue;
    log.queue = queue;
    return log.memory;
  }
  std::erase_if(logs_, isFree);
  // With room to spare, so that grids that grow slowly do not need a new one each.
  bytes += bytes / 4;
  std::shared_ptr<Memory> memory = withinBudget(bytes, nullptr);
  logs_.push_back({memory, bytes, queue});
  return memory;
}

bool Mirrors::dropCopies() const {
  dropLogs();
  memoryIsShort_ = true;
  for (const std::weak_ptr<Allocation>& known : copied_) {
    if (const std::shared_ptr<Allocation> allocation = known.lock()) allocation->checkpoints = {};
  }
  return !std::exchange(copied_, {}).empty();
}

void Mirrors::drop(Allocation& allocation) {
  if (allocation.conflictWith(Access::Write)) return;
  allocation.setMirror(nullptr);
  allocation.checkpoints = {};
}

}  // namespace twofold
