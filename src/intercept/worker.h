// A thread for work that must not run on a driver's thread, because it may wait for the driver.
#pragma once

#include <array>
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
  /// What a task is for, such as a queue and an event.
  using Subjects = std::array<const void*, 2>;

  void post(std::function<void()> task, Subjects subjects = {});
  /// Returns when no task is left, or at the time-out.
  void awaitIdle(std::chrono::milliseconds timeout);
  /// False in a task of this worker, which cannot wait for it.
  bool hasTaskFor(const void* subject);
  /// Returns when no task for the subject is left. It runs those itself that are behind another's,
  /// since that may be waiting for the caller.
  void finishTasksFor(const void* subject);

 private:
  struct Task {
    std::function<void()> run;
    Subjects subjects;
  };

  std::deque<Task>::iterator firstTaskFor(const void* subject);
  [[noreturn]] void serve();

  std::mutex mutex_;
  std::condition_variable changed_;
  /// The first one stays here while it runs.
  std::deque<Task> tasks_;
  std::thread::id thread_;
};

}  // namespace twofold
