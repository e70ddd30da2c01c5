#include "runtime/launch/planner.h"

#include <algorithm>
#include <bit>

#include "runtime/launch/history.h"
#include "runtime/launch/logging.h"
#include "runtime/units/probes.h"
#include "support/text.h"

namespace twofold {
namespace {

constexpr size_t kMirrorAlignment = 128;
constexpr size_t kUsualGroupSize = 256;

// Two allocations over the same host memory would get two unrelated mirrors.
bool overlapOnHost(const Region& one, const Region& other) {
  if (!one || !other || one.allocation == other.allocation) return false;
  const auto onHost = [](const Region& region) {
    const uintptr_t base = region.allocation->hostAddress();
    return base != 0 ? ByteRange{base + region.range.offset, region.range.size} : ByteRange{};
  };
  return onHost(one).overlaps(onHost(other));
}

bool copiesMayDiffer(const KernelManifest& kernel) {
  return kernel.orderDependentThroughPointers ||
         std::ranges::any_of(kernel.arguments, &ArgumentInfo::orderDependent);
}

// Storing is cheaper than copying all of it again before the next launch that updates it.
bool mirrorIsWorthKeeping(const Region& region) {
  const Allocation& allocation = *region.allocation;
  if (!allocation.hasMirror() || allocation.hostVisible()) return false;
  size_t stale = 0;
  for (const ByteRange& part : allocation.staleParts(region.range)) stale += part.size;
  return stale < region.range.size / 2;
}

}  // namespace

// One plan in the making.
class Planner::Draft {
 public:
  /// `plan` holds what the launch came with, and finish() fills in the rest.
  Draft(Planner& planner, LaunchPlan& plan)
      : planner_(&planner),
        device_(&planner.device_->info()),
        kernel_(plan.kernel->rewritten()),
        duplicates_(plan.scheme == Scheme::DiverseFull),
        injects_(planner.store_->injection() != Injection::None),
        plan_(plan) {}

  void finish(std::vector<LaunchArgument> arguments) {
    const bool hasShadow = plan_.scheme != Scheme::None;
    plan_.strategy.placing = planner_->units_->placingFor(plan_.scheme);
    plan_.strategy.replication = duplicates_ ? Replication::EveryBuffer : Replication::Outputs;
    plan_.fault = faultToPlant();
    if (!hasShadow && !plan_.fault && !injects_ && !planner_->options_->guardAll)
      throw Unprotectable(noSchemeReason(kernel_->method()));
    plan_.stagger = duplicates_ && !sameUnit();
    manifest_ = &planner_->manifestUnder(*kernel_, plan_.scheme);

    takeArguments(std::move(arguments));
    logging_ = chooseLogging();
    if (logging_ != Logging::None) return finishWithLog();
    cutGrid();
    plan_.strategy.comparison = hasShadow ? chooseComparison() : Comparison::None;
    if (hasShadow) assignRoles();
    for (PlannedArgument& argument : plan_.arguments)
      argument.leavesMirrorStale |= argument.written && !argument.mirrored;
    chooseCode();
    plan_.expected.chunks = plan_.heedsHalt() ? plan_.chunking.chunks : 0;
    plan_.expected.selfPlaced = selfPlaced();
    plan_.expected.disjointUnits = diverse() && device_->hasUnitIds() && !sameUnit();
    plan_.watchesRecords = watchingIsCheaper();
  }

 private:
  size_t ownArguments() const { return manifest_->arguments.size(); }
  bool selfPlaced() const { return plan_.strategy.placing == Placing::SelfPlaced; }
  bool diverse() const { return plan_.heedsHalt() && !isMultithreading(plan_.scheme); }
  bool onLanes() const { return plan_.strategy.placing == Placing::PairedLanes; }
  bool sameUnit() const {
    return diverse() && selfPlaced() && planner_->options_->placement == Placement::Same;
  }

