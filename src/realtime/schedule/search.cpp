#include "realtime/schedule/search.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "realtime/schedule/plan.h"

namespace twofold::schedule {
namespace {

constexpr uint32_t kNone = UINT32_MAX;

constexpr size_t kFewestPathsInNode = 2;
// How many sizes are tried for one launch.
constexpr size_t kMostSizes = 6;
// How many jobs on the cores an urgent item may overtake.
constexpr size_t kMostOvertaken = 32;

// Paths share their pasts, as lists from the latest job back.
struct CpuJob {
  Duration start;
  /// kNone in the backlog.
  uint32_t window;
  uint32_t previous;
};

struct GpuJob {
  Duration start;
  /// The last window that had arrived.
  uint32_t after;
  uint32_t size;
  uint32_t previous;
};

/// The end of a path.
struct Label {
  double joules = 0;
  Duration gpuFree{};
  /// When the next job could start on a core, and how much the cores still have to do.
  Duration cpuFree{};
  Duration cpuLoad{};
  Duration latestLaunch = Duration::max();
  uint32_t lastOnCpu = kNone;
  uint32_t lastOnGpu = kNone;
  /// Where the deadlines of the waiting items begin. They are sorted, and the node has their
  /// number.
  uint32_t waiting = 0;
  /// A batch that it has just launched, and that is not yet in the list.
  uint32_t launched = 0;
};

class Searcher {
 public:
  Searcher(const std::vector<Window>& windows, const Processors& processors, Duration cycle,
           size_t width)
      : windows_(windows), processors_(processors), cycle_(cycle), width_(width), quickest_(1) {
    // More than a batch need wait only where they must leave the GPU to more urgent items.
    const size_t most = processors.sizes.empty()
                            ? 0
                            : std::min(processors.sizes.back() + width / 8, windows.size());
    while (quickest_.size() <= most) {
      Duration time = Duration::max();
      for (const uint32_t size : processors.sizes) {
        const size_t rest = quickest_.size() - std::min<size_t>(size, quickest_.size());
        time = std::min(time, processors.batches[size].time + quickest_[rest]);
      }
      quickest_.push_back(time);
    }
  }

  Search run(const Backlog& backlog) {
    if (backlog.binding) horizon_ = backlog.gpuFree + cycle_;
    Label first{.gpuFree = backlog.gpuFree};
    for (const Duration start : backlog.cpuStarts)
      first.lastOnCpu = link(first.lastOnCpu, kNone, start);
    nodes_ = {{first}};
    for (step_ = 0; step_ < windows_.size(); ++step_) {
      advance();
      if (nodes_.empty()) return {{}, step_, effort_};
    }
    Search search{.effort = effort_};
    for (const Label& label : nodes_.front()) search.paths.push_back(pathTo(label));
    return search;
  }

 private:
  bool atLastStep() const { return step_ + 1 == windows_.size(); }
  Duration now() const { return windows_[step_].arrival; }
  Duration nextArrival() const {
    return atLastStep() ? windows_.front().arrival + cycle_ : windows_[step_ + 1].arrival;
  }

  // Takes every path past one arrival.
  void advance() {
    std::swap(nodes_, earlierNodes_);
    std::swap(deadlines_, earlierDeadlines_);
    deadlines_.clear();
    for (std::vector<Label>& node : nodes_) node.clear();
    nodes_.resize(earlierNodes_.size() + 1);
    size_t reached = 1;
    for (size_t count = 0; count < earlierNodes_.size(); ++count) {
      reached += earlierNodes_[count].empty() ? 0 : 1;
      for (const Label& label : earlierNodes_[count]) {
        const auto waiting = std::span(earlierDeadlines_).subspan(label.waiting, count);
        if (processors_.cores > 0) putOnCpu(label, waiting);
        if (count + 1 < quickest_.size()) letWait(label, waiting);
      }
    }
    // Launches lead to nodes with fewer waiting, so this order is topological.
    for (size_t count = nodes_.size(); count-- > 0;) {
      std::vector<Label>& node = nodes_[count];
      keepBest(
          node, count,
          atLastStep() && count == 0 ? width_ : std::max(kFewestPathsInNode, width_ / reached));
      for (Label& label : node) {
        if (label.launched == 0) continue;
        const Duration start = label.gpuFree - processors_.batches[label.launched].time;
        gpuJobs_.push_back({start, step_, std::exchange(label.launched, 0), label.lastOnGpu});
        label.lastOnGpu = static_cast<uint32_t>(gpuJobs_.size() - 1);
        launch(label, count, 1);
      }
      std::erase_if(node, [&](const Label& label) { return !canWait(label, count); });
    }
    while (!nodes_.empty() && nodes_.back().empty()) nodes_.pop_back();
  }

