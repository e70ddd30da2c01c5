#include "realtime/schedule/urgent_first.h"

#include <algorithm>
#include <queue>

namespace twofold::schedule {

std::optional<Path> urgentFirst(const std::vector<Window>& windows, const Processors& processors,
                                uint32_t cores, size_t largest) {
  constexpr Duration kNever = Duration::max();
  using Waiting = std::pair<Duration, uint32_t>;
  std::priority_queue<Waiting, std::vector<Waiting>, std::greater<>> waiting;
  const auto takeMostUrgent = [&] {
    const uint32_t window = waiting.top().second;
    waiting.pop();
    return window;
  };
  std::vector<Duration> coresFree(std::max(cores, 1U), cores > 0 ? Duration() : kNever);
  Duration gpuFree = largest > 0 ? Duration() : kNever;
  Path path;
  Duration now{};
  for (uint32_t next = 0; next < windows.size() || !waiting.empty();) {
    if (waiting.empty()) now = std::max(now, windows[next].arrival);
    for (; next < windows.size() && windows[next].arrival <= now; ++next)
      waiting.emplace(windows[next].deadline, next);
    const Duration left = waiting.top().first - now;
    size_t size = gpuFree <= now ? std::min(largest, waiting.size()) : 0;
    while (size > 0 && processors.batches[size].time > left) --size;
    Duration& coreFree = coresFree[path.order.cpu.size() % coresFree.size()];
    if (size > 0) {
      std::ranges::generate(path.order.gpu.emplace_back(size), takeMostUrgent);
      gpuFree = now + processors.batches[size].time;
      path.joules += processors.batches[size].joules;
    } else if (coreFree <= now && processors.cpu.time <= left) {
      path.order.cpu.push_back(takeMostUrgent());
      coreFree = now + processors.cpu.time;
      path.joules += processors.cpu.joules;
    } else {
      now = std::min(gpuFree > now ? gpuFree : kNever, coreFree > now ? coreFree : kNever);
      if (now == kNever) return std::nullopt;
    }
  }
  return path;
}

}  // namespace twofold::schedule