  // A race is only a suspicion, so such a kernel does without a log where it cannot have one. But
  // if its log overflows, nothing could tell that race from a fault.
  Logging chooseLogging() const {
    if (kernel_->whyNotLogged) throw Unprotectable(*kernel_->whyNotLogged);
    if (const std::optional<Reason>& varies = kernel_->whyItVaries) {
      if (!planner_->canLog(plan_.scheme)) throw Unprotectable(*varies);
      return loggingFor(plan_, *manifest_);
    }
    if (!(manifest_->racesOnData || kernel_->hasRaced) || plan_.scheme != Scheme::Diverse ||
        !planner_->canLog(plan_.scheme))
      return Logging::None;
    const Logging logging = loggingFor(plan_, *manifest_);
    return kernel_->prepare({.logging = logging}) ? Logging::None : logging;
  }

  // The shadow touches no memory that changes, so nothing is mirrored. A second run would not
  // repeat the first, so the launch counts as one in place.
  void finishWithLog() {
    plan_.strategy = {Placing::SelfPlaced, Replication::Outputs, Comparison::Fingerprints};
    plan_.stagger = false;
    plan_.inPlace = true;
    cutGrid();
    if (manifest_->followsPointers) requireHeap();
    plan_.mayEscape = manifest_->writesThroughPointers;
    for (size_t index = 0; index < plan_.arguments.size(); ++index) {
      plan_.arguments[index].leavesMirrorStale = plan_.arguments[index].written;
      if (index < ownArguments()) checkAliasesOf(index);
    }
    plan_.shape = {.plantFault = plan_.fault != nullptr, .logging = logging_};
    plan_.variant = &kernel_->variant(plan_.shape, plan_.groupSize);
    buildForLaterFault();
    planLog(plan_, *device_, *planner_->units_);
    plan_.expected = {.chunks = plan_.chunking.chunks, .selfPlaced = true, .disjointUnits = true};
  }

  void assignRoles() {
    plan_.inPlace = updatesInPlace();
    plan_.mayRace = diverse() && instrument() != Instrument::None && !writesImages(*manifest_) &&
                    readsWhatItWrites(false);
    plan_.canTurnToLog = plan_.mayRace && plan_.scheme == Scheme::Diverse &&
                         planner_->canLog(plan_.scheme) && !manifest_->followsPointers;
    plan_.raceMayMoveStores = plan_.mayRace && readsWhatItWrites(true);
    for (size_t index = 0; index < ownArguments(); ++index) assignRole(index);
    if (manifest_->followsPointers) mirrorAllInReach();
    boundAtomicsInPools();
    for (const PlannedArgument& argument : plan_.arguments) {
      if (argument.isSharedWithHost && argument.mirrored) checkHostMirror(argument);
    }
  }

  // Such a mirror is copied whole for each launch.
  void checkHostMirror(const PlannedArgument& argument) const {
    constexpr size_t kAlwaysCheapBytes = size_t{16} << 20;
    constexpr size_t kCheapBytesPerItem = 1024;
    const size_t bytes = argument.region.range.size;
    if (bytes > kAlwaysCheapBytes &&
        bytes / kCheapBytesPerItem > volume(plan_.originalGrid.global)) {
      throw Unprotectable(ReasonCode::UnsupportedMemory,
                          "it would need a copy of far more mapped or managed memory than it uses; "
                          "keep that data in memory from cudaMalloc");
    }
    if (manifest_->followsPointers && argument.written) {
      throw Unprotectable(ReasonCode::UnsupportedMemory,
                          "it writes mapped or managed memory, which a pointer that it loads could "
                          "also reach; keep that data in memory from cudaMalloc");
    }
  }

  bool usesHostMemory() const {
    return std::ranges::any_of(plan_.arguments, &PlannedArgument::isSharedWithHost);
  }

  // Buffers that are compared do not show where a wrong store landed, which a recovery must know.
  Instrument instrument() const {
    if (plan_.usesFingerprints()) return Instrument::Fingerprint;
    const bool mayRecover = diverse() && (!plan_.inPlace || planner_->options_->checkpoint ||
                                          keepsHistory(*planner_->options_, plan_.scheme));
    return mayRecover && plan_.hasShadow() ? Instrument::ShortFingerprint : Instrument::None;
  }

