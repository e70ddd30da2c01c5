#include "intercept/worker.h"

#include <algorithm>
#include <csignal>

#include <sched.h>
#include <unistd.h>

namespace twofold {

void Worker::post(std::function<void()> task, Subjects subjects) {
  const std::scoped_lock lock(mutex_);
  tasks_.push_back({std::move(task), subjects});
  changed_.notify_all();
  if (thread_ != std::thread::id()) return;
  // The program's signals are for the program's threads.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread thread([this] { serve(); });
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  thread_ = thread.get_id();
  thread.detach();
}

void Worker::awaitIdle(std::chrono::milliseconds timeout) {
  std::unique_lock lock(mutex_);
  if (thread_ == std::this_thread::get_id()) return;
  changed_.wait_for(lock, timeout, [this] { return tasks_.empty(); });
}

std::deque<Worker::Task>::iterator Worker::firstTaskFor(const void* subject) {
  return std::ranges::find_if(
      tasks_, [&](const Task& task) { return std::ranges::count(task.subjects, subject) != 0; });
}

bool Worker::hasTaskFor(const void* subject) {
  const std::scoped_lock lock(mutex_);
  return thread_ != std::this_thread::get_id() && firstTaskFor(subject) != tasks_.end();
}

void Worker::finishTasksFor(const void* subject) {
  std::unique_lock lock(mutex_);
  for (auto task = firstTaskFor(subject); task != tasks_.end(); task = firstTaskFor(subject)) {
    if (task == tasks_.begin()) {
      changed_.wait(lock);
      continue;
    }
    const std::function<void()> run = std::move(task->run);
    tasks_.erase(task);
    lock.unlock();
    run();
    lock.lock();
  }
}

void Worker::serve() {
  // The first task may come from a driver's thread that is pinned to one core.
  cpu_set_t cores;
  if (sched_getaffinity(getpid(), sizeof cores, &cores) == 0)
    sched_setaffinity(0, sizeof cores, &cores);
  std::unique_lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, [this] { return !tasks_.empty(); });
    std::function<void()> task = std::move(tasks_.front().run);
    lock.unlock();
    task();
    task = nullptr;
    lock.lock();
    tasks_.pop_front();
    changed_.notify_all();
  }
}

}  // namespace twofold
