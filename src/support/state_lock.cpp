#include "support/state_lock.h"

namespace twofold {
namespace {

thread_local StateLock* innermost = nullptr;

}  // namespace

void StateLock::take(Hold hold) {
  owner_.store(std::this_thread::get_id(), std::memory_order_relaxed);
  hold_ = hold;
  innermost = this;
}

StateLock::Hold StateLock::disown() {
  owner_.store({}, std::memory_order_relaxed);
  innermost = hold_.outer;
  if (waiters_ != 0) changed_.notify_all();
  return std::exchange(hold_, {});
}

void StateLock::lock() {
  if (owner_.load(std::memory_order_relaxed) == std::this_thread::get_id()) {
    ++hold_.depth;
    return;
  }
  mutex_.lock();
  take({1, innermost});
}

void StateLock::unlock() {
  if (--hold_.depth != 0) return;
  disown();
  mutex_.unlock();
}

Unlocked::Unlocked() : lock_(innermost && !innermost->keptDuringWaits_ ? innermost : nullptr) {
  if (!lock_) return;
  hold_ = lock_->disown();
  lock_->mutex_.unlock();
}

Unlocked::~Unlocked() {
  if (!lock_) return;
  lock_->mutex_.lock();
  lock_->take(hold_);
}

void awaitState(const std::function<bool()>& condition) {
  // An Activity can end without the lock, and then nobody notifies.
  constexpr std::chrono::microseconds kLongestSleep{200};
  StateLock* lock = innermost;
  if (!lock || condition()) return;
  const StateLock::Hold hold = lock->disown();
  std::unique_lock held(lock->mutex_, std::adopt_lock);
  ++lock->waiters_;
  while (!lock->changed_.wait_for(held, kLongestSleep, condition)) {
  }
  --lock->waiters_;
  held.release();
  lock->take(hold);
}

}  // namespace twofold
