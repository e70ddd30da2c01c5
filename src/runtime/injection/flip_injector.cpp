#include "runtime/injection/flip_injector.h"

#include <bit>

#include "support/campaign_names.h"
#include "support/terminal.h"
#include "support/text.h"

namespace twofold {
namespace {

constexpr unsigned kWordBits = 64;
static_assert(kCorruptedWidths.back() == kWordBits);

// Nobody can count them, yet a rewritten launch beside this one is weighed by its sites.
constexpr double kAssumedSitesPerItem = 100;

// These come first, so that a seed gives the same word and bit with and without protection.
std::string drawWordAndBit(Dice& dice, PlannedFault& fault) {
  fault.moment = Moment::After;
  fault.block.word = static_cast<uint32_t>(dice.next());
  const uint64_t bit = dice.below(kWordBits);
  fault.block.corruptions.back().flip = uint64_t{1} << bit;
  return formatted("bit {} flipped in the changed word that {} draws", bit, fault.block.word);
}

void drawTransient(Dice& dice, bool hasReplicas, PlannedFault& fault) {
  const std::string flip = drawWordAndBit(dice, fault);
  fault.inMirror = hasReplicas && dice.below(2) == 1;
  const char* replica = fault.inMirror ? "shadow" : "primary";
  fault.site = formatted("{} {}", kSiteOfFlip, hasReplicas ? replica : "kernel");
  fault.description = formatted("after launch {}: {}", fault.launch, flip);
}

void drawPermanent(Dice& dice, const ReplicaUnits& units, PlannedFault& fault) {
  const std::string flip = drawWordAndBit(dice, fault);
  const std::vector<uint32_t>& half = units.at(dice.below(units.size()));
  fault.block.unit = half.at(dice.below(half.size()));
  fault.kernel.clear();
  fault.site = formatted("{} kernel", kSiteOfFlip);
  fault.description = formatted("unit {}, after each launch: {}", fault.block.unit, flip);
}

}  // namespace

bool hasFlips(FaultModel model) {
  return model == FaultModel::Transient || model == FaultModel::Permanent;
}

bool isFlip(const PlannedFault& fault) {
  return hasFlips(fault.model) && fault.moment == Moment::After;
}

std::optional<FaultSpec> FlipInjector::flip() const {
  const std::optional<PlannedFault>& fault = injector_->order().fault;
  if (!fault || !isFlip(*fault)) return std::nullopt;
  const InjectionBlock& block = fault->block;
  const auto bit = static_cast<uint32_t>(std::countr_zero(block.corruptions.back().flip));
  if (fault->model == FaultModel::Permanent)
    return FaultSpec{.unit = block.unit, .group = block.word, .bit = bit, .permanent = true};
  if (fault->process != injector_->process()) return std::nullopt;
  return FaultSpec{.kernel = fault->kernel,
                   .launch = fault->launch,
                   .replica = fault->inMirror ? 1 : 0,
                   .group = block.word,
                   .bit = bit};
}

// A kernel may take both routes, so a fault in a rewritten launch depends on these numbers too.
bool FlipInjector::numbersLaunches() const {
  return injector_->surveying() || injector_->order().fault;
}

void FlipInjector::admit(const std::string& kernel) {
  injector_->beforeUncontainedLaunch(kernel, "it runs unchanged", false);
}

void FlipInjector::survey(const Launch& launch, const ReplicaUnits& units) {
  const FaultModel model = injector_->order().model;
  if (!injector_->surveying() || !hasFlips(model)) return;
  injector_->noteSurveyed(launch.kernel, device_, 0);
  const bool isTransient = model == FaultModel::Transient;
  const double sites = launch.items * kAssumedSitesPerItem * (launch.isProtected ? 2 : 1);
  injector_->offer({.kernel = launch.kernel, .launch = launch.number},
                   isTransient ? sites : launch.items, [&](Dice& dice, PlannedFault& fault) {
                     isTransient ? drawTransient(dice, launch.isProtected, fault)
                                 : drawPermanent(dice, units, fault);
                   });
}

// Only a replayed trial shows the message.
void FlipInjector::noteFlipped(uint64_t address) {
  injector_->noteFired("", std::nullopt);
  printMessage(formatted("the flip hits the word at {:#x}", address));
}

}  // namespace twofold
