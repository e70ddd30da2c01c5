#include "runtime/launch/launch_plan.h"

#include <algorithm>
#include <bit>

#include "support/text.h"

namespace twofold {
namespace {

constexpr size_t kMirrorAlignment = 128;
constexpr size_t kUsualGroupSize = 256;

bool overlap(const Region& one, const Region& other) {
  return one && one.allocation == other.allocation && one.range.overlaps(other.range);
}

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

Variant pairedVariant(Protector& protector, Method method, Scheme scheme, size_t groupSize) {
  constexpr size_t kFewestLanes = 64;
  method.scheme = scheme;
  Variant variant = multithreadingVariant(method);
  if (pairsGroups(scheme)) variant.omission = protector.run().omission;
  // Where it has a shuffle, the size is of no use, and one variant serves for all.
  const size_t lanes = scheme == Scheme::IntraLds ? std::max(2 * groupSize, kFewestLanes)
                                                  : protector.device().info().maxGroupSize;
  if (pairsLanes(scheme)) variant.mostLanes = static_cast<uint32_t>(std::bit_ceil(lanes));
  return variant;
}

// What most launches on the device use.
Variant likelyVariant(Protector& protector, const ProtectedKernel& kernel, Scheme scheme) {
  const Arrangement arrangement = protector.arrangement(scheme);
  if (isMultithreading(scheme))
    return pairedVariant(protector, kernel.method(), scheme, kUsualGroupSize);
  const bool selfPlaced = arrangement == Arrangement::SelfPlaced;
  const bool diverse = selfPlaced || arrangement == Arrangement::Partitioned;
  const bool duplicates = scheme == Scheme::DiverseFull;
  const bool fingerprints = diverse && !duplicates && !protector.device().info().isCpu;
  return {.wrapping = selfPlaced ? Wrapping::SelfPlaced : Wrapping::Grid,
          .instrument = fingerprints ? Instrument::Fingerprint : Instrument::None,
          .twinInputs = selfPlaced && duplicates,
          .stagger = !selfPlaced && duplicates,
          .bare = !diverse,
          .sameUnit = selfPlaced && protector.run().options.placement == Placement::Same};
}

// Every form that diagnosis or a quarantine can give a launch. Under a quarantine the schemes of
// redundant multithreading fall back to these too.
void freezeSelfPlacedForms(const Protector& protector, ProtectedKernel& kernel, Scheme scheme,
                           const Variant& shape) {
  const Options& options = protector.run().options;
  if (!options.freeze || scheme == Scheme::None || scheme == Scheme::Twice) return;
  for (const Instrument instrument : {Instrument::None, Instrument::Fingerprint}) {
    for (const bool twinInputs : {false, true}) {
      kernel.prepare({.instrument = instrument,
                      .twinInputs = twinInputs,
                      .plantFault = shape.plantFault,
                      .boundAtomics = shape.boundAtomics,
                      .sameUnit = options.placement == Placement::Same});
    }
  }
}

const KernelManifest& manifestUnder(Protector& protector, ProtectedKernel& kernel, Scheme scheme) {
  // First, since a kernel that cannot be protected is looked up too.
  freezeSelfPlacedForms(protector, kernel, scheme, {});
  return kernel.manifest(likelyVariant(protector, kernel, scheme));
}

// A bundle must know the source even of a kernel that runs unchanged.
[[noreturn]] void leaveUnchanged(Protector& protector, ProtectedKernel& kernel) {
  try {
    if (protector.run().bundle) manifestUnder(protector, kernel, Scheme::None);
  } catch (const Unprotectable& why) {
    if (Bundle::isAboutAbsence(why.what())) throw;
  }
  throw Unprotectable(ReasonCode::SchemeNone, whyNoScheme(kernel.method()));
}

class Planner {
 public:
  Planner(Protector& protector, const std::shared_ptr<ProtectedKernel>& kernel, const Grid& grid,
          Scheme scheme, uint64_t number)
      : protector_(&protector),
        device_(&protector.device().info()),
        duplicates_(scheme == Scheme::DiverseFull),
        plan_{.kernel = kernel,
              .number = number,
              .scheme = scheme,
              .originalGrid = grid,
              .heap = protector.heap,
              .injector = protector.injector()} {}

