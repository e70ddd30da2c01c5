// The lock over the runtime's state, which is never held across a wait. Whatever waits for a device
// or for the compiler does so inside whileUnlocked, so other threads' calls go on meanwhile. Code
// that calls anything that "may wait" must therefore expect the shared state to have changed.
//
// A Session belongs to one thread and has no such lock. Everything here then does nothing.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

namespace twofold {

/// Recursive, because a driver may call the program back, and the program the driver.
class StateLock {
 public:
  void lock();
  void unlock();
  /// For fault injection, whose trials must be repeatable, and so take one call at a time.
  void keepDuringWaits() { keptDuringWaits_ = true; }

 private:
  friend class Unlocked;
  friend void awaitState(const std::function<bool()>& condition);

  struct Hold {
    unsigned depth = 0;
    /// The lock that the thread held before it.
    StateLock* outer = nullptr;
  };

  void take(Hold hold);
  /// Leaves the mutex locked.
  Hold disown();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<std::thread::id> owner_;
  Hold hold_;
  unsigned waiters_ = 0;
  bool keptDuringWaits_ = false;
};

/// Gives up the calling thread's StateLock for its lifetime.
class Unlocked {
 public:
  Unlocked();
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked();

 private:
  StateLock* lock_;
  StateLock::Hold hold_;
};

template <class Wait>
auto whileUnlocked(const Wait& wait) {
  const Unlocked unlocked;
  return wait();
}

/// Returns once the condition holds. It is tested under the lock, which others have in between.
void awaitState(const std::function<bool()>& condition);

/// Counts the calls of some kind that are under way, with or without the lock.
class Activity {
 public:
  class Scope {
   public:
    explicit Scope(Activity& activity) : count_(&activity.count_) { ++*count_; }
    Scope(Scope&& other) noexcept : count_(other.count_) { other.count_ = nullptr; }
    Scope& operator=(Scope&&) = delete;
    ~Scope() {
      if (count_) --*count_;
    }

   private:
    std::atomic<unsigned>* count_;
  };

  bool isIdle() const { return count_ == 0; }
  void awaitIdle() const {
    if (!isIdle()) awaitState([this] { return isIdle(); });
  }

 private:
  std::atomic<unsigned> count_ = 0;
};

/// The right to go on with one object over several waits. Only those who need that object wait for
/// it. It is guarded by the StateLock.
class Turn {
 public:
  class Held {
   public:
    /// May wait.
    explicit Held(Turn& turn) : turn_(&turn) { turn.take(); }
    Held(const Held&) = delete;
    Held& operator=(const Held&) = delete;
    ~Held() { --turn_->depth_; }

    /// Lets others have the turn during a wait, unless a caller of this thread holds it too.
    template <class Wait>
    auto lendDuring(const Wait& wait) {
      struct Retake {
        Turn* turn;
        ~Retake() { turn->take(); }
      };
      --turn_->depth_;
      const Retake retake{turn_};
      return wait();
    }

   private:
    Turn* turn_;
  };

  bool isFree() const { return depth_ == 0 || holder_ == std::this_thread::get_id(); }
  void awaitFree() const {
    if (!isFree()) awaitState([this] { return isFree(); });
  }

 private:
  void take() {
    awaitFree();
    holder_ = std::this_thread::get_id();
    ++depth_;
  }

  std::thread::id holder_;
  unsigned depth_ = 0;
};

}  // namespace twofold