  // A bundle that was frozen without these forms still runs.
  void keepToBundle() {
    Variant plain = plan_.shape;
    plain.flagStrays = false;
    if (plain.instrument == Instrument::ShortFingerprint) plain.instrument = Instrument::None;
    if (plain == plan_.shape) return;
    const std::optional<Reason>& refusal = kernel_->prepare(plan_.shape);
    if (!refusal || refusal->code != ReasonCode::NotInBundle) return;
    plan_.lacksFingerprints = plain.instrument == Instrument::None;
    plan_.shape = plain;
  }

  void chooseCode() {
    plan_.shape = variant();
    if (planner_->store_->bundle()) keepToBundle();
    // The original PTX has its addresses built into its parameters and its module.
    if (plan_.heedsHalt() || plan_.fault || injects_ || device_->language == Language::Ptx)
      plan_.variant = &kernel_->variant(plan_.shape, plan_.launchedGroupSize());
    buildForLaterFault();
    if (planner_->options_->freeze) kernel_->prepare(kLocator);
    planner_->freezeSelfPlacedForms(*kernel_, plan_.scheme, plan_.shape);
    if (pairsGroups(plan_.scheme)) addMail();
  }

  Variant variant() const {
    Variant variant{.wrapping = selfPlaced() ? Wrapping::SelfPlaced : Wrapping::Grid,
                    .instrument = instrument(),
                    .stagger = !selfPlaced() && plan_.stagger,
                    .bare = !diverse(),
                    .sameUnit = sameUnit()};
    if (isMultithreading(plan_.scheme)) {
      variant = planner_->pairedVariant(kernel_->method(), plan_.scheme, volume(plan_.groupSize));
    }
    variant.twinInputs = selfPlaced() && (duplicates_ || plan_.mirrorsAnInput);
    variant.plantFault = plan_.fault != nullptr;
    variant.boundAtomics = std::ranges::any_of(plan_.arguments, &PlannedArgument::refreshesAtomics);
    // A write through a pointer in memory can only reach what is mirrored, or else escapes.
    variant.flagStrays = plan_.raceMayMoveStores && !manifest_->writesThroughPointers;
    return variant;
  }

  void addMail() {
    const size_t items = volume(plan_.groupSize);
    plan_.mail = planMail(plan_.chunking, items * plan_.variant->manifest.messageCells,
                          plan_.variant->code->groupsPerUnit(items, plan_.originalGrid.sharedBytes),
                          *device_);
    // In a campaign many waits run out. Giving up sooner can only lose a check, never add one.
    if (injects_ && !device_->isCpu) plan_.mail.patience /= 20;
  }

  // One group alone goes through the records.
  bool watchingIsCheaper() const {
    constexpr size_t kMostChunksPerItem = 8;
    return selfPlaced() && plan_.chunking.chunks <= kMostChunksPerItem * volume(plan_.groupSize) &&
           std::ranges::count(plan_.variant->manifest.extraParameters, Parameter::Watches,
                              &ExtraParameter::kind) != 0;
  }

  const FaultSpec* faultToPlant() const {
    const std::optional<FaultSpec>& fault = planner_->fault_->spec;
    const bool here =
        fault &&
        (fault->permanent || (!planner_->fault_->isPlanted && fault->launch == plan_.number)) &&
        (fault->kernel.empty() || kernel_->answersTo(fault->kernel));
    return here ? &*fault : nullptr;
  }

  // So that under deadlines a planted fault costs its recovery, and not also a compilation.
  void buildForLaterFault() const try {
    const std::optional<FaultSpec>& fault = planner_->fault_->spec;
    if (!fault || fault->launch <= plan_.number || fault->kernel.empty() ||
        !kernel_->answersTo(fault->kernel))
      return;
    Variant planted = plan_.shape;
    planted.plantFault = true;
    kernel_->variant(planted, plan_.launchedGroupSize());
  } catch (const Unprotectable&) {
    // The launch that needs it gives the reason.
    return;
  }