  LaunchPlan plan(std::vector<LaunchArgument> arguments) {
    plan_.arrangement = protector_->arrangement(plan_.scheme);
    plan_.fault = faultToPlant();
    if (plan_.arrangement == Arrangement::Single && !plan_.fault && !plan_.injector &&
        !protector_->guard())
      leaveUnchanged(*protector_, *plan_.kernel);
    plan_.stagger = duplicates_ && !sameUnit();
    manifest_ = &manifestUnder(*protector_, *plan_.kernel, plan_.scheme);

    takeArguments(std::move(arguments));
    cutGrid();
    if (plan_.arrangement != Arrangement::Single) {
      chooseComparison();
      for (size_t index = 0; index < ownArguments(); ++index) assignRole(index);
      if (manifest_->followsPointers) mirrorAllInReach();
      boundAtomicsInPools();
      plan_.inPlace = updatesInPlace();
    }
    for (PlannedArgument& argument : plan_.arguments)
      argument.leavesMirrorStale |= argument.written && !argument.mirrored;
    // The original PTX has its addresses built into its parameters and its module.
    plan_.shape = variant();
    if (plan_.heedsHalt() || plan_.fault || plan_.injector || device_->language == Language::Ptx) {
      plan_.variant = &plan_.kernel->variant(plan_.shape, plan_.launchedGroupSize());
    }
    buildForLaterFault();
    if (protector_->run().options.freeze) plan_.kernel->prepare(kLocator);
    freezeSelfPlacedForms(*protector_, *plan_.kernel, plan_.scheme, plan_.shape);
    if (pairsGroups(plan_.scheme)) addMail();
    for (PlannedArgument& argument : plan_.arguments) attachTwin(argument);
    plan_.expected.chunks = plan_.heedsHalt() ? plan_.chunking.chunks : 0;
    plan_.expected.selfPlaced = selfPlaced();
    plan_.expected.disjointUnits = diverse() && device_->hasUnitIds() && !sameUnit();
    plan_.watchesRecords = watchingIsCheaper();
    return std::move(plan_);
  }

 private:
  size_t ownArguments() const { return manifest_->arguments.size(); }
  bool selfPlaced() const { return plan_.arrangement == Arrangement::SelfPlaced; }
  bool diverse() const { return plan_.heedsHalt() && !isMultithreading(plan_.scheme); }
  bool onLanes() const { return plan_.arrangement == Arrangement::PairedLanes; }
  bool sameUnit() const {
    return diverse() && selfPlaced() && protector_->run().options.placement == Placement::Same;
  }

  Variant variant() const {
    Variant variant{.wrapping = selfPlaced() ? Wrapping::SelfPlaced : Wrapping::Grid,
                    .instrument = fingerprints_ ? Instrument::Fingerprint : Instrument::None,
                    .stagger = !selfPlaced() && plan_.stagger,
                    .bare = !diverse(),
                    .sameUnit = sameUnit()};
    if (isMultithreading(plan_.scheme)) {
      variant =
          pairedVariant(*protector_, plan_.kernel->method(), plan_.scheme, volume(plan_.groupSize));
    }
    variant.twinInputs = selfPlaced() && (duplicates_ || plan_.mirrorsAnInput);
    variant.plantFault = plan_.fault != nullptr;
    variant.boundAtomics = std::ranges::any_of(plan_.arguments, &PlannedArgument::refreshesAtomics);
    return variant;
  }

  void addMail() {
    const size_t items = volume(plan_.groupSize);
    plan_.mail = planMail(plan_.chunking, items * plan_.variant->manifest.messageCells,
                          plan_.variant->code->groupsPerUnit(items, plan_.originalGrid.sharedBytes),
                          *device_);
    // In a campaign many waits run out. Giving up sooner can only lose a check, never add one.
    if (plan_.injector && !device_->isCpu) plan_.mail.patience /= 20;
  }

  // One group alone goes through the records.
  bool watchingIsCheaper() const {
    constexpr size_t kMostChunksPerItem = 8;
    return selfPlaced() && plan_.chunking.chunks <= kMostChunksPerItem * volume(plan_.groupSize) &&
           std::ranges::count(plan_.variant->manifest.extraParameters, Parameter::Watches,
                              &ExtraParameter::kind) != 0;
  }

  const FaultSpec* faultToPlant() const {
    const RunState& run = protector_->run();
    const bool here =
        run.fault &&
        (run.fault->permanent || (!run.faultPlanted && run.fault->launch == plan_.number)) &&
        (run.fault->kernel.empty() || plan_.kernel->answersTo(run.fault->kernel));
    return here ? &*run.fault : nullptr;
  }

