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

Allocation::User& Allocation::userFor(const std::shared_ptr<Stream>& stream) {
  std::erase_if(users_, [](const User& user) { return user.stream.expired(); });
  const auto found =
      std::ranges::find_if(users_, [&](const User& user) { return user.stream.lock() == stream; });
  return found != users_.end() ? *found : users_.emplace_back(User{stream});
}

size_t LaunchArgument::offsetInRegion() const {
  if (!surrounding) return 0;
  return std::get<std::shared_ptr<Memory>>(value)->address() - surrounding->address();
}

}  // namespace twofold
