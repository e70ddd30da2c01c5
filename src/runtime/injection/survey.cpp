// The part of DeviceInjector that draws the faults of a campaign while a run without any goes by.
#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "device/clock.h"
#include "runtime/injection/device_injector.h"
#include "runtime/launch/launch_plan.h"
#include "runtime/units/probes.h"
#include "support/arithmetic.h"
#include "support/text.h"

namespace twofold {
namespace {

constexpr size_t kMostTableWords = size_t{1} << 22;

// In the order of the enumerations.
constexpr std::array kRoles{"the kernel", "the mirror's refresh", "the record check",
                            "the buffer comparison"};
constexpr std::array kMoments{"before the launch", "during the launch", "after the launch"};

struct Victim {
  uint32_t argument;
  bool inMirror;
  size_t words;
};

std::vector<Victim> targetsOf(const LaunchPlan& plan, const Aim& aim) {
  std::vector<Victim> targets;
  const std::vector<ArgumentInfo>& infos = plan.variant->manifest.arguments;
  for (uint32_t index = 0; index < infos.size(); ++index) {
    const PlannedArgument& argument = plan.arguments[index];
    const auto isSame = [&](const Victim& other) {
      const Region& region = plan.arguments[other.argument].region;
      return region.allocation == argument.region.allocation &&
             region.range == argument.region.range;
    };
    const size_t words =
        std::min<size_t>(argument.region.range.size / sizeof(uint32_t), UINT32_MAX);
    if (infos[index].kind != ArgumentKind::Buffer || words == 0 ||
        (aim.allocation && aim.allocation != argument.region.allocation.get()) ||
        std::ranges::any_of(targets, isSame)) {
      continue;
    }
    targets.push_back({index, false, words});
    if (argument.mirrored) targets.push_back({index, true, words});
  }
  return targets;
}

void drawMemory(Dice& dice, const LaunchPlan& plan, std::span<const Victim> targets, unsigned bits,
                PlannedFault& fault) {
  size_t words = 0;
  for (const Victim& target : targets) words += target.words;
  size_t word = dice.below(words);
  for (; word >= targets.front().words; targets = targets.subspan(1)) word -= targets.front().words;
  fault.argument = targets.front().argument;
  fault.inMirror = targets.front().inMirror;
  fault.moment = static_cast<Moment>(dice.below(kMoments.size()));
  fault.buffer =
      formatted("{}: {}{}", fault.kernel, plan.variant->manifest.arguments[fault.argument].name,
                fault.inMirror ? " (mirror)" : "");
  fault.site = kMoments.at(static_cast<size_t>(fault.moment));

  InjectionBlock& block = fault.block;
  block.word = static_cast<uint32_t>(word);
  block.items = 1;
  const size_t replicas = !plan.hasShadow() || plan.shape.pairsLanes() ? 1 : 2;
  block.strand = static_cast<uint32_t>(plan.expected.selfPlaced
                                           ? 2 * dice.below(size_t{2} * plan.chunking.chunks) + 1
                                           : 2 * dice.below(volume(plan.chunking.groups)) +
                                                 dice.below(replicas));
  const std::string flips = drawFlips(dice, block, bits);
  fault.description = formatted("launch {}, {}: {} in the word at byte {}", fault.launch,
                                fault.site, flips, word * sizeof(uint32_t));
}

}  // namespace

// A large grid is sampled. An odd stride takes odd and even strands alike.
void DeviceInjector::prepareTable(Queue& queue) {
  const size_t items = volume(*command_.grid.local);
  block_.stride = static_cast<uint32_t>(divideRoundingUp(strands() * items, kMostTableWords)) | 1;
  block_.phase = static_cast<uint32_t>(
      Dice({injector_->order().seed, command_.launch.number}).below(block_.stride));
  block_.rows = divideRoundingUp(strands(), block_.stride);
  if (block_.rows * items > tableWords_) {
    tableWords_ = std::bit_ceil(block_.rows * items);
    table_ = device_->allocate(tableWords_ * sizeof(uint32_t), {});
  }
  queue.zero(*table_, 0, block_.rows * items * sizeof(uint32_t));
  queue.write(*blockMemory_, sizeof(InjectionStatus),
              std::as_bytes(std::span(&block_, 1)).subspan(sizeof(InjectionStatus)));
}

// By rejection, because counts that vary a little between runs then change few draws.
void DeviceInjector::surveyCommand(Queue& queue) {
  const size_t items = volume(*command_.grid.local);
  const std::vector<uint32_t> counts = readWords(queue, *table_, 0, block_.rows * items);
  const uint64_t bound = std::bit_ceil(uint64_t{std::ranges::max(counts)});
  const double total = std::accumulate(counts.begin(), counts.end(), 0.0);
  const PlannedFault place{.kernel = std::string(command_.launch.kernel),
                           .launch = command_.launch.number,
                           .role = command_.role,
                           .argument = command_.argument,
                           .site = kRoles.at(static_cast<size_t>(command_.role))};
  injector_->offer(place, total * block_.stride, [&](Dice& dice, PlannedFault& fault) {
    InjectionBlock& block = fault.block;
    const std::string corruption = drawTransientCorruption(dice, block);
    const bool wholeWarp = dice.below(2) == 0;
    size_t cell = 0;
    do {
      cell = dice.below(counts.size());
      block.ordinal = static_cast<uint32_t>(dice.below(bound));
    } while (block.ordinal >= counts[cell]);
    const auto item = static_cast<uint32_t>(cell % items);
    block.strand = static_cast<uint32_t>(cell / items) * block_.stride + block_.phase;
    block.items = wholeWarp ? kWarpLanes : 1;
    block.firstItem = item / block.items * block.items;
    fault.description = formatted("launch {}, {}thread {} of a block: {}", fault.launch,
                                  wholeWarp ? "the warp of " : "", item, corruption);
  });
}

void DeviceInjector::drawPermanent(Dice& dice, PlannedFault& fault) {
  if (!device_->info().hasUnitIds())
    injector_->refuse("a permanent fault needs unit ids, which Twofold cannot read on this device");
  if (units_.empty()) units_ = probeUnits(*device_, *store_);
  InjectionBlock& block = fault.block;
  block.unit = units_.at(dice.below(units_.size()));
  block.lane = static_cast<uint32_t>(dice.below(kWarpLanes));
  const std::string bit = drawStuckBit(dice, block);
  fault.kernel.clear();
  fault.site = nameOf(static_cast<SiteKind>(block.siteKind));
  fault.description = formatted("unit {}, lane {}: {}", block.unit, block.lane, bit);
}

// The window is from 1 µs to 1 ms long, and may lie anywhere that overlaps the launch.
void DeviceInjector::drawCommonCause(Dice& dice, PlannedFault& fault) const {
  const double ticks = clockTicksPerMicrosecond(device_->info());
  if (ticks == 0)
    injector_->refuse(
        "a common-cause fault needs a clock, which Twofold cannot read on this device");
  InjectionBlock& block = fault.block;
  const std::string bit = drawStuckBit(dice, block);
  const double length = std::pow(1000, dice.fraction());
  const uint32_t took = std::min(block_.status.lastClock - ~block_.status.firstClock, 1U << 30);
  const double begin = dice.fraction() * (took / ticks + length) - length;
  block.windowLength = static_cast<uint32_t>(length * ticks);
  block.windowBegin = static_cast<uint32_t>(std::lround(begin * ticks));
  fault.site = nameOf(static_cast<SiteKind>(block.siteKind));
  fault.description = formatted("launch {}, for {:.0f} us from {:.0f} us, on all units: {}",
                                fault.launch, length, begin, bit);
}

void DeviceInjector::surveyLaunch(const LaunchPlan& plan) {
  injector_->noteSurveyed(plan.kernel->name(), device_->info().name, block_.status.mostTurns);
  const FaultModel model = injector_->order().model;
  const Aim aim = injector_->order().fault ? injector_->order().fault->aim : Aim{};
  const std::vector<Victim> targets = targetsOf(plan, aim);
  if (model == FaultModel::Transient || (model == FaultModel::Memory && targets.empty())) return;
  const auto items = static_cast<double>(volume(plan.originalGrid.global));
  injector_->offer({.kernel = plan.kernel->name(), .launch = plan.number}, items,
                   [&](Dice& dice, PlannedFault& fault) {
                     if (model == FaultModel::Permanent) drawPermanent(dice, fault);
                     if (model == FaultModel::CommonCause) drawCommonCause(dice, fault);
                     if (model == FaultModel::Memory)
                       drawMemory(dice, plan, targets, aim.bits, fault);
                   });
}

}  // namespace twofold