  void takeArguments(std::vector<LaunchArgument> arguments) {
    if (manifest_->followsPointers ? arguments.size() < ownArguments()
                                   : arguments.size() != ownArguments()) {
      throw Unprotectable(ReasonCode::CompilerFailed,
                          "Twofold's front end and the driver disagree about its parameters");
    }
    for (size_t index = 0; index < ownArguments(); ++index) {
      const ArgumentInfo& info = manifest_->arguments[index];
      const auto* bytes = std::get_if<std::string>(&arguments[index].value);
      const bool isMemory = info.kind == ArgumentKind::Buffer || info.kind == ArgumentKind::Image;
      if (isMemory && bytes && device_->language == Language::OpenCl &&
          bytes->find_first_not_of('\0') != std::string::npos) {
        throw Unprotectable(
            ReasonCode::UnsupportedMemory,
            formatted("{} is not a buffer or image that Twofold saw created", info.name));
      }
    }
    plan_.arguments.reserve(arguments.size());
    for (size_t index = 0; index < arguments.size(); ++index) {
      PlannedArgument& argument = plan_.arguments.emplace_back(std::move(arguments[index]));
      if (index < ownArguments()) {
        const ArgumentInfo& info = manifest_->arguments[index];
        argument.written = info.written && argument.region;
        argument.read = info.read || (info.kind == ArgumentKind::Image && !info.written);
        plan_.usesUnfollowedMemory |=
            argument.isSharedWithHost ||
            (info.kind == ArgumentKind::Image && device_->language == Language::Ptx);
      }
      argument.written |= manifest_->writesThroughPointers && argument.region;
      argument.read |= manifest_->followsPointers && argument.region;
    }
  }

  Extent groupSize() const {
    const Grid& grid = plan_.originalGrid;
    const auto& fixed = manifest_->requiredGroupSize;
    const Extent required{fixed[0], fixed[1], fixed[2]};
    if (volume(required) != 0 && grid.local != required) {
      throw Unprotectable(ReasonCode::InvalidLaunch,
                          "it was launched without the group size that it requires");
    }
    if (grid.local) return *grid.local;
    if (manifest_->observesGroups) return planner_->driversGroupSize(grid);
    if (!onLanes()) return chooseGroupSize(grid.global, *device_);
    const size_t doubles = std::min(device_->maxGroupSize, device_->maxGroupExtent[0]) / 2;
    return chooseGroupSize(grid.global, *device_, std::clamp<size_t>(doubles, 1, kUsualGroupSize));
  }

  void cutGrid() {
    const Extent& global = plan_.originalGrid.global;
    if (std::ranges::count(global, 0) != 0)
      throw Unprotectable(ReasonCode::EmptyGrid, "its grid is empty");
    plan_.groupSize = groupSize();
    Extent groups{};
    size_t total = 1;
    for (size_t dimension = 0; dimension < 3; ++dimension) {
      const size_t size = plan_.groupSize.at(dimension);
      if (size == 0 || size > device_->maxGroupExtent.at(dimension) ||
          global.at(dimension) % size != 0) {
        throw Unprotectable(ReasonCode::UnsupportedLaunch,
                            "its group size does not divide its grid; round the grid up");
      }
      groups.at(dimension) = global.at(dimension) / size;
      if (__builtin_mul_overflow(total, groups.at(dimension), &total) || total > INT32_MAX) {
        throw Unprotectable(ReasonCode::UnsupportedLaunch, "its grid has 2^31 groups or more");
      }
    }
    if (volume(plan_.groupSize) > device_->maxGroupSize)
      throw Unprotectable(ReasonCode::InvalidLaunch, "its groups are too large");
    if (onLanes() && (2 * volume(plan_.groupSize) > device_->maxGroupSize ||
                      2 * plan_.groupSize[0] > device_->maxGroupExtent[0])) {
      throw Unprotectable(
          ReasonCode::SchemeUnfit,
          formatted("its groups of {} are too large to double", volume(plan_.groupSize)));
    }
    plan_.chunking = selfPlaced() ? chunkForSelfPlacement(groups, volume(plan_.groupSize), *device_,
                                                          manifest_->isBrief)
                                  : chunkForGrid(groups);
  }

