#include "schedule/checker.h"

#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include <gtest/gtest.h>

namespace twofold::test {
namespace {

using namespace schedule;
using Ticks = __int128;

struct Flaw {
  std::string text;
};

void require(bool holds, const char* flaw) {
  if (!holds) throw Flaw{flaw};
}

class Checker {
 public:
  Checker(const Plan& plan, const Schedule& schedule) : plan_(plan), schedule_(schedule) {
    for (const PeriodicStream& stream : plan.streams)
      inNanosecond_ = std::lcm(inNanosecond_, stream.period.denominator);
    cycle_ = ticks(schedule.hyperperiod) * schedule.hyperperiods;
    served_.resize(plan.streams.size());
  }

  void check() {
    require(schedule_.hyperperiods <= plan_.mostHyperperiods, "the cycle is too long");
    double joules = 0;
    for (const Job& job : schedule_.jobs) {
      checkCost(job);
      for (const Item item : job.items) checkItem(job, item);
      joules += job.joules;
    }
    require(std::abs(joules - schedule_.joules) <= 1e-9 * joules, "the energy does not add up");
    for (size_t stream = 0; stream < served_.size(); ++stream) {
      require(ticks(plan_.streams[stream].period) * served_[stream].size() == cycle_,
              "an item is not served");
    }
    checkOverlaps();
  }

 private:
  Ticks ticks(Duration time) const { return Ticks{time.count()} * inNanosecond_; }
  Ticks ticks(Fraction time) const {
    return ticks(std::chrono::seconds(1)) * time.numerator / time.denominator;
  }

  void checkCost(const Job& job) const {
    std::optional<Cost> cost;
    if (job.core) {
      require(plan_.cpu && *job.core < plan_.cpu->cores, "there is no such core");
      if (job.items.size() == 1) cost = plan_.cpu->item;
    } else {
      require(plan_.gpu.has_value(), "there is no GPU");
      for (const Batch& batch : plan_.gpu->batches) {
        if (!cost && batch.size >= job.items.size()) cost = batch.cost;
      }
    }
    require(cost && !job.items.empty(), "a job has the wrong number of items");
    require(job.time == cost->time, "a job has the wrong time");
    require(job.slack == (plan_.reexecution ? cost->time : Duration()),
            "a job has the wrong slack");
    const double watts = (job.core ? plan_.cpu->watts : plan_.gpu->watts).value_or(0);
    const double joules =
        cost->joules.value_or(watts * 1e-9 * static_cast<double>(job.time.count()));
    require(std::abs(job.joules - joules) <= 1e-9 * joules, "a job has the wrong energy");
  }

  void checkItem(const Job& job, Item item) {
    const PeriodicStream& stream = plan_.streams.at(item.stream);
    const Ticks period = ticks(stream.period);
    const Ticks arrival = ticks(stream.offset) + period * item.number;
    require(ticks(job.start) >= arrival, "a job starts before its item arrives");
    require(ticks(job.start + job.time + job.slack) <=
                arrival + (stream.deadline ? ticks(*stream.deadline) : period),
            "a deadline is missed");
    require(served_[item.stream].insert(arrival % cycle_).second, "an item is served twice");
  }

  // Lays out enough cycles for every job to meet all those that it could.
  void checkOverlaps() const {
    Ticks last = 0;
    for (const Job& job : schedule_.jobs)
      last = std::max(last, ticks(job.start + job.time + job.slack));
    std::map<std::optional<Ticks>, std::multimap<Ticks, Ticks>> busy;
    for (Ticks cycle = 0; cycle <= last / cycle_ + 1; ++cycle) {
      for (const Job& job : schedule_.jobs) {
        std::optional<Ticks> core;
        if (job.core) core = (*job.core + cycle * schedule_.coreShift) % plan_.cpu->cores;
        const Ticks start = ticks(job.start) + cycle * cycle_;
        busy[core].emplace(start, start + ticks(job.time + job.slack));
      }
    }
    for (const auto& [core, spans] : busy) {
      Ticks free = 0;
      for (const auto& [start, end] : spans) {
        require(start >= free, "two jobs overlap");
        free = end;
      }
    }
  }

  const Plan& plan_;
  const Schedule& schedule_;
  int64_t inNanosecond_ = 1;
  Ticks cycle_ = 0;
  /// For each stream, the arrivals within the cycle.
  std::vector<std::set<Ticks>> served_;
};

}  // namespace

std::string flawIn(const Plan& plan, const Schedule& schedule) {
  try {
    Checker(plan, schedule).check();
    return "";
  } catch (const Flaw& flaw) {
    return flaw.text;
  }
}

Schedule checkedSchedule(const Plan& plan) {
  Schedule schedule = findSchedule(plan);
  EXPECT_EQ(flawIn(plan, schedule), "") << toToml(plan);
  return schedule;
}

}  // namespace twofold::test
