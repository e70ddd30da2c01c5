#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <thread>

namespace twofold::offload::detail {

/// Runs tasks in order, on a thread that starts with the first.
class SerialThread {
 public:
  SerialThread() = default;
  SerialThread(const SerialThread&) = delete;
  SerialThread& operator=(const SerialThread&) = delete;
  ~SerialThread() { close(); }

  /// Once it is closed, the task runs here.
  std::shared_future<void> post(std::function<void()> function) {
    Task task{std::move(function)};
    std::shared_future<void> end = task.end.get_future();
    std::unique_lock lock(shared_->mutex);
    if (shared_->isClosed) {
      lock.unlock();
      run(std::move(task));
      return end;
    }
    if (!thread_.joinable()) thread_ = std::thread([shared = shared_] { serve(*shared); });
    shared_->tasks.push_back(std::move(task));
    lock.unlock();
    shared_->changed.notify_one();
    return end;
  }

  /// Waits for the tasks, unless one of them calls it.
  void close() {
    std::unique_lock lock(shared_->mutex);
    shared_->isClosed = true;
    std::thread thread = std::move(thread_);
    lock.unlock();
    shared_->changed.notify_one();
    if (!thread.joinable()) return;
    thread.get_id() == std::this_thread::get_id() ? thread.detach() : thread.join();
  }

 private:
  // A packaged_task would keep its function, and with it a chain of all earlier futures.
  struct Task {
    std::function<void()> function;
    std::promise<void> end;
  };

  struct Shared {
    std::mutex mutex;
    std::condition_variable changed;
    std::deque<Task> tasks;
    bool isClosed = false;
  };

  static void run(Task task) {
    try {
      task.function();
      task.end.set_value();
    } catch (...) {
      task.end.set_exception(std::current_exception());
    }
  }

  static void serve(Shared& shared) {
    while (true) {
      std::unique_lock lock(shared.mutex);
      shared.changed.wait(lock, [&] { return shared.isClosed || !shared.tasks.empty(); });
      if (shared.tasks.empty()) return;
      Task task = std::move(shared.tasks.front());
      shared.tasks.pop_front();
      lock.unlock();
      run(std::move(task));
    }
  }

  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
  std::thread thread_;
};

}  // namespace twofold::offload::detail
