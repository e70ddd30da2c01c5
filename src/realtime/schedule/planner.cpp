// Searches cycles of one hyperperiod, then of two, and so on while that helps.
#include <algorithm>
#include <numeric>

#include "realtime/schedule/plan.h"
#include "realtime/schedule/search.h"
#include "support/text.h"

namespace twofold::schedule {
namespace {

// The second is tried only if the first finds nothing.
constexpr std::array<size_t, 2> kWidths{128, 1024};
// Limits are in edges and not in seconds, so that the result does not depend on the machine.
constexpr uint64_t kEffortForALength = 500'000;
constexpr uint64_t kEffortInAll = 4'000'000;
constexpr int kAttemptsAtACut = 3;
// A longer cycle must save this share of the energy.
constexpr double kLeastGain = 1e-4;

class Planner {
 public:
  explicit Planner(const Plan& plan)
      : plan_(plan),
        processors_(plan),
        hyperperiod_(hyperperiodOf(plan.streams)),
        windows_(windowsOf(plan, hyperperiod_)) {}

  Schedule run() {
    for (const Window& window : windows_) expectLongEnough(window);
    for (const size_t width : kWidths) {
      if (std::optional<Schedule> schedule = extendWhileItHelps(width)) return *schedule;
      if (effort_ > 2 * kEffortInAll || capacity() < demand()) break;
    }
    if (capacity() >= demand())
      refuse(*stuck_, "no schedule was found that leaves a processor free for it in time", false);
    refuse(*stuck_,
           formatted("{:.6g} items arrive in a second, and the processors can serve at most {:.6g}",
                     demand(), capacity()),
           true);
  }

 private:
  [[noreturn]] void refuse(const Window& window, const std::string& reason, bool proven) const {
    throw Infeasible(
        formatted("item {} of '{}', which arrives at {:.6g} ms and is due at {:.6g} ms, cannot be "
                  "served: {}",
                  window.item.number, plan_.streams[window.item.stream].name,
                  inMilliseconds(window.arrival), inMilliseconds(window.deadline), reason),
        window.item, proven);
  }

  void expectLongEnough(const Window& window) const {
    Duration shortest = processors_.cores > 0 ? processors_.cpu.time : Duration::max();
    for (const uint32_t size : processors_.sizes)
      shortest = std::min(shortest, processors_.batches[size].time);
    if (window.arrival + shortest <= window.deadline) return;
    refuse(window,
           formatted("the shortest job takes {:.6g} ms{}", inMilliseconds(shortest),
                     plan_.reexecution ? " with its re-execution" : ""),
           true);
  }

  // In items a second.
  double demand() const { return static_cast<double>(windows_.size()) / hyperperiod_.seconds(); }
  double capacity() const {
    double gpu = 0;
    for (const uint32_t size : processors_.sizes)
      gpu = std::max(gpu, size / inSeconds(processors_.batches[size].time));
    constexpr double kRounding = 1 + 1e-12;
    return kRounding *
           (gpu +
            (processors_.cores > 0 ? processors_.cores / inSeconds(processors_.cpu.time) : 0));
  }

  // For each window, how far the windows before it reach past its arrival.
  std::vector<Duration> overhangs() const {
    Duration reach =
        std::ranges::max(windows_, {}, &Window::deadline).deadline - roundedDown(hyperperiod_);
    std::vector<Duration> lengths;
    for (const Window& window : windows_) {
      lengths.push_back(reach - window.arrival);
      reach = std::max(reach, window.deadline);
    }
    return lengths;
  }

  // No batch takes items from both sides of the point where a cycle begins, so several such cuts
  // are tried: first those that the fewest batches could span.
  std::optional<Schedule> extendWhileItHelps(size_t width) {
    const std::vector<Duration> overhang = overhangs();
    std::vector<size_t> cuts(windows_.size());
    std::iota(cuts.begin(), cuts.end(), 0);
    std::ranges::sort(cuts, {}, [&](size_t cut) {
      return std::pair(std::max(overhang[cut], Duration::zero()), cut);
    });
    const Duration least = overhang[cuts.front()];
    // Then the hyperperiods have nothing to do with each other.
    if (least <= Duration::zero()) return bestOf({cuts.front()}, 1, width);

    // A length may gain nothing and the next still do, as long as a batch can span them.
    const int64_t patience = 2 + least / roundedUp(hyperperiod_);
    std::optional<Schedule> best;
    const uint64_t limit = effort_ + kEffortInAll;
    for (uint32_t length = 1; length <= plan_.mostHyperperiods && effort_ < limit; ++length) {
      if (best && length > best->hyperperiods + patience) break;
      if (length > 1 && length * windows_.size() > kMostItems) break;
      std::optional<Schedule> found = bestOf(cuts, length, width);
      if (found &&
          (!best || found->joules / length < (1 - kLeastGain) * best->joules / best->hyperperiods))
        best = std::move(found);
    }
    return best;
  }