  void putOnCpu(Label label, std::span<const Duration> waiting) {
    ++effort_;
    const std::optional<uint32_t> last = withArrivalOnCpu(label.lastOnCpu);
    if (!last) return;
    label.lastOnCpu = *last;
    label.joules += processors_.cpu.joules;
    label.waiting = static_cast<uint32_t>(deadlines_.size());
    deadlines_.insert(deadlines_.end(), waiting.begin(), waiting.end());
    if (canWait(label, waiting.size())) nodes_[waiting.size()].push_back(withCpuState(label));
  }

  void letWait(Label label, std::span<const Duration> waiting) {
    ++effort_;
    const Duration deadline = std::min(windows_[step_].deadline, horizon_);
    const auto place = std::ranges::upper_bound(waiting, deadline);
    label = withCpuState(label);
    label.waiting = static_cast<uint32_t>(deadlines_.size());
    deadlines_.insert(deadlines_.end(), waiting.begin(), place);
    deadlines_.push_back(deadline);
    deadlines_.insert(deadlines_.end(), place, waiting.end());
    const size_t count = waiting.size() + 1;
    label.latestLaunch = latestLaunchOf(label.waiting, count);
    // A batch without the new item was tried at an earlier arrival.
    launch(label, count, static_cast<size_t>(place - waiting.begin()) + 1);
    if (canWait(label, count)) nodes_[count].push_back(label);
  }

  // The largest batches that are in time. A size that is not listed costs as much as a full batch,
  // so it is only for the last items.
  void launch(const Label& from, size_t count, size_t smallest) {
    const std::vector<uint32_t>& sizes = processors_.sizes;
    const auto end = std::ranges::lower_bound(sizes.begin(), sizes.end() - 1, count) + 1;
    size_t tried = 0;
    for (auto listed = std::reverse_iterator(end); listed != sizes.rend(); ++listed) {
      const uint32_t size = std::min(*listed, static_cast<uint32_t>(count));
      if (size < smallest || tried == kMostSizes) return;
      Label label = from;
      label.gpuFree = std::max(from.gpuFree, now()) + processors_.batches[size].time;
      if (label.gpuFree > deadlines_[from.waiting]) continue;
      ++tried;
      ++effort_;
      label.joules += processors_.batches[size].joules;
      label.waiting += size;
      label.launched = size;
      label.latestLaunch = latestLaunchOf(label.waiting, count - size);
      if (label.gpuFree <= label.latestLaunch) nodes_[count - size].push_back(label);
    }
  }

  // From when the GPU must serve them, in its fastest batches.
  Duration latestLaunchOf(uint32_t waiting, size_t count) const {
    Duration latest = Duration::max();
    for (size_t index = 0; index < count; ++index)
      latest = std::min(latest, deadlines_[waiting + index] - quickest_[index + 1]);
    return latest;
  }

  bool canWait(const Label& label, size_t count) const {
    return atLastStep() ? count == 0 : std::max(label.gpuFree, nextArrival()) <= label.latestLaunch;
  }

  uint32_t link(uint32_t previous, uint32_t window, Duration start) {
    cpuJobs_.push_back({start, window, previous});
    return static_cast<uint32_t>(cpuJobs_.size() - 1);
  }

