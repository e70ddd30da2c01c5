// A thread for work that must not run on a driver's thread, because it may wait for the driver.
#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

namespace twofold {

/// Starts with its first task, and must never be destroyed after that.
class Worker {
 public:
  void post(std::function<void()> task);
  /// Returns when no task is left, or at the time-out.
  void awaitIdle(std::chrono::milliseconds timeout);

 private:
  [[noreturn]] void serve();

  std::mutex mutex_;
  std::condition_variable changed_;
  /// The first one stays here while it runs.
  std::deque<std::function<void()>> tasks_;
  std::thread::id thread_;
};

}  // namespace twofold