  // On a CPU hashing costs more than comparing, unless a launch writes little of its buffers.
  bool comparingBuffersIsCheaper() const {
    constexpr size_t kAlwaysCheapBytes = size_t{1} << 20;
    constexpr size_t kCheapBytesPerItem = 1024;
    size_t bytes = 0;
    for (const PlannedArgument& argument : plan_.arguments) {
      bytes += argument.written ? argument.region.range.size : 0;
    }
    return device_->isCpu && (bytes <= kAlwaysCheapBytes ||
                              bytes / kCheapBytesPerItem <= volume(plan_.originalGrid.global));
  }

  Comparison chooseComparison() const {
    if (onLanes()) return Comparison::Stores;
    if (isMultithreading(plan_.scheme)) return Comparison::Fingerprints;
    if (!diverse()) {
      if (const std::string reason = whyNotTwice(*manifest_); !reason.empty())
        throw Unprotectable(ReasonCode::SchemeUnfit, reason);
      if (usesHostMemory()) {
        throw Unprotectable(ReasonCode::SchemeUnfit,
                            "it uses mapped or managed memory; --scheme diverse protects it");
      }
      return Comparison::Buffers;
    }
    const bool mayCollide =
        !duplicates_ && std::ranges::any_of(manifest_->arguments, &ArgumentInfo::scattered);
    const bool fingerprints = copiesMayDiffer(*manifest_) || manifest_->writesThroughPointers ||
                              mayCollide || writesImages(*manifest_) || usesHostMemory() ||
                              !(duplicates_ || comparingBuffersIsCheaper());
    return fingerprints ? Comparison::Fingerprints : Comparison::Buffers;
  }

  void checkAlias(size_t writer, size_t other) const {
    const ArgumentInfo& written = manifest_->arguments[writer];
    const ArgumentInfo& alias = manifest_->arguments[other];
    const bool sameMemory = plan_.arguments[writer].region.overlaps(plan_.arguments[other].region);
    if (overlapOnHost(plan_.arguments[writer].region, plan_.arguments[other].region) ||
        (sameMemory &&
         (alias.kind == ArgumentKind::Image || written.kind == ArgumentKind::Image))) {
      throw Unprotectable(ReasonCode::UnsupportedMemory,
                          formatted("{} and {} are different objects over the same memory",
                                    written.name, alias.name));
    }
    // Pointers to different places in a pool are taken for different arrays.
    const bool sameArray = sameMemory && plan_.arguments[writer].offsetInRegion() ==
                                             plan_.arguments[other].offsetInRegion();
    if (sameArray && written.atomic && alias.read && logging_ == Logging::None) {
      throw Unprotectable(
          ReasonCode::NotRewritable,
          formatted("it reads {} while updating the same buffer with atomics through {}",
                    alias.name, written.name));
    }
  }

  void checkAliasesOf(size_t index) const {
    for (size_t other = 0; plan_.arguments[index].written && other < ownArguments(); ++other) {
      if (other != index) checkAlias(index, other);
    }
  }

  void assignRole(size_t index) {
    PlannedArgument& argument = plan_.arguments[index];
    const ArgumentInfo& info = manifest_->arguments[index];
    checkAliasesOf(index);
    if (info.kind != ArgumentKind::Buffer || !argument.region) return;
    bool aliased = false;
    bool comparedAlready = false;
    for (size_t other = 0; other < ownArguments(); ++other) {
      const PlannedArgument& peer = plan_.arguments[other];
      if (other == index) continue;
      if (!argument.region.overlaps(peer.region)) continue;
      aliased |= argument.written || peer.written;
      comparedAlready |= peer.compared && peer.region.range == argument.region.range;
    }
    if (onLanes()) return;
    const Allocation& allocation = *argument.region.allocation;
    argument.mirrored = aliased || duplicates_;
    if (argument.written) {
      argument.mirrored |= !plan_.usesFingerprints() || plan_.mayRace || !info.droppable ||
                           mirrorIsWorthKeeping(argument.region);
      argument.compared = !plan_.usesFingerprints() && !comparedAlready;
      // Where threads store to one place, each replica may have another winner.
      argument.leavesMirrorStale =
          info.orderDependent || (info.scattered && plan_.usesFingerprints());
    }
    plan_.mirrorsAnInput |= argument.mirrored && !argument.written;
    if (argument.compared) plan_.expected.blocks += blocksIn(argument.region.range.size);
    if (argument.mirrored && manifest_->inspectsAlignment &&
        allocation.hostAddress() % kMirrorAlignment != 0) {
      throw Unprotectable(
          ReasonCode::UnsupportedMemory,
          formatted("it tests the alignment of addresses, and the host memory behind "
                    "{} is not aligned to {} bytes",
                    info.name, kMirrorAlignment));
    }
  }

