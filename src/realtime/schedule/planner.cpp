// Searches cycles of one hyperperiod, then of two, and so on while that helps.
#include <algorithm>
#include <deque>
#include <numeric>

#include "realtime/schedule/plan.h"
#include "realtime/schedule/search.h"
#include "support/text.h"

namespace twofold::schedule {
namespace {

// The second is tried only if the first finds nothing.
constexpr std::array<size_t, 2> kWidths{256, 2048};
// Limits are in edges and not in seconds, so that the result does not depend on the machine.
constexpr uint64_t kEffortForALength = 400'000;
constexpr uint64_t kEffortInAll = 3'000'000;

constexpr int kDeepestAttempt = 2;
// A longer cycle must save this share of the energy.
constexpr double kLeastGain = 1e-4;

struct Attempt {
  /// The window with which the cycle begins.
  size_t cut = 0;
  Backlog backlog;
  /// How many attempts led to it.
  int depth = 0;
};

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
      if (effortForAHyperperiod_ > kEffortInAll || capacity() < demand()) break;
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
    constexpr double kRounding = 1 + 1e-12;
    return kRounding * (processors_.gpuRate + processors_.cores * processors_.coreRate);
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
      if (length * windows_.size() > kMostItems) break;
      if (best && effort_ + effortForAHyperperiod_ * length * (1 + kDeepestAttempt) > limit) break;
      std::optional<Schedule> found = bestOf(cuts, length, width);
      if (found &&
          (!best || found->joules / length < (1 - kLeastGain) * best->joules / best->hyperperiods))
        best = std::move(found);
    }
    return best;
  }

  std::optional<Schedule> bestOf(const std::vector<size_t>& cuts, uint32_t length, size_t width) {
    std::optional<Schedule> best;
    std::deque<Attempt> attempts;
    if (bestCut_) attempts.push_back({*bestCut_});
    for (const size_t cut : cuts) {
      if (cut != bestCut_) attempts.push_back({cut});
    }
    const uint64_t limit = effort_ + kEffortForALength;
    const auto followsUp = [&](const Attempt& attempt) {
      return best ? attempt.depth == 1 && attempt.backlog.binding : attempt.depth > 0;
    };
    while (!attempts.empty() && (effort_ < limit || followsUp(attempts.front()))) {
      const Attempt attempt = std::move(attempts.front());
      attempts.pop_front();
      const std::vector<Attempt> next = improve(best, attempt, length, width);
      if (attempt.depth < kDeepestAttempt && cuts.size() > 1)
        attempts.insert(attempts.begin(), next.begin(), next.end());
    }
    return best;
  }

  // A path may owe its cost to the cut: it ends with a poor batch, or leaves more running than its
  // own start can wait for. Gives the attempts that begin where it has been.
  std::vector<Attempt> improve(std::optional<Schedule>& best, const Attempt& attempt,
                               uint32_t length, size_t width) {
    const std::vector<Window> windows =
        cycleFrom(plan_, hyperperiod_, windows_, attempt.cut, length);
    const Duration cycle = roundedDown(hyperperiod_, length);
    const Search search = searchCycle(windows, processors_, cycle, attempt.backlog, width);
    effort_ += search.effort;
    effortForAHyperperiod_ = search.effort / length;
    if (search.paths.empty()) noteStuck(windows[search.stuckAt]);
    std::vector<Attempt> next;
    const Path* failed = nullptr;
    for (const Path& path : search.paths) {
      if (best && path.joules >= (1 - 1e-12) * best->joules) break;
      if (next.empty() && path.middle) next.push_back(attemptFrom(*path.middle, attempt, true));
      const Starts starts = earliestStarts(path.order, windows, processors_, cycle);
      if (starts.late) {
        noteStuck(windows[*starts.late]);
        failed = &path;
      } else {
        best = scheduleOf(path, starts, windows, length);
        bestCut_ = attempt.cut;
      }
    }
    if (failed) next.push_back(attemptFrom(failed->end, attempt, false));
    return next;
  }

  Attempt attemptFrom(const Pause& pause, const Attempt& before, bool binding) const {
    const size_t place = before.cut + pause.after;
    const auto hyperperiods = static_cast<int64_t>(place / windows_.size());
    Attempt attempt{place % windows_.size(),
                    pause.backlog.earlierBy(roundedDown(hyperperiod_, hyperperiods)),
                    before.depth + 1};
    attempt.backlog.binding = binding;
    return attempt;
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
  /// In the latest search.
  uint64_t effortForAHyperperiod_ = 0;
  std::optional<size_t> bestCut_;
  /// Where the first search failed.
  std::optional<Window> stuck_;
};

}  // namespace

Schedule findSchedule(const Plan& plan) {
  validate(plan);
  return Planner(plan).run();
}

}  // namespace twofold::schedule