  // For a job that follows `last`, and cannot start before `time`.
  Duration cpuStart(uint32_t last, Duration time) const {
    uint32_t job = last;
    for (uint32_t core = 1; core < processors_.cores && job != kNone; ++core) {
      if (cpuJobs_[job].start + processors_.cpu.time <= time) break;
      job = cpuJobs_[job].previous;
    }
    if (job != kNone) time = std::max(time, cpuJobs_[job].start + processors_.cpu.time);
    return last == kNone ? time : std::max(time, cpuJobs_[last].start);
  }

  // The new item goes last, or before as few jobs as lets all meet their deadlines.
  std::optional<uint32_t> withArrivalOnCpu(uint32_t last) {
    if (now() + processors_.cpu.time > windows_[step_].deadline) return std::nullopt;
    const size_t jobsBefore = cpuJobs_.size();
    reversed_.clear();
    for (uint32_t kept = last;; kept = cpuJobs_[kept].previous) {
      std::optional<uint32_t> job = appended(kept, step_);
      for (auto window = reversed_.rbegin(); job && window != reversed_.rend(); ++window)
        job = appended(*job, *window);
      if (job) return job;
      cpuJobs_.resize(jobsBefore);
      if (kept == kNone || cpuJobs_[kept].window == kNone || reversed_.size() == kMostOvertaken ||
          windows_[cpuJobs_[kept].window].deadline <= windows_[step_].deadline)
        return std::nullopt;
      reversed_.push_back(cpuJobs_[kept].window);
    }
  }

  std::optional<uint32_t> appended(uint32_t last, uint32_t window) {
    const Duration start = cpuStart(last, windows_[window].arrival);
    if (start + processors_.cpu.time > windows_[window].deadline) return std::nullopt;
    return link(last, window, start);
  }

  Label withCpuState(Label label) const {
    const Duration next = nextArrival();
    label.cpuFree = cpuStart(label.lastOnCpu, next);
    label.cpuLoad = {};
    uint32_t job = label.lastOnCpu;
    for (uint32_t core = 0; core < processors_.cores && job != kNone; ++core) {
      const Duration end = cpuJobs_[job].start + processors_.cpu.time;
      if (end <= next) break;
      label.cpuLoad += end - next;
      job = cpuJobs_[job].previous;
    }
    return label;
  }

  // For a label that costs no more than the other.
  bool beats(const Label& one, const Label& other, size_t count) const {
    const Duration idleUntil = other.launched != 0 && count > 0 ? now() : nextArrival();
    if (one.gpuFree > std::max(other.gpuFree, idleUntil) || one.cpuFree > other.cpuFree ||
        one.cpuLoad > other.cpuLoad)
      return false;
    // Only a label that has just launched may launch again before the next arrival.
    if (one.launched == 0 && other.launched != 0 && count > 0) return false;
    for (size_t index = 0; index < count; ++index) {
      if (deadlines_[one.waiting + index] < deadlines_[other.waiting + index]) return false;
    }
    return true;
  }

  // The same by a coarser view, with one number for the waiting items and one for the processors.
  bool roughlyBeats(const Label& one, const Label& other) const {
    return one.latestLaunch >= other.latestLaunch && loadOf(one) <= loadOf(other);
  }

  // In items that the processors could have served instead.
  double loadOf(const Label& label) const {
    const Duration gpuLoad = std::max(label.gpuFree - nextArrival(), Duration::zero());
    return processors_.gpuRate * inSeconds(gpuLoad) +
           processors_.coreRate * inSeconds(label.cpuLoad);
  }

  // Stops when it has kept `most`, and tells whether it came to the end.
  static bool keepUnbeaten(const std::vector<Label>& sorted, size_t most, std::vector<Label>& kept,
                           auto beats) {
    kept.clear();
    for (const Label& label : sorted) {
      if (std::ranges::any_of(kept, [&](const Label& other) { return beats(other, label); }))
        continue;
      if (kept.size() == most) return false;
      kept.push_back(label);
    }
    return true;
  }