  std::optional<Schedule> bestOf(const std::vector<size_t>& cuts, uint32_t length, size_t width) {
    std::optional<Schedule> best;
    const uint64_t limit = effort_ + kEffortForALength;
    for (const size_t cut : cuts) {
      improve(best, cut, length, width);
      if (effort_ >= limit) break;
    }
    return best;
  }

  // The cheapest path may leave more running than its own start can wait for. The search is then
  // repeated behind that backlog.
  void improve(std::optional<Schedule>& best, size_t cut, uint32_t length, size_t width) {
    const std::vector<Window> windows = cycleFrom(plan_, hyperperiod_, windows_, cut, length);
    const Duration cycle = roundedDown(hyperperiod_, length);
    Backlog backlog;
    for (int attempt = 0; attempt < kAttemptsAtACut; ++attempt) {
      const Search search = searchCycle(windows, processors_, cycle, backlog, width);
      effort_ += search.effort;
      if (search.paths.empty()) return noteStuck(windows[search.stuckAt]);
      const Path* failed = nullptr;
      for (const Path& path : search.paths) {
        if (best && path.joules >= (1 - 1e-12) * best->joules) break;
        const Starts starts = earliestStarts(path.order, windows, processors_, cycle);
        if (starts.late) {
          noteStuck(windows[*starts.late]);
          failed = &path;
        } else {
          best = scheduleOf(path, starts, windows, length);
        }
      }
      if (!failed) return;
      backlog = failed->leaves;
    }
  }

  void noteStuck(const Window& window) {
    if (!stuck_) stuck_ = window;
  }

  Job jobOf(std::optional<uint32_t> core, Duration start, const Slot& slot) const {
    const Duration slack = plan_.reexecution ? slot.time / 2 : Duration::zero();
    return {core, start, slot.time - slack, slack, slot.joules, {}};
  }

  Schedule scheduleOf(const Path& path, const Starts& starts, const std::vector<Window>& windows,
                      uint32_t length) const {
    Schedule schedule{.hyperperiod = hyperperiod_, .hyperperiods = length, .joules = path.joules};
    for (size_t index = 0; index < path.order.gpu.size(); ++index) {
      const std::vector<uint32_t>& batch = path.order.gpu[index];
      Job job = jobOf(std::nullopt, starts.gpu[index], processors_.batches[batch.size()]);
      for (const uint32_t window : batch) job.items.push_back(windows[window].item);
      schedule.jobs.push_back(std::move(job));
    }
    const auto count = static_cast<uint32_t>(path.order.cpu.size());
    for (uint32_t index = 0; index < count; ++index) {
      const uint32_t core = index % processors_.cores;
      schedule.jobs.push_back(jobOf(core, starts.cpu[index], processors_.cpu));
      schedule.jobs.back().items = {windows[path.order.cpu[index]].item};
      // Where each core is free in time for its own first job, the jobs need not move.
      if (starts.cpu[index] + processors_.cpu.time >
          starts.cpu[core] + roundedDown(schedule.cycle()))
        schedule.coreShift = count % processors_.cores;
    }
    std::ranges::sort(schedule.jobs, {},
                      [](const Job& job) { return std::pair(job.start, job.core); });
    return schedule;
  }

  const Plan& plan_;
  Processors processors_;
  Fraction hyperperiod_;
  std::vector<Window> windows_;
  uint64_t effort_ = 0;
  /// Where the first search failed.
  std::optional<Window> stuck_;
};

}  // namespace

Schedule findSchedule(const Plan& plan) {
  validate(plan);
  return Planner(plan).run();
}

}  // namespace twofold::schedule
