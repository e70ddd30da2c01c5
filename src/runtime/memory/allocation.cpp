#include "runtime/memory/allocation.h"

#include <algorithm>

namespace twofold {

void Allocation::setMirror(std::shared_ptr<Memory> mirror) {
  mirrorViews_.clear();
  mirror_ = std::move(mirror);
  markStale({0, size_});
}

std::shared_ptr<Memory> Allocation::mirrorOf(ByteRange range) {
  if (range.size == size_) return mirror_;
  constexpr size_t kMaxViews = 256;
  if (mirrorViews_.size() == kMaxViews) mirrorViews_.clear();
  std::shared_ptr<Memory>& view = mirrorViews_[range];
  if (!view) view = mirror_->view(range.offset, range.size);
  return view;
}

void Allocation::markStale(ByteRange range) {
  if (mirror_) stale_.add(range);
}

void Allocation::noteWrite(ByteRange range, Writer writer) {
  ++writes_;
  if (writer == Writer::Kernel) {
    computed_.add(range);
  } else {
    computed_.remove(range);
  }
  for (Use& use : uses_) {
    for (auto& [part, baseline] : use.baselines) {
      if (!part.overlaps(range)) continue;
      const size_t begin = std::max(part.offset, range.offset);
      baseline.stale.add({begin - part.offset, std::min(part.end(), range.end()) - begin});
    }
  }
}

void Allocation::noteForeignWrite(ByteRange range, Writer writer) {
  noteWrite(range, writer);
  markStale(range);
}

Allocation::Use& Allocation::useBy(const std::shared_ptr<MemoryUser>& user) {
  std::erase_if(uses_, [](const Use& use) { return use.user.expired(); });
  const auto found =
      std::ranges::find_if(uses_, [&](const Use& use) { return use.user.lock() == user; });
  return found != uses_.end() ? *found : uses_.emplace_back(Use{user});
}

std::shared_ptr<MemoryUser> Allocation::conflictWith(Access access,
                                                     const MemoryUser* except) const {
  for (const Use& use : uses_) {
    const uint64_t epoch = access == Access::Write ? use.lastLaunch : use.lastWritingLaunch;
    if (epoch == 0) continue;
    std::shared_ptr<MemoryUser> user = use.user.lock();
    if (user && user.get() != except && epoch > user->settledEpoch()) return user;
  }
  return nullptr;
}

size_t LaunchArgument::offsetInRegion() const {
  if (!surrounding) return 0;
  return std::get<std::shared_ptr<Memory>>(value)->address() - surrounding->address();
}

}  // namespace twofold