  void keepBest(std::vector<Label>& node, size_t count, size_t most) {
    // Every field takes part, so that the order is the same with any library.
    std::ranges::sort(node, {}, [](const Label& label) {
      return std::tuple(label.joules, -label.latestLaunch, label.gpuFree, label.cpuLoad,
                        label.waiting, label.lastOnGpu, label.lastOnCpu, label.launched);
    });
    const auto exactly = [&](const Label& one, const Label& other) {
      return beats(one, other, count);
    };
    const auto roughly = [&](const Label& one, const Label& other) {
      return roughlyBeats(one, other);
    };
    if (!keepUnbeaten(node, most, kept_, exactly) && !keepUnbeaten(node, most, kept_, roughly)) {
      // The one with the least left to do keeps a way open.
      kept_.back() = std::ranges::min(node, {}, [&](const Label& label) { return loadOf(label); });
    }
    std::swap(node, kept_);
  }

  template <class Job>
  static std::vector<Job> listTo(uint32_t last, const std::vector<Job>& all) {
    std::vector<Job> jobs;
    for (uint32_t job = last; job != kNone; job = all[job].previous) jobs.push_back(all[job]);
    std::ranges::reverse(jobs);
    return jobs;
  }

  Pause pauseAt(size_t after, Duration gpuFree, const std::vector<CpuJob>& cpu) const {
    std::vector<Duration> starts;
    for (const CpuJob& job : cpu) {
      if (job.window == kNone || job.window < after) starts.push_back(job.start);
    }
    if (starts.size() > processors_.cores)
      starts.erase(starts.begin(), starts.end() - processors_.cores);
    return {after, {gpuFree, starts}};
  }

  Path pathTo(const Label& label) const {
    const std::vector<CpuJob> cpu = listTo(label.lastOnCpu, cpuJobs_);
    Path path{label.joules, {}, pauseAt(windows_.size(), label.gpuFree, cpu)};
    std::vector<bool> onCpu(windows_.size());
    for (const CpuJob& job : cpu) {
      if (job.window == kNone) continue;
      path.order.cpu.push_back(job.window);
      onCpu[job.window] = true;
    }
    // A path holds only the sizes of its batches.
    const auto deadlineOf = [&](uint32_t window) { return windows_[window].deadline; };
    std::vector<uint32_t> waiting;
    uint32_t next = 0;
    std::optional<std::pair<uint32_t, Duration>> middle;
    for (const GpuJob& job : listTo(label.lastOnGpu, gpuJobs_)) {
      if (next > 0 && waiting.empty() && (!middle || 2 * size_t{next} <= windows_.size()))
        middle = {next, job.start};
      for (; next <= job.after; ++next) {
        if (!onCpu[next])
          waiting.insert(std::ranges::upper_bound(waiting, deadlineOf(next), {}, deadlineOf), next);
      }
      path.order.gpu.emplace_back(waiting.begin(), waiting.begin() + job.size);
      waiting.erase(waiting.begin(), waiting.begin() + job.size);
    }
    if (middle) path.middle = pauseAt(middle->first, middle->second, cpu);
    return path;
  }

  const std::vector<Window>& windows_;
  const Processors& processors_;
  Duration cycle_;
  size_t width_;
  /// The least time in which the GPU serves so many items.
  std::vector<Duration> quickest_;

  /// When the GPU must be done.
  Duration horizon_ = Duration::max();

  uint32_t step_ = 0;
  uint64_t effort_ = 0;
  /// By the number of items that wait.
  std::vector<std::vector<Label>> nodes_, earlierNodes_;
  std::vector<Duration> deadlines_, earlierDeadlines_;
  std::vector<CpuJob> cpuJobs_;
  std::vector<GpuJob> gpuJobs_;
  std::vector<uint32_t> reversed_;
  std::vector<Label> kept_;
};

}  // namespace

Backlog Backlog::earlierBy(Duration time) const {
  Backlog moved = *this;
  moved.gpuFree -= time;
  for (Duration& start : moved.cpuStarts) start -= time;
  return moved;
}

Search searchCycle(const std::vector<Window>& windows, const Processors& processors, Duration cycle,
                   const Backlog& backlog, size_t width) {
  return Searcher(windows, processors, cycle, width).run(backlog);
}

}  // namespace twofold::schedule