  void requireHeap() const {
    if (plan_.heap.size != 0) return;
    throw Unprotectable(ReasonCode::UnsupportedMemory,
                        "it follows pointers in memory, which only 'twofold run' can mirror");
  }

  void mirrorAllInReach() {
    requireHeap();
    // The shadow drops what it writes outside the heap, and would then dispute right stores.
    if (pairsGroups(plan_.scheme) && manifest_->writesThroughPointers)
      throw Unprotectable(ReasonCode::SchemeUnfit, "it writes through pointers in memory");
    if (onLanes()) return;
    plan_.mayEscape = manifest_->writesThroughPointers;
    plan_.mirrorsAnInput = true;
    for (PlannedArgument& argument : plan_.arguments) {
      if (!argument.region) continue;
      argument.mirrored = true;
      argument.leavesMirrorStale |= manifest_->orderDependentThroughPointers;
    }
  }

  void boundAtomicsInPools() {
    // Copying this takes about as long as a further launch.
    constexpr size_t kSmallestPool = size_t{16} << 20;
    for (PlannedArgument& argument : plan_.arguments) {
      argument.refreshesAtomics = argument.mirrored && argument.leavesMirrorStale &&
                                  argument.surrounding &&
                                  argument.region.range.size >= kSmallestPool &&
                                  plan_.heap.overlaps({argument.surrounding->address(), 1});
      argument.leavesMirrorStale &= !argument.refreshesAtomics;
    }
  }

  // Pointers to different places in a pool are taken for different arrays where fingerprints can
  // check a second run against the first. Otherwise every launch would have to save the pool.
  bool updatesInPlace() const {
    for (size_t index = 0; index < ownArguments(); ++index) {
      const PlannedArgument& output = plan_.arguments[index];
      if (!output.written) continue;
      if (manifest_->followsPointers) return true;
      for (size_t other = 0; other < ownArguments(); ++other) {
        const PlannedArgument& input = plan_.arguments[other];
        const ArgumentInfo& info = manifest_->arguments[other];
        if ((info.read || info.atomic) && output.region.overlaps(input.region) &&
            (!plan_.usesFingerprints() || output.offsetInRegion() == input.offsetInRegion())) {
          return true;
        }
      }
    }
    return manifest_->writesThroughPointers;
  }

  bool readsWhatItWrites(bool toSteerStores) const {
    for (size_t index = 0; index < plan_.arguments.size(); ++index) {
      const PlannedArgument& input = plan_.arguments[index];
      const bool steers = manifest_->followsPointers || manifest_->arguments[index].steersStores;
      if (input.read && (steers || !toSteerStores) &&
          std::ranges::any_of(plan_.arguments, [&](const PlannedArgument& output) {
            return output.written && output.region.overlaps(input.region);
          }))
        return true;
    }
    return false;
  }

