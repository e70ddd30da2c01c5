#include "runtime/unchanged/history.h"

namespace twofold::cuda {
namespace {

constexpr size_t kMostStepBytes = size_t{128} << 20;
// More than it takes, so that a replay stays short.
constexpr size_t kBytesPerStep = 256;
constexpr size_t kMostFreedBytes = size_t{16} << 20;

}  // namespace

bool History::isFull() const { return std::max(stepBytes_, launches_.bytes()) > kMostStepBytes; }

void History::begin(Ranges memory, CUstream stream) {
  end();
  saved_ = std::move(memory);
  stored_ = bytesIn(saved_);
  store_.save(saved_, 0, stream);
  isWhole_ = true;
}

void History::end() {
  isWhole_ = false;
  steps_.clear();
  launches_.clear();
  freed_.clear();
  stepBytes_ = freedBytes_ = 0;
}

void History::add(Step step) {
  if (!isWhole_) return;
  // A replay lists each command of a graph.
  const auto* commands = std::get_if<Commands>(&step);
  stepBytes_ += kBytesPerStep * (commands ? (*commands)->size() : 1);
  steps_.push_back(std::move(step));
}

void History::add(const Command& command) {
  if (isWhole_) add(Commands(std::make_shared<std::vector<Command>>(1, command)));
}

void History::add(const KernelCommand& launch) {
  if (isWhole_) add(Launch{launches_.add(launch)});
}

bool History::hasRoomFor(const Box& arrival) const {
  return arrival.isFlat() && arrival.width <= store_.capacity() - stored_;
}

void History::addArrival(ByteRange range, CUstream stream) {
  if (!isWhole_) return;
  store_.save({&range, 1}, stored_, stream);
  add(Arrival{range, std::exchange(stored_, stored_ + range.size)});
}

bool History::keep(const MemoryEntry& freed) {
  if (!isWhole_) return true;
  // The program unmaps its own mappings, whoever holds them.
  if (freed.isMapping || freedBytes_ + freed.allocation->size() > kMostFreedBytes) return false;
  freedBytes_ += freed.allocation->size();
  freed_.push_back(freed);
  return true;
}

void History::rewind(const Api& api, const RangeSet& memory, CUstream stream) const {
  RangeSet later = memory;
  for (const ByteRange& range : saved_) later.remove(range);
  for (const ByteRange& range : later.parts())
    api.check(api.cuMemsetD8Async(range.offset, 0, range.size, stream), "cuMemsetD8Async");
  store_.restore(saved_, 0, stream);
}

void History::repeat(const Arrival& arrival, CUstream stream) const {
  store_.restore({&arrival.range, 1}, arrival.offset, stream);
}

}  // namespace twofold::cuda
