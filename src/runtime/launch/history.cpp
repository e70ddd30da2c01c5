#include "runtime/launch/history.h"

#include <algorithm>

#include "runtime/launch/planner.h"

namespace twofold {

namespace {

// Of the launches' time, what copies may take at most, and what they take when there is a choice.
constexpr double kLargestShare = 0.08;
constexpr double kUsualShare = 0.01;

constexpr size_t kMostPlaces = 64;
constexpr size_t kMostLaunches = 4096;

// Times, as the bytes that the device could move meanwhile.
struct Costs {
  double command;
  /// Of each byte that a transfer has brought, with its way back and its mirror's refresh.
  double transferredByte;
  /// What a stream may spend before it has earned anything. It is small beside a program's start.
  double allowance;
};
constexpr Costs kGpuCosts{8 << 20, 26, 8.0 * (1 << 30)};
constexpr Costs kCpuCosts{200 << 10, 6, 1 << 30};
// These count in commands.
constexpr double kLaunchCommands = 3;
constexpr double kWaitCommands = 12;
constexpr double kAllocationCommands = 4;

const Costs& costsOn(bool onCpu) { return onCpu ? kCpuCosts : kGpuCosts; }

// A mirror that has just been copied from the original cannot show that to be damaged.
bool hasOwnMirror(const LaunchPlan& plan, const Region& region) {
  size_t refreshed = 0;
  bool isMirrored = false;
  for (const PlannedArgument& argument : plan.arguments) {
    if (!argument.region.overlaps(region)) continue;
    isMirrored |= argument.mirrored;
    for (const ByteRange& part : argument.refreshes) refreshed += part.size;
  }
  return isMirrored && refreshed < region.range.size;
}

// A recovery compares its result with the first run's, and writes whole regions back.
bool canBeRestored(const LaunchPlan& plan) {
  return plan.takesFingerprints() && !varies(*plan.kernel) &&
         !writesImages(plan.variant->manifest) &&
         std::ranges::none_of(plan.arguments, [](const PlannedArgument& argument) {
           if (!argument.written) return false;
           return argument.isSharedWithHost ||
                  memoryOf(argument.regionMemory()).address() % sizeof(uint32_t) != 0;
         });
}

// Whether its primary can run alone on the copies, and do nothing else.
bool canBeRepeated(const LaunchPlan& plan) {
  const KernelManifest& manifest = plan.variant->manifest;
  return !manifest.followsPointers && !manifest.prints && !plan.shape.sameUnit &&
         !plan.shape.logs() &&
         std::ranges::none_of(plan.arguments, &PlannedArgument::isUntracked) &&
         std::ranges::none_of(manifest.arguments, [](const ArgumentInfo& info) {
           return info.orderDependent || info.kind == ArgumentKind::Image ||
                  info.kind == ArgumentKind::Sampler;
         });
}

bool overlaps(const RestorePoint::Place& place, const Region& region) {
  return region && place.range.overlaps(region.range) &&
         place.allocation.lock() == region.allocation;
}

bool writesToAny(const LaunchPlan& plan, const std::vector<RestorePoint::Place>& places) {
  return std::ranges::any_of(plan.arguments, [&](const PlannedArgument& argument) {
    return argument.written && std::ranges::any_of(places, [&](const RestorePoint::Place& place) {
             return overlaps(place, argument.region);
           });
  });
}

bool isAsLeft(const RestorePoint::Place& place, const std::shared_ptr<const void>& owner) {
  const std::shared_ptr<Allocation> allocation = place.allocation.lock();
  if (!allocation || allocation->writes() != place.writes) return false;
  if (!place.savedBefore) return !place.memory.expired();
  return !place.copy.expired() && std::ranges::count(allocation->checkpointOwners, owner,
                                                     &std::weak_ptr<const void>::lock) != 0;
}

}  // namespace

bool keepsHistory(const Options& options, Scheme scheme) {
  return options.onMismatch == Policy::Recover && !options.checkpoint &&
         (scheme == Scheme::Diverse || scheme == Scheme::DiverseFull);
}

History::History(const Mirrors& mirrors, BlockSummer& summer, const Options& options)
    : mirrors_(&mirrors),
      summer_(&summer),
      isWanted_(keepsHistory(options, Scheme::Diverse)),
      onCpu_(summer.device().info().isCpu),
      balance_(costsOn(onCpu_).allowance) {}

void History::close() {
  if (current_) closed_.emplace_back(std::exchange(current_, nullptr));
}

void History::restart() {
  close();
  balance_ = costsOn(onCpu_).allowance;
}

// The estimate errs low: it takes each work-item to touch one word of each buffer.
void History::earn(const LaunchPlan& plan, bool followsWait) {
  const Costs& costs = costsOn(onCpu_);
  double time = costs.command * (kLaunchCommands + (followsWait ? kWaitCommands : 0));
  const size_t touched = volume(plan.originalGrid.global) * sizeof(uint32_t);
  for (const PlannedArgument& argument : plan.arguments) {
    if (!argument.region) continue;
    const int passes = (int{argument.read} + int{argument.written}) * (argument.mirrored ? 2 : 1);
    time += static_cast<double>(std::min(touched, argument.region.range.size)) * passes;
    for (const ByteRange& part : argument.refreshes) {
      const bool isComputed = argument.region.allocation->isComputed(argument.region.range);
      time +=
          costs.command + static_cast<double>(part.size) * (isComputed ? 2 : costs.transferredByte);
    }
  }
  balance_ = std::min(balance_ + time * kLargestShare, costs.allowance);
  earnedSinceStart_ += time;
}

void History::closeIfOld() {
  if (earnedSinceStart_ * kUsualShare >= spentSinceStart_ && balance_ >= spentSinceStart_) close();
}

bool History::canContinue(const LaunchPlan& plan) const {
  const auto fits = [&](const RestorePoint::Place& place) {
    return isAsLeft(place, current_) &&
           std::ranges::none_of(plan.arguments, [&](const PlannedArgument& argument) {
             return place.range != argument.region.range && overlaps(place, argument.region);
           });
  };
  return launches_ < kMostLaunches && std::ranges::all_of(current_->places, fits);
}

void History::admit(LaunchPlan& plan, bool queueIsEmpty) {
  if (!isWanted_ || plan.work ||
      (plan.scheme != Scheme::Diverse && plan.scheme != Scheme::DiverseFull))
    return;
  earn(plan, queueIsEmpty);
  if (queueIsEmpty) closeIfOld();
  // What any other launch writes is an input like one that the program has uploaded.
  if (!plan.inPlace && !(current_ && writesToAny(plan, current_->places))) return;
  if (!canBeRestored(plan)) return close();
  if (current_ && canContinue(plan) && join(plan)) return;
  close();
  if (!plan.inPlace) return;
  current_ = std::make_shared<RestorePoint>();
  launches_ = 0;
  earnedSinceStart_ = spentSinceStart_ = 0;
  if (!join(plan)) close();
}

// The place of the argument, which is added if need be. Null if it cannot have one.
RestorePoint::Place* History::placeFor(const PlannedArgument& argument) {
  std::vector<RestorePoint::Place>& places = current_->places;
  const Region& region = argument.region;
  if (const size_t known = current_->placeOf(region); known < places.size()) return &places[known];
  if (places.size() == kMostPlaces ||
      std::ranges::any_of(places, [&](const auto& each) { return overlaps(each, region); }))
    return nullptr;
  return &places.emplace_back(
      RestorePoint::Place{region.allocation, region.range, region.allocation->writes(),
                          std::get<std::shared_ptr<Memory>>(argument.regionMemory())});
}

bool History::join(LaunchPlan& plan) {
  const double balance = balance_;
  for (uint32_t index = 0; index < plan.arguments.size(); ++index) {
    const PlannedArgument& argument = plan.arguments[index];
    if (!argument.region) continue;
    RestorePoint::Place* place = placeFor(argument);
    if (place && (!argument.written || place->savedBefore || save(plan, index, *place))) continue;
    plan.saves.clear();
    balance_ = balance;
    return false;
  }
  plan.restorePoint = current_;
  plan.placeInHistory = launches_++;
  return true;
}

bool History::save(LaunchPlan& plan, uint32_t index, RestorePoint::Place& place) try {
  const PlannedArgument& argument = plan.arguments[index];
  const Region& region = argument.region;
  const bool sumsMirror = argument.mirrored && hasOwnMirror(plan, region);
  const double commands =
      (sumsMirror ? 2 : 1) + (region.allocation->checkpoints[0] ? 0 : kAllocationCommands);
  const double cost = commands * costsOn(onCpu_).command +
                      static_cast<double>(region.range.size) * (sumsMirror ? 3 : 2);
  if (cost > balance_) return false;
  Save save{index, mirrors_->copyFor(current_, region.allocation)};
  if (!save.copy) return false;
  if (sumsMirror) {
    save.mirrorSums = summer_->device().allocate(
        blocksCovering({0, region.range.size}).count * sizeof(uint64_t), {});
  }
  balance_ -= cost;
  spentSinceStart_ += cost;
  place.savedBefore = launches_;
  place.copy = save.copy;
  place.mirrorSums = save.mirrorSums;
  plan.saves.push_back(std::move(save));
  return true;
} catch (const DriverError&) {
  return false;
}

void History::noteWrites(const LaunchPlan& plan) {
  // If one of their launches fails, this one is halted, and writes nothing.
  std::erase_if(closed_, [](const std::weak_ptr<RestorePoint>& point) { return point.expired(); });
  for (const std::weak_ptr<RestorePoint>& weak : closed_) {
    if (const std::shared_ptr<RestorePoint> point = weak.lock()) point->overlookWritesOf(plan);
  }
  if (!plan.restorePoint) return;
  for (RestorePoint::Place& place : current_->places) {
    if (const auto allocation = place.allocation.lock()) place.writes = allocation->writes();
  }
  if (!canBeRepeated(plan)) close();
}

void History::prepare(const LaunchPlan& plan) const {
  if (std::ranges::any_of(plan.saves, [](const Save& save) { return save.mirrorSums != nullptr; }))
    summer_->prepare();
}

void History::enqueueSaves(Queue& queue, const LaunchPlan& plan, const LaunchSite& site) const {
  for (const Save& save : plan.saves) {
    const PlannedArgument& argument = plan.arguments[save.argument];
    const ByteRange& range = argument.region.range;
    queue.copy(memoryOf(argument.regionMemory()), 0, *save.copy, range.offset, range.size);
    if (save.mirrorSums) {
      summer_->enqueue(queue, argument.mirror, range.size, blocksCovering({0, range.size}), 0,
                       save.mirrorSums, site.control);
    }
  }
}

}  // namespace twofold