  Planner* planner_;
  const DeviceInfo* device_;
  RewrittenKernel* kernel_;
  const KernelManifest* manifest_ = nullptr;
  Logging logging_ = Logging::None;
  bool duplicates_;
  bool injects_;
  LaunchPlan& plan_;
};

Variant Planner::pairedVariant(Method method, Scheme scheme, size_t groupSize) const {
  constexpr size_t kFewestLanes = 64;
  method.scheme = scheme;
  Variant variant = multithreadingVariant(method);
  // Where it has a shuffle, the size is of no use, and one variant serves for all.
  const size_t lanes = scheme == Scheme::IntraLds ? std::max(2 * groupSize, kFewestLanes)
                                                  : device_->info().maxGroupSize;
  if (pairsLanes(scheme)) variant.mostLanes = static_cast<uint32_t>(std::bit_ceil(lanes));
  return variant;
}

// What most launches on the device use.
Variant Planner::likelyVariant(const RewrittenKernel& kernel, Scheme scheme) {
  const Placing placing = units_->placingFor(scheme);
  if (isMultithreading(scheme)) return pairedVariant(kernel.method(), scheme, kUsualGroupSize);
  const bool selfPlaced = placing == Placing::SelfPlaced;
  const bool diverse = placing != Placing::Unplaced;
  const bool duplicates = scheme == Scheme::DiverseFull;
  const bool fingerprints = diverse && !duplicates && !device_->info().isCpu;
  // Not every bundle has short fingerprints.
  const Instrument besideBuffers =
      diverse && !store_->bundle() ? Instrument::ShortFingerprint : Instrument::None;
  return {.wrapping = selfPlaced ? Wrapping::SelfPlaced : Wrapping::Grid,
          .instrument = fingerprints ? Instrument::Fingerprint : besideBuffers,
          .twinInputs = selfPlaced && duplicates,
          .stagger = !selfPlaced && duplicates,
          .bare = !diverse,
          .sameUnit = selfPlaced && options_->placement == Placement::Same};
}

// Every form that diagnosis or a quarantine can give a launch. Under a quarantine the schemes of
// redundant multithreading fall back to these too.
void Planner::freezeSelfPlacedForms(RewrittenKernel& kernel, Scheme scheme,
                                    const Variant& shape) const {
  if (!options_->freeze || scheme == Scheme::None || scheme == Scheme::Twice) return;
  for (const auto& [instrument, flagStrays] : {std::pair(Instrument::None, false),
                                               {Instrument::Fingerprint, false},
                                               {shape.instrument, shape.flagStrays}}) {
    for (const bool twinInputs : {false, true}) {
      kernel.prepare({.instrument = instrument,
                      .twinInputs = twinInputs,
                      .plantFault = shape.plantFault,
                      .boundAtomics = shape.boundAtomics,
                      .flagStrays = flagStrays,
                      .sameUnit = options_->placement == Placement::Same});
    }
  }
}

const KernelManifest& Planner::manifestUnder(RewrittenKernel& kernel, Scheme scheme) {
  // First, since a kernel that cannot be protected is looked up too.
  freezeSelfPlacedForms(kernel, scheme, {});
  return kernel.manifest(kernel.hasManifest() ? Variant() : likelyVariant(kernel, scheme));
}

std::optional<Reason> Planner::refusalUnder(RewrittenKernel& kernel, Scheme scheme) try {
  freezeSelfPlacedForms(kernel, scheme, {});
  const Variant likely = likelyVariant(kernel, scheme);
  if (const std::optional<Reason>& refusal = kernel.prepare(likely)) return refusal;
  kernel.manifest(likely);
  return std::nullopt;
} catch (const Unprotectable& why) {
  return why.reason();
} catch (const DriverError& error) {
  return refusedByDriver(error);
}

// Instrumented kernels cannot log, since a fault could make the shadow wait for ever.
bool Planner::canLog(Scheme scheme) const {
  return (scheme == Scheme::Diverse || scheme == Scheme::DiverseFull) &&
         store_->injection() == Injection::None && device_->info().hasUnitIds() &&
         options_->placement != Placement::Same && options_->placement != Placement::Partition;
}

Scheme Planner::firstSchemeOf(const ProgramKernel& kernel) const {
  const Scheme scheme = kernel.method().scheme;
  return scheme == Scheme::Automatic ? candidatesFor(options_->coverage).front() : scheme;
}

std::optional<Reason> Planner::refusalOf(ProgramKernel& kernel) {
  RewrittenKernel* rewritten = kernel.rewritten();
  if (!rewritten) {
    const bool isLeftOut = kernel.method().scheme == Scheme::None && !plansEveryLaunch();
    return isLeftOut ? noSchemeReason(kernel.method()) : kernel.whyUnchanged();
  }
  const Scheme scheme = firstSchemeOf(kernel);
  if (scheme == Scheme::None) {
    const bool needsPlan = plansEveryLaunch();
    // A bundle must know the source even of a kernel that runs unchanged.
    std::optional<Reason> refusal =
        needsPlan || store_->bundle() ? refusalUnder(*rewritten, scheme) : std::nullopt;
    if (needsPlan || (refusal && refusal->code == ReasonCode::NotInBundle)) return refusal;
    return noSchemeReason(kernel.method());
  }
  if (rewritten->hasManifest()) return std::nullopt;
  std::optional<Reason> refusal = refusalUnder(*rewritten, scheme);
  if (refusal && refusal->isUnrepeatable &&
      canLog(isMultithreading(scheme) ? Scheme::Diverse : scheme)) {
    const std::optional<Reason>& despiteLog = rewritten->prepare(kLoggingVariant);
    if (despiteLog && despiteLog->code == ReasonCode::NotRewritable &&
        despiteLog->text != refusal->text)
      refusal->text += "; no log helps, since " + despiteLog->text;
    if (despiteLog) return refusal;
    rewritten->whyItVaries = refusal;
    rewritten->manifest(kLoggingVariant);
    return std::nullopt;
  }
  const bool fallsBack = isMultithreading(scheme) || kernel.method().scheme == Scheme::Automatic;
  if (!refusal || !fallsBack || refusal->code == ReasonCode::NotInBundle) return refusal;
  if (isMultithreading(scheme)) return refusalUnder(*rewritten, Scheme::Diverse);
  for (const Scheme other : candidatesFor(options_->coverage)) {
    if (!refusalUnder(*rewritten, other)) return std::nullopt;
  }
  return refusal;
}

Extent Planner::driversGroupSize(const Grid& grid) {
  constexpr size_t kMostRemembered = 1024;
  if (const auto found = driversGroupSizes_.find(grid.global); found != driversGroupSizes_.end())
    return found->second;
  const Extent size = probeGroupSize(*device_, *store_, grid);
  if (driversGroupSizes_.size() >= kMostRemembered) driversGroupSizes_.clear();
  return driversGroupSizes_[grid.global] = size;
}

LaunchPlan Planner::plan(const std::shared_ptr<ProgramKernel>& kernel,
                         std::vector<LaunchArgument> arguments, const Grid& grid, Scheme scheme,
                         uint64_t number) try {
  LaunchPlan plan{.kernel = kernel,
                  .number = number,
                  .scheme = scheme,
                  .originalGrid = grid,
                  .heap = mirrors_->heap};
  Draft(*this, plan).finish(std::move(arguments));
  return plan;
} catch (const DriverError& error) {
  throw Unprotectable(refusedByDriver(error));
}

LaunchPlan Planner::plan(const std::shared_ptr<ProgramKernel>& kernel,
                         std::vector<PlannedArgument> arguments,
                         std::shared_ptr<const UnchangedWork> work) {
  LaunchPlan plan{.kernel = kernel,
                  .number = kernel->numberLaunch(),
                  .scheme = Scheme::DiverseFull,
                  .strategy = {Placing::Partitions, Replication::EveryBuffer, Comparison::Buffers},
                  .work = std::move(work),
                  .arguments = std::move(arguments),
                  .inPlace = true};
  for (PlannedArgument& argument : plan.arguments) {
    argument.read = argument.mirrored = true;
    argument.compared = argument.written;
    if (argument.compared) plan.expected.blocks += blocksIn(argument.region.range.size);
  }
  return plan;
}

bool writesImages(const KernelManifest& kernel) {
  return std::ranges::any_of(kernel.arguments, [](const ArgumentInfo& argument) {
    return argument.kind == ArgumentKind::Image && argument.written;
  });
}

std::string whyNotTwice(const KernelManifest& kernel) {
  if (writesImages(kernel)) return "it writes to an image; --scheme diverse protects it";
  if (copiesMayDiffer(kernel)) {
    return "what its atomics leave depends on their order; --scheme diverse protects it";
  }
  if (kernel.writesThroughPointers) {
    return "it writes through pointers in memory; --scheme diverse protects it";
  }
  return kernel.prints ? "it would print twice; --scheme diverse protects it" : "";
}

}  // namespace twofold
