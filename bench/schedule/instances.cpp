#include "bench/schedule/instances.h"

#include <numeric>
#include <random>

namespace twofold::bench {
namespace {

using namespace schedule;
using std::chrono::microseconds;
using std::chrono::milliseconds;

// The standard's distributions differ between libraries.
class Dice {
 public:
  explicit Dice(uint32_t seed) : random_(seed) {}
  int between(int least, int most) {
    return least + static_cast<int>(random_() % static_cast<uint32_t>(most - least + 1));
  }
  int oneOf(std::initializer_list<int> values) { return values.begin()[random_() % values.size()]; }

 private:
  std::mt19937 random_;
};

std::vector<int> smallPeriods(Dice& dice) {
  for (;;) {
    std::vector<int> periods(dice.between(2, 5));
    int hyperperiod = 1;
    for (int& period : periods) {
      period = dice.oneOf({4, 6, 8, 12, 24});
      hyperperiod = std::lcm(hyperperiod, period);
    }
    int items = 0;
    for (const int period : periods) items += hyperperiod / period;
    if (items >= 6 && items <= 16) return periods;
  }
}

}  // namespace

Plan smallPlan(Family family, uint32_t seed) {
  Dice dice(seed * kFamilyNames.size() + static_cast<uint32_t>(family));
  Plan plan{.reexecution = family == Family::Crowded, .mostHyperperiods = 2};
  const int common = dice.between(5, 12);
  for (const int period : smallPeriods(dice)) {
    const bool spills = family >= Family::Spilling;
    const int deadline = family == Family::OneDeadline ? common
                         : spills                      ? dice.between(5, std::min(3 * period, 20))
                                                       : dice.between(4, period);
    const int offset = spills ? dice.between(0, period - 1) : 0;
    plan.streams.push_back({std::to_string(plan.streams.size()),
                            {period, 1000},
                            milliseconds(deadline),
                            milliseconds(offset)});
  }
  plan.cpu = {static_cast<uint32_t>(dice.between(1, 2)), {milliseconds(dice.between(2, 6)), 0.010}};
  // A batch of one may cost more than an item on a core, and a full one always costs less for each.
  const int launchTime = dice.between(1, 2);
  const int itemsInAMillisecond = dice.between(1, 3);
  const int launchEnergy = dice.between(6, 20);
  const int itemEnergy = dice.between(1, 4);
  plan.gpu.emplace();
  for (int size = 1, largest = dice.between(4, 6); size <= largest; ++size) {
    plan.gpu->batches.push_back({static_cast<uint32_t>(size),
                                 {milliseconds(launchTime + size / itemsInAMillisecond),
                                  1e-3 * (launchEnergy + size * itemEnergy)}});
  }
  return plan;
}

Plan largePlan(uint32_t seed) {
  Dice dice(seed);
  Plan plan{.cpu = Cpu{4, {milliseconds(6), 0.010}}, .gpu = Gpu{}};
  for (int camera = 0; camera < 40; ++camera) {
    const int fps = std::array{10, 15, 24, 25, 30, 60, 12, 24}.at(camera % 8);
    plan.streams.push_back({std::to_string(camera),
                            {1, fps},
                            milliseconds(dice.between(12, 100)),
                            microseconds(dice.between(0, 1'000'000 / fps - 1))});
  }
  for (uint32_t size = 1; size <= 32; ++size)
    plan.gpu->batches.push_back({size, {microseconds(2000 + 300 * size), 0.030 + 0.002 * size}});
  return plan;
}

}  // namespace twofold::bench