  // So that under deadlines a planted fault costs its recovery, and not also a compilation.
  void buildForLaterFault() const try {
    const std::optional<FaultSpec>& fault = protector_->run().fault;
    if (!fault || fault->launch <= plan_.number || fault->kernel.empty() ||
        !plan_.kernel->answersTo(fault->kernel))
      return;
    Variant planted = plan_.shape;
    planted.plantFault = true;
    plan_.kernel->variant(planted, plan_.launchedGroupSize());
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
    plan_.arguments.reserve(arguments.size());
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
      const bool written = info.written && arguments[index].region;
      plan_.arguments.push_back({std::move(arguments[index]), written});
    }
    for (size_t index = ownArguments(); index < arguments.size(); ++index) {
      plan_.arguments.push_back({std::move(arguments[index])});
    }
    for (PlannedArgument& argument : plan_.arguments)
      argument.written |= manifest_->writesThroughPointers && argument.region;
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
    if (manifest_->observesGroups) return plan_.kernel->driversGroupSize(grid);
    if (!onLanes()) return chooseGroupSize(grid.global, *device_);
    const size_t doubles = std::min(device_->maxGroupSize, device_->maxGroupExtent[0]) / 2;
    return chooseGroupSize(grid.global, *device_, std::clamp<size_t>(doubles, 1, kUsualGroupSize));
  }

