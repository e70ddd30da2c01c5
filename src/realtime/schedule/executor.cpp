#include <algorithm>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>

#include "realtime/schedule/plan.h"
#include "runtime/under_run.h"

namespace twofold::schedule {
namespace {

using Clock = std::chrono::steady_clock;

void expectMadeFor(const Plan& plan, const Schedule& schedule) {
  const Fraction hyperperiod = hyperperiodOf(plan.streams);
  bool fits = hyperperiod.numerator == schedule.hyperperiod.numerator &&
              hyperperiod.denominator == schedule.hyperperiod.denominator &&
              schedule.hyperperiods >= 1 && schedule.hyperperiods <= kMostHyperperiods;
  std::vector<int64_t> served(plan.streams.size());
  for (const Job& job : schedule.jobs) {
    fits &= job.core ? plan.cpu && *job.core < plan.cpu->cores && job.items.size() == 1
                     : plan.gpu && job.items.size() <= plan.gpu->batches.back().size;
    for (const Item item : job.items) {
      fits &= item.stream < served.size();
      if (fits) ++served[item.stream];
    }
  }
  for (size_t stream = 0; fits && stream < served.size(); ++stream)
    fits = served[stream] == itemsIn(schedule.cycle(), plan.streams[stream]);
  if (!fits) throw UsageError("the schedule was not made for this plan");
}

class Executor {
 public:
  Executor(const Plan& plan, const Schedule& schedule, const Work& work,
           const ExecuteOptions& options)
      : plan_(plan),
        schedule_(schedule),
        work_(work),
        cycles_(options.cycles),
        origin_(options.origin.value_or(Clock::now())),
        outcomes_(plan.streams.size()) {
    if (std::ranges::none_of(schedule.jobs, [](const Job& job) { return job.core.has_value(); }))
      return;
    journal_ = journalUnderRun();
    cpuTally_ = journal_->tally(
        "(onCpu)", "none", {.name = "CPU"},
        Reason{ReasonCode::NoSource,
               "a schedule ran the program's own function on a core; leave [cpu] out of the plan"});
  }

  std::vector<StreamOutcome> run(const std::stop_token& stop) {
    const std::stop_callback forward(stop, [this] { stop_.request_stop(); });
    {
      std::vector<std::jthread> cores;
      guarded([&] {
        for (uint32_t core = 0; plan_.cpu && core < plan_.cpu->cores; ++core)
          cores.emplace_back([this, core] { guarded([&] { serve(core); }); });
        serve(std::nullopt);
      });
    }
    if (failure_) std::rethrow_exception(failure_);
    return outcomes_;
  }

 private:
  void guarded(const std::function<void()>& action) {
    try {
      action();
    } catch (...) {
      const std::lock_guard lock(mutex_);
      if (!failure_) failure_ = std::current_exception();
      stop_.request_stop();
    }
  }

  // A cycle may begin after time 0, so the first items can belong to the one before it.
  void serve(std::optional<uint32_t> core) {
    for (int64_t cycle = -1; cycle < cycles_ && !stop_.stop_requested(); ++cycle) {
      const Clock::time_point shifted = origin_ + roundedUp(schedule_.cycle(), cycle);
      for (const Job& job : schedule_.jobs) {
        if (coreOf(job, cycle) != core) continue;
        const std::vector<Item> items = itemsOf(job, cycle);
        if (items.empty()) continue;
        if (!sleepUntil(shifted + job.start)) return;
        if (core) {
          cpuTally_->countLaunch();
          work_.onCpu(items.front(), *core);
        } else {
          work_.onGpu(items);
        }
        count(items, Clock::now() - origin_, core.has_value());
      }
    }
  }

  std::optional<uint32_t> coreOf(const Job& job, int64_t cycle) const {
    if (!job.core) return std::nullopt;
    const int64_t cores = plan_.cpu->cores;
    return static_cast<uint32_t>((*job.core + (cycle + cores) * schedule_.coreShift) % cores);
  }

  std::vector<Item> itemsOf(const Job& job, int64_t cycle) const {
    std::vector<Item> items;
    for (Item item : job.items) {
      const int64_t perCycle = itemsIn(schedule_.cycle(), plan_.streams[item.stream]);
      item.number += cycle * perCycle;
      if (item.number >= 0 && item.number < cycles_ * perCycle) items.push_back(item);
    }
    return items;
  }

  // False if the run is to end.
  bool sleepUntil(Clock::time_point time) {
    std::unique_lock lock(mutex_);
    stopped_.wait_until(lock, stop_.get_token(), time, [] { return false; });
    return !stop_.stop_requested();
  }

  void count(const std::vector<Item>& items, Duration end, bool onCpu) {
    const std::lock_guard lock(mutex_);
    for (const Item item : items) {
      StreamOutcome& outcome = outcomes_[item.stream];
      ++outcome.served;
      if (onCpu) ++outcome.unchecked;
      if (end > deadlineOf(plan_, item)) ++outcome.missed;
      outcome.longestLatency = std::max(outcome.longestLatency, end - arrivalOf(plan_, item));
    }
  }

  const Plan& plan_;
  const Schedule& schedule_;
  const Work& work_;
  int64_t cycles_;
  Clock::time_point origin_;
  std::stop_source stop_;
  std::condition_variable_any stopped_;
  std::mutex mutex_;
  std::vector<StreamOutcome> outcomes_;
  std::exception_ptr failure_;
  std::unique_ptr<Journal> journal_;
  std::optional<Journal::Tally> cpuTally_;
};

}  // namespace

std::vector<StreamOutcome> execute(const Plan& plan, const Schedule& schedule, const Work& work,
                                   const ExecuteOptions& options) {
  validateShape(plan);
  expectFunctionsFor(plan, work);
  expectMadeFor(plan, schedule);
  return Executor(plan, schedule, work, options).run(options.stop);
}

}  // namespace twofold::schedule
