#include "realtime/schedule/timeline.h"

#include <algorithm>
#include <tuple>

#include "realtime/schedule/plan.h"

namespace twofold::schedule {
namespace {

Window windowOf(const Plan& plan, Item item) {
  return {item, arrivalOf(plan, item), deadlineOf(plan, item)};
}

struct Task {
  Duration start;
  Duration time;
  /// Of its windows, the one that ends first.
  uint32_t urgent;
};

// Delays each task until the one before it has started and its server is free. Gives the window
// that is missed first.
std::optional<uint32_t> delayToFit(std::vector<Task>& tasks, size_t servers,
                                   const std::vector<Window>& windows, Duration cycle) {
  const auto before = [&](size_t index, size_t back) {
    const size_t cycles = (back - 1 + tasks.size() - index) / tasks.size();
    Task task = tasks[index + cycles * tasks.size() - back];
    task.start -= cycle * static_cast<int64_t>(cycles);
    return task;
  };
  const auto slackOf = [&](const Task& task) {
    return windows[task.urgent].deadline - task.start - task.time;
  };
  // A chain of waits that does not repeat crosses the cycle's end once for each server at most.
  for (size_t round = 0; round < servers + 2; ++round) {
    bool moved = false;
    for (size_t index = 0; index < tasks.size(); ++index) {
      const Task last = before(index, servers);
      const Duration start = std::max(before(index, 1).start, last.start + last.time);
      moved |= start > tasks[index].start;
      tasks[index].start = std::max(tasks[index].start, start);
      if (slackOf(tasks[index]) < Duration::zero()) return tasks[index].urgent;
    }
    if (!moved) return std::nullopt;
  }
  // Each cycle falls further behind.
  return std::ranges::min(tasks, {}, slackOf).urgent;
}

}  // namespace

Processors::Processors(const Plan& plan) : batches(1) {
  const auto slotOf = [&](const Cost& cost, std::optional<double> watts) {
    return Slot{cost.time * (plan.reexecution ? 2 : 1), joulesOf(cost, watts)};
  };
  if (plan.cpu) {
    cores = plan.cpu->cores;
    cpu = slotOf(plan.cpu->item, plan.cpu->watts);
    coreRate = 1 / inSeconds(cpu.time);
  }
  if (!plan.gpu) return;
  for (const Batch& batch : plan.gpu->batches) {
    sizes.push_back(batch.size);
    batches.resize(batch.size + 1, slotOf(batch.cost, plan.gpu->watts));
    gpuRate = std::max(gpuRate, batch.size / inSeconds(batches.back().time));
  }
}

std::vector<Window> windowsOf(const Plan& plan, Fraction hyperperiod) {
  std::vector<Window> windows;
  for (uint32_t stream = 0; stream < plan.streams.size(); ++stream) {
    for (int64_t number = 0; number < itemsIn(hyperperiod, plan.streams[stream]); ++number)
      windows.push_back(windowOf(plan, {stream, number}));
  }
  std::ranges::sort(windows, {}, [](const Window& window) {
    return std::tuple(window.arrival, window.deadline, window.item.stream);
  });
  return windows;
}

std::vector<Window> cycleFrom(const Plan& plan, Fraction hyperperiod,
                              const std::vector<Window>& first, size_t cut, uint32_t hyperperiods) {
  std::vector<Window> windows;
  for (size_t index = cut; index < cut + first.size() * hyperperiods; ++index) {
    Item item = first[index % first.size()].item;
    item.number += static_cast<int64_t>(index / first.size()) *
                   itemsIn(hyperperiod, plan.streams[item.stream]);
    windows.push_back(windowOf(plan, item));
  }
  return windows;
}

Starts earliestStarts(const Order& order, const std::vector<Window>& windows,
                      const Processors& processors, Duration cycle) {
  std::vector<Task> cpu;
  cpu.reserve(order.cpu.size());
  for (const uint32_t window : order.cpu)
    cpu.push_back({windows[window].arrival, processors.cpu.time, window});
  std::vector<Task> gpu;
  for (const std::vector<uint32_t>& batch : order.gpu) {
    Task& task = gpu.emplace_back(Task{{}, processors.batches[batch.size()].time, batch.front()});
    for (const uint32_t window : batch) {
      task.start = std::max(task.start, windows[window].arrival);
      if (windows[window].deadline < windows[task.urgent].deadline) task.urgent = window;
    }
  }
  Starts starts{.late = delayToFit(gpu, 1, windows, cycle)};
  if (!starts.late) starts.late = delayToFit(cpu, processors.cores, windows, cycle);
  for (const Task& task : cpu) starts.cpu.push_back(task.start);
  for (const Task& task : gpu) starts.gpu.push_back(task.start);
  return starts;
}

}  // namespace twofold::schedule