  void cutGrid() {
    const Extent& global = plan_.originalGrid.global;
    if (std::ranges::count(global, 0) != 0) throw Unprotectable(ReasonCode::EmptyGrid, kEmptyGrid);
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
    plan_.chunking = selfPlaced() ? chunkForSelfPlacement(groups, volume(plan_.groupSize), *device_)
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

  void chooseComparison() {
    if (isMultithreading(plan_.scheme)) {
      fingerprints_ = !onLanes();
    } else if (diverse()) {
      fingerprints_ = copiesMayDiffer(*manifest_) || manifest_->writesThroughPointers ||
                      !(duplicates_ || comparingBuffersIsCheaper());
    } else if (const std::string reason = whyNotTwice(*manifest_); !reason.empty()) {
      throw Unprotectable(ReasonCode::SchemeUnfit, reason);
    }
  }

  void checkAlias(size_t writer, size_t other) const {
    const ArgumentInfo& written = manifest_->arguments[writer];
    const ArgumentInfo& alias = manifest_->arguments[other];
    const bool sameMemory = overlap(plan_.arguments[writer].region, plan_.arguments[other].region);
    if (overlapOnHost(plan_.arguments[writer].region, plan_.arguments[other].region) ||
        (sameMemory && alias.kind == ArgumentKind::Image)) {
      throw Unprotectable(ReasonCode::UnsupportedMemory,
                          formatted("{} and {} are different objects over the same memory",
                                    written.name, alias.name));
    }
    // Pointers to different places in a pool are taken for different arrays.
    const bool sameArray = sameMemory && plan_.arguments[writer].offsetInRegion() ==
                                             plan_.arguments[other].offsetInRegion();
    if (sameArray && written.atomic && alias.read) {
      throw Unprotectable(
          ReasonCode::NotRewritable,
          formatted("it reads {} while updating the same buffer with atomics through {}",
                    alias.name, written.name));
    }
  }

  void assignRole(size_t index) {
    PlannedArgument& argument = plan_.arguments[index];
    const ArgumentInfo& info = manifest_->arguments[index];
    if (info.kind != ArgumentKind::Buffer || !argument.region) return;
    bool aliased = false;
    bool comparedAlready = false;
    for (size_t other = 0; other < ownArguments(); ++other) {
      const PlannedArgument& peer = plan_.arguments[other];
      if (other == index) continue;
      if (argument.written) checkAlias(index, other);
      if (!overlap(argument.region, peer.region)) continue;
      aliased |= argument.written || peer.written;
      comparedAlready |= peer.compared && peer.region.range == argument.region.range;
    }
    if (onLanes()) return;
    const Allocation& allocation = *argument.region.allocation;
    argument.mirrored = aliased || duplicates_;
    if (argument.written) {
      argument.mirrored |=
          !fingerprints_ || !info.droppable || mirrorIsWorthKeeping(argument.region);
      argument.compared = !fingerprints_ && !comparedAlready;
      argument.leavesMirrorStale = info.orderDependent;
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

  void mirrorAllInReach() {
    if (plan_.heap.size == 0) {
      throw Unprotectable(ReasonCode::UnsupportedMemory,
                          "it follows pointers in memory, which only 'twofold run' can mirror");
    }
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
        if ((info.read || info.atomic) && overlap(output.region, input.region) &&
            (!fingerprints_ || output.offsetInRegion() == input.offsetInRegion())) {
          return true;
        }
      }
    }
    return manifest_->writesThroughPointers;
  }

  void attachTwin(PlannedArgument& argument) const {
    if (!argument.mirrored) {
      argument.twin = argument.value;
      return;
    }
    Allocation& allocation = *argument.region.allocation;
    if (!allocation.hasMirror()) protector_->createMirror(allocation);
    const std::shared_ptr<Memory> mirror = allocation.mirrorOf(argument.region.range);
    const size_t offset = argument.offsetInRegion();
    argument.mirror = mirror;
    argument.twin = offset == 0 ? mirror : mirror->view(offset, 0);
  }

  Protector* protector_;
  const DeviceInfo* device_;
  const KernelManifest* manifest_ = nullptr;
  bool duplicates_;
  bool fingerprints_ = false;
  LaunchPlan plan_;
};

}  // namespace

void placeItself(LaunchPlan& plan, const DeviceInfo& device) {
  Variant shape = plan.shape;
  shape.wrapping = Wrapping::SelfPlaced;
  shape.twinInputs |= plan.mirrorsAnInput;
  shape.stagger = false;
  plan.variant = &plan.kernel->variant(shape, plan.groupSize);
  plan.shape = shape;
  plan.arrangement = Arrangement::SelfPlaced;
  plan.expected.selfPlaced = true;
  plan.chunking.residentGroups =
      chunkForSelfPlacement(plan.chunking.groups, volume(plan.groupSize), device).residentGroups;
}

std::string whyNotTwice(const KernelManifest& kernel) {
  if (copiesMayDiffer(kernel)) {
    return "what its atomics leave depends on their order; --scheme diverse protects it";
  }
  if (kernel.writesThroughPointers) {
    return "it writes through pointers in memory; --scheme diverse protects it";
  }
  return kernel.prints ? "it would print twice; --scheme diverse protects it" : "";
}

const KernelManifest& manifestOf(Protector& protector, ProtectedKernel& kernel) {
  Scheme scheme = kernel.method().scheme;
  if (scheme == Scheme::None && !protector.run().plansEveryLaunch())
    leaveUnchanged(protector, kernel);
  if (scheme == Scheme::Automatic) scheme = candidatesFor(protector.run().options.coverage).front();
  try {
    return manifestUnder(protector, kernel, scheme);
  } catch (const Unprotectable&) {
    if (!isMultithreading(scheme)) throw;
    return manifestUnder(protector, kernel, Scheme::Diverse);
  }
}

std::vector<LaunchArgument> inPtxOrder(const std::vector<LaunchArgument>& given,
                                       const KernelManifest& manifest) {
  std::vector<LaunchArgument> arguments;
  for (const ArgumentInfo& info : manifest.arguments) {
    const size_t index =
        info.kind == ArgumentKind::Value ? arguments.size() : info.source.parameter;
    if (!info.source.symbol.empty())
      throw Unprotectable(ReasonCode::UnsupportedMemory, "it uses a variable of its module");
    if (index >= given.size())
      throw Unprotectable(ReasonCode::InvalidLaunch, "it was given too few arguments");
    const LaunchArgument& argument = given[index];
    if (info.kind == ArgumentKind::Value) {
      arguments.push_back({argument.value});
    } else if (const auto* bytes = std::get_if<std::string>(&argument.value)) {
      arguments.push_back(
          {bytes->substr(std::min<size_t>(info.source.offset, bytes->size()), sizeof(uint64_t))});
    } else {
      arguments.push_back(
          {argument.value, argument.region, std::get<std::shared_ptr<Memory>>(argument.value)});
    }
  }
  return arguments;
}

LaunchPlan planLaunch(Protector& protector, const std::shared_ptr<ProtectedKernel>& kernel,
                      std::vector<LaunchArgument> arguments, const Grid& grid, Scheme scheme,
                      uint64_t number) {
  return Planner(protector, kernel, grid, scheme, number).plan(std::move(arguments));
}

}  // namespace twofold
