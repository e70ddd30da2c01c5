#include "runtime/unchanged/route.h"

#include "runtime/launch/launch_plan.h"
#include "support/terminal.h"
#include "support/text.h"

namespace twofold::cuda {
namespace {

Reason refusedOnPartition(const KernelCommand& command) {
  if (!command.needsSeveralUnits()) return {ReasonCode::InvalidLaunch, "its launch is not valid"};
  return {ReasonCode::UnsupportedLaunch,
          "its blocks must run together, and do not fit on half of the device; launch fewer"};
}

}  // namespace

class UnchangedRoute::Entered {
 public:
  explicit Entered(const UnchangedRoute& route) : context_(route.parts_.device->enter()) {
    if (route.parts_.openCaptures != 0) relaxed_.emplace(route.work_.api);
  }

 private:
  CurrentContext context_;
  std::optional<RelaxedCapture> relaxed_;
};

// If the driver has failed, the program's own call will say how.
template <class Action>
bool UnchangedRoute::attempt(const Action& action) {
  const Entered entered(*this);
  try {
    action();
    return true;
  } catch (const DriverError& error) {
    printDetail(formatted("the unchanged route gives up its mirrors: {}", error.what()));
    auditor_.giveUp(refusedByDriver(error));
    return false;
  }
}

UnchangedRoute::UnchangedRoute(const Parts& parts)
    : parts_(parts),
      comparer_(parts.device, parts.memory.heapRange()),
      halves_(parts.device, comparer_, parts.quarantine.unitsOf(parts.device->info())),
      lanes_(parts.device, halves_),
      map_(*parts.device, parts.memory, parts.mirrors, comparer_, halves_, parts.recorder,
           parts.textures),
      work_{parts.device->api(), *parts.device, parts.options, parts.recorder,
            comparer_,           halves_,       lanes_,        map_},
      planted_(work_, parts.faultToPlant, parts.campaign),
      ledger_(halves_),
      investigator_(work_, planted_, ledger_, parts.units, parts.quarantine,
                    {*parts.device, *parts.memory.heap(), parts.mirrors}),
      auditor_(work_, ledger_, investigator_, {*parts.device, *parts.memory.heap(), parts.mirrors},
               parts.stopProgram) {}

std::shared_ptr<UnchangedRoute> UnchangedRoute::create(const Parts& parts) try {
  const CurrentContext current = parts.device->enter();
  const auto route = std::make_shared<UnchangedRoute>(parts);
  route->comparer_.testItself(*parts.memory.heap());
  return route;
} catch (const DriverError& error) {
  throw Unprotectable(ReasonCode::NoPlacement,
                      formatted("the device cannot run it on two halves ({})", error.what()));
}

void UnchangedRoute::watch(const std::shared_ptr<Stream>& stream) {
  attempt([&] { lanes_.watch(stream); });
}

// Returns without a wait after its last look at the state.
std::shared_ptr<Lane> UnchangedRoute::prepare(const std::shared_ptr<Stream>& stream) {
  const std::shared_ptr<Lane> lane = lanes_.of(stream);
  if (parts_.options.guardAll) parts_.takeOver(stream);
  do {
    auditor_.turn.awaitFree();
    if (!auditor_.isFollowing()) {
      const Auditor::Pause pause(auditor_);
      if (!pause) throw Unprotectable(heldReason());
      parts_.takeOver(stream);
      auditor_.catchUp();
      staleHoldsAddresses_ = false;
    }
    if (parts_.openCaptures == 0) auditor_.keepHistory();
    lane->turn.awaitFree();
  } while (!auditor_.turn.isFree() || !auditor_.isFollowing());
  return lane;
}

// The shadow comes first, so that the originals are untouched if the driver refuses.
CUresult UnchangedRoute::issueTwice(Lane& lane,
                                    const std::function<CUresult(size_t, CUstream)>& issueOn) {
  const Turn::Held turn(lane.turn);
  const Sides sides = lanes_.fork(lane);
  const Activity::Scope call(auditor_.calls);
  auditor_.noteMirrorWork();
  std::array<CUresult, 2> status{};
  {
    // The driver waits here if its queue is full.
    const Unlocked unlocked;
    status[1] = issueOn(comparer_.distance(), sides[1]);
    if (status[1] == CUDA_SUCCESS) status[0] = issueOn(0, sides[0]);
  }
  ++lane.issued;
  work_.api.check(status[0], "issuing the primary");
  return status[1];
}

// On half of the device, a launch that fills it takes twice the time.
CUresult UnchangedRoute::issueTimed(Lane& lane, const KernelCommand& command,
                                    const std::function<CUresult()>& issueIt) {
  UnchangedKernel& kernel = *command.kernel;
  if (LaunchTimer::untimedFrom(kernel.launches) != 0 || parts_.openCaptures != 0) return issueIt();
  CUstream primary = lanes_.fork(lane)[0];
  std::optional<LaunchTimer::Events> events = parts_.timer.start(kernel.launches, primary);
  const CUresult status = issueIt();
  if (!events || status != CUDA_SUCCESS) return status;
  const auto half = static_cast<double>(halves_.units()[0].size());
  const auto whole = static_cast<double>(parts_.device->info().units);
  const double used = std::clamp(static_cast<double>(command.blocks()), half, whole);
  // A closed library that was told of the half launches as many blocks as that has units.
  const double share = static_cast<double>(command.blocks()) == half ? half / whole : half / used;
  if (!kernel.tally) kernel.tally = kernel.code->unchangedTally();
  parts_.timer.stop(std::move(*events), primary, {*kernel.tally}, share);
  return status;
}

// Behind a hold there can be no trial and no replay. Throws Unprotectable if one lasts.
void UnchangedRoute::awaitHolds() {
  if (lanes_.anyIsHeld() && !lanes_.await([&] { return !lanes_.anyIsHeld(); }))
    throw Unprotectable(heldReason());
}

// False if it is still to be issued.
bool UnchangedRoute::ranInTrial(Lane& lane, const KernelCommand& command, bool getsFlip) {
  UnchangedKernel& kernel = *command.kernel;
  const Auditor::Pause pause(auditor_);
  kernel.meetsOtherStreams |= !pause && !lanes_.anyIsHeld();
  if (!pause || !auditor_.isFollowing()) return false;
  const auto [reach, before] = compareReach(work_, command.parameters, map_.copied());
  const HostClock::time_point start = HostClock::now();
  if (before.differingWords != 0 &&
      !(auditor_.explainIfPossible(before) && auditor_.isFollowing())) {
    printDetail(formatted("{} is not tried out: {} words of its memory differ already, from {:#x}",
                          kernel.code->name(), before.differingWords, before.differences.offset));
    kernel.noteTrial(command, parts_.memory.heapRange(), {});
    return false;
  }
  if (kernel.whyOnce) throw Unprotectable(*kernel.whyOnce);
  TrialOutcome trial;
  const auto runPrimary = [&] {
    const auto issueIt = [&] { return issue(work_.api, command, 0, lane.sides[0].get()); };
    work_.api.check(issueTimed(lane, command, issueIt), "issuing the primary");
  };
  auditor_.noteMirrorWork();
  do {
    trial = tryOut(work_, planted_, command, reach, lanes_.fork(lane), runPrimary,
                   {.alwaysLooksForEscape = false});
  } while (trial.isFault() && investigator_.resolve(kernel, trial));
  kernel.noteTrial(command, parts_.memory.heapRange(), HostClock::now() - start);
  if (kernel.whyOnce) map_.noteChange();
  switch (trial.kind) {
    case TrialOutcome::Kind::Refused: throw Unprotectable(refusedOnPartition(command));
    case TrialOutcome::Kind::RunsOnce: throw Unprotectable(kernel.whyOnce.value_or(Reason{}));
    case TrialOutcome::Kind::Unfinished:
      kernel.meetsOtherStreams |= kernel.traits.mayWait;
      ++lane.issued;
      runPrimary();
      return true;
    case TrialOutcome::Kind::Ran:
      if (getsFlip) planted_.afterLaunch(*kernel.code, trial.changedWord);
      return true;
    default: return false;
  }
}

void UnchangedRoute::noteLaunched(const KernelCommand& command, bool wasTried) {
  ledger_.count(command.kernel);
  if (!wasTried) auditor_.noteUntried(*command.kernel);
  if (const auto scratch = command.kernel->scratchOf(command)) auditor_.noteScratch(*scratch);
}

Journal::Tally UnchangedRoute::launch(const std::shared_ptr<Stream>& stream,
                                      KernelCommand command) {
  const std::shared_ptr<UnchangedKernel> kernel = command.kernel;
  if (kernel->whyOnce) throw Unprotectable(*kernel->whyOnce);
  if (!kernel->code->rewritten()) rewritableInARow_ = 0;
  const uint64_t number = planted_.admit(*kernel->code);
  bool wasTried = false;
  const bool isIssued = attempt([&] {
    // First, so that a launch that must run once refreshes no mirror.
    if (!map_.mayAddMissing()) map_.moveAddresses(command);
    if (map_.mayAddMissing() && auditor_.isFollowing()) auditor_.checkBeforeUse({});
    const uint64_t version = map_.version();
    const bool hasAddresses = !map_.mayAddMissing();
    if (kernel->isAlwaysTried() || kernel->needsTrialOrHistory()) awaitHolds();
    std::shared_ptr<Lane> lane = prepare(stream);
    if (!hasAddresses || version != map_.version()) map_.moveAddresses(command);
    const bool getsFlip = planted_.isDue(*kernel->code, number);
    // A program that holds its stream up in order to time a launch must not wait for a trial.
    const auto isPutOff = [&] {
      return kernel->wasTried() && stream->mayBeHeld() && stream->isHeld();
    };
    const bool isDue =
        getsFlip || kernel->isAlwaysTried() || (kernel->needsTrial(command) && !isPutOff());
    if (isDue || (kernel->needsTrialOrHistory() && !auditor_.history().isWhole())) {
      const HostClock::time_point start = HostClock::now();
      wasTried = ranInTrial(*lane, command, getsFlip);
      if (!isDue) auditor_.noteTrialForWantOfHistory(HostClock::now() - start);
      if (wasTried) return;
      lane = prepare(stream);
    }
    const auto issueOn = [&](size_t distance, CUstream side) {
      return issue(work_.api, command, distance, side);
    };
    const auto issueIt = [&] { return issueTwice(*lane, std::ref(issueOn)); };
    if (issueTimed(*lane, command, std::ref(issueIt)) != CUDA_SUCCESS)
      throw Unprotectable(refusedOnPartition(command));
  });
  if (!isIssued) throw Unprotectable(ReasonCode::DriverFailed, "the driver failed its replicas");
  ++kernel->launches;
  planted_.survey(command, number);
  // A trial that has not ended has shown nothing.
  noteLaunched(command, wasTried && !kernel->meetsOtherStreams);
  auditor_.history().add(command);
  return kernel->tally.value_or(Journal::Tally());
}

bool UnchangedRoute::shouldKeep(const std::shared_ptr<Stream>& stream,
                                const UnchangedKernel& kernel) {
  constexpr uint32_t kFreeHandOvers = 64;
  constexpr uint32_t kLongestRow = 256;
  // One compares and copies whole allocations, so it counts for more among much memory.
  constexpr size_t kBytesPerHandOver = size_t{4} << 20;
  if (!auditor_.isFollowing() || kernel.whyOnce) return false;
  if (handOvers_ >= kFreeHandOvers && ++rewritableInARow_ <= kLongestRow) return true;
  // A launch on another stream may be waiting for this one, on both sides.
  bool canHandOver = true;
  attempt([&] { canHandOver = lanes_.awaitOtherSides(*lanes_.of(stream)); });
  if (!canHandOver) return true;
  handOvers_ += 1 + map_.copiedBytes() / kBytesPerHandOver;
  return false;
}

bool UnchangedRoute::accepts(Command& command) const {
  if (!std::holds_alternative<KernelCommand>(command)) return map_.canFollow(command);
  auto& launch = std::get<KernelCommand>(command);
  if (launch.kernel->whyOnce || planted_.isAhead()) return false;
  try {
    map_.moveAddresses(launch);
  } catch (const Unprotectable&) {
    return false;
  }
  return launch.kernel->hasPassedTrials() && !launch.kernel->mayTurnNondeterministic();
}

std::shared_ptr<const GraphReplicas> UnchangedRoute::replicate(std::vector<Command> commands,
                                                               const GraphReplicas::Order& order) {
  const Entered entered(*this);
  try {
    return std::make_shared<GraphReplicas>(work_, std::move(commands), order);
  } catch (const DriverError& error) {
    parts_.recorder.note(formatted("a graph runs node by node, and so slower: {}", error.what()));
    return nullptr;
  }
}

bool UnchangedRoute::launch(const std::shared_ptr<Stream>& stream, const GraphReplicas& graph) {
  bool hasRun = false;
  try {
    attempt([&] {
      if (graph.mayRace()) awaitHolds();
      const std::shared_ptr<Lane> lane = prepare(stream);
      if (graph.version() != map_.version() || (graph.mayRace() && !auditor_.history().isWhole()))
        return;
      const Turn::Held turn(lane->turn);
      lanes_.giveWay(*lane);
      const Exposure underWay(*this, lane);
      auditor_.noteMirrorWork();
      hasRun = whileUnlocked([&] { return graph.launch(lane->handle); }) == CUDA_SUCCESS;
    });
  } catch (const Unprotectable&) {
    return false;
  }
  if (!hasRun) return false;
  for (const Command& command : *graph.commands()) {
    if (const auto* launch = std::get_if<KernelCommand>(&command)) noteLaunched(*launch, false);
  }
  ledger_.noteTransfer();
  auditor_.history().add(graph.commands());
  return true;
}

// False if the mirror cannot follow it. `status` is set once the program's own call was made.
bool UnchangedRoute::followed(const std::shared_ptr<Stream>& stream, const Transfer& transfer,
                              const std::function<CUresult()>& enqueue,
                              std::optional<CUresult>& status) {
  const std::shared_ptr<Lane> lane = lanes_.of(stream);
  auditor_.turn.awaitFree();
  if (!auditor_.isFollowing() || !lane->isOwn) return false;
  if (std::optional<Command> command = transfer.command; command && accepts(*command)) {
    const auto issueOn = [&](size_t distance, CUstream side) {
      return issue(work_.api, *command, distance, side);
    };
    if (issueTwice(*prepare(stream), issueOn) != CUDA_SUCCESS) return false;
    status = CUDA_SUCCESS;
    ledger_.noteTransfer();
    auditor_.history().add(*command);
    return true;
  }
  const bool reads = !map_.copied().within(transfer.read.span()).empty();
  const bool writes = !map_.copied().within(transfer.written.span()).empty();
  if ((reads && !map_.canWrite(transfer.read)) || (writes && !map_.canWrite(transfer.written)))
    return false;
  lanes_.giveWay(*lane);
  if (reads) auditor_.checkDeparture(*lane, transfer.read);
  const MemoryEntry* target = parts_.memory.holding(transfer.written.address);
  if (writes ? !auditor_.history().hasRoomFor(transfer.written) : target && target->module)
    auditor_.endHistory();
  auditor_.turn.awaitFree();
  if (!auditor_.isFollowing()) return false;
  const Exposure underWay(*this, reads || writes ? lane : nullptr);
  status = enqueue();
  if (!writes || status != CUDA_SUCCESS) return true;
  auditor_.noteMirrorWork();
  comparer_.enqueueRefresh(transfer.written, lane->handle);
  if (!auditor_.history().hasRoomFor(transfer.written)) auditor_.history().end();
  auditor_.history().addArrival(transfer.written.span(), lane->handle);
  if (transfer.isBlocking) stream->queue().finish();
  return true;
}

CUresult UnchangedRoute::transfer(const std::shared_ptr<Stream>& stream, const Transfer& transfer,
                                  const std::function<CUresult()>& enqueue) {
  const bool isOwn = lanes_.of(stream)->isOwn;
  const ByteRange read = transfer.read.span();
  const ByteRange written = transfer.written.span();
  if (!isOwn && map_.copied().within(read).empty() && map_.copied().within(written).empty())
    return enqueue();
  std::optional<CUresult> status;
  try {
    attempt([&] { followed(stream, transfer, enqueue, status); });
  } catch (const Unprotectable&) {
    status.reset();
  }
  if (status) return *status;
  // The gaps between rows become stale too, so they are compared first.
  const Ranges compared = transfer.written.isFlat() ? Ranges{read} : Ranges{read, written};
  const std::unique_ptr<Exposure> exposure = expose(stream, compared, {written}, false);
  return enqueue();
}

UnchangedRoute::Exposure::Exposure(UnchangedRoute& route, std::shared_ptr<Lane> lane)
    : route_(&route), lane_(std::move(lane)), call_(route.auditor_.calls) {}

UnchangedRoute::Exposure::~Exposure() {
  if (!lane_) return;
  lane_->hasUnwatchedWork = true;
  if (route_->parts_.openCaptures != 0) route_->attempt([&] { route_->lanes_.watchAll(); });
}

std::unique_ptr<UnchangedRoute::Exposure> UnchangedRoute::expose(
    const std::shared_ptr<Stream>& stream, const Ranges& read, const Ranges& written,
    bool followsAddresses) {
  const std::shared_ptr<Lane> lane = stream ? lanes_.of(stream) : nullptr;
  attempt([&] {
    if (lane) lanes_.giveWay(*lane);
    staleHoldsAddresses_ |= auditor_.checkBeforeUse(read);
    const Ranges all = followsAddresses && staleHoldsAddresses_ ? map_.comparable() : Ranges();
    if (!all.empty()) auditor_.checkBeforeUse(all);
    map_.markStale(all);
    map_.markStale(written);
  });
  return std::make_unique<Exposure>(*this, lane);
}

std::unique_ptr<UnchangedRoute::Exposure> UnchangedRoute::expose(
    const std::shared_ptr<Stream>& stream, const Ranges& ranges) {
  return expose(stream, ranges, ranges, false);
}

std::unique_ptr<UnchangedRoute::Exposure> UnchangedRoute::exposeAll(
    const std::shared_ptr<Stream>& stream) {
  return expose(stream, map_.copied().parts());
}

std::unique_ptr<UnchangedRoute::Exposure> UnchangedRoute::exposeReachOf(
    const std::shared_ptr<Stream>& stream, const UnchangedKernel& kernel,
    const Parameters& parameters) {
  if (kernel.habit == Habit::OnlyWaits) {
    beforeHold();
    // Whoever waits for the stream's earlier work must not wait for this too.
    attempt([&] { lanes_.watchAll(); });
    giveWay(stream);
    return nullptr;
  }
  if (hasWideIndex(kernel.accesses) || map_.mayReachAnything(kernel, parameters))
    return exposeAll(stream);
  const Ranges reach = MirrorMap::reachOf(parameters, map_.copied());
  return expose(stream, reach, reach, true);
}

void UnchangedRoute::join(const std::shared_ptr<Stream>& stream) {
  attempt([&] { lanes_.join(*lanes_.of(stream)); });
}

void UnchangedRoute::giveWay(const std::shared_ptr<Stream>& stream) {
  attempt([&] { lanes_.giveWay(*lanes_.of(stream)); });
}

void UnchangedRoute::beforeHold() {
  attempt([&] { auditor_.ruleOutRaces(); });
}

void UnchangedRoute::beforeCapture() {
  attempt([&] { lanes_.watchAll(); });
}

void UnchangedRoute::beforeDestroying(const std::shared_ptr<Stream>& stream) {
  attempt([&] { lanes_.remove(stream); });
}

CUresult UnchangedRoute::synchronize() {
  const Entered entered(*this);
  return lanes_.synchronize();
}

void UnchangedRoute::afterWait() {
  if (parts_.openCaptures == 0) attempt([&] { auditor_.auditIfDue(); });
}

void UnchangedRoute::takeVerdicts() {
  attempt([&] { auditor_.auditLastLaunches(); });
}

// Both begin as zeros, so that a kernel which reads them before it writes them still agrees.
void UnchangedRoute::add(const MemoryEntry& entry) {
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): the original may go in a wait
  const MemoryEntry kept = entry;
  auditor_.turn.awaitFree();
  attempt([&] {
    auditor_.makeRoomForMirror(kept.allocation->size());
    if (kept.isMapping) auditor_.ruleOutRaces();
    if (!map_.add(kept)) return;
    const Activity::Scope call(auditor_.calls);
    const ByteRange all = kept.addresses();
    // A mapping may bring data with it.
    if (kept.isMapping) {
      auditor_.history().end();
      comparer_.run({&all, 1}, reconcile::kRefresh);
      return;
    }
    for (const size_t distance : {size_t{0}, comparer_.distance()}) {
      work_.api.check(issue(work_.api, FillCommand{Box::of(all)}, distance, comparer_.stream()),
                      "clearing new memory");
    }
    comparer_.queue().finish();
  });
}

void UnchangedRoute::remove(const MemoryEntry& entry) {
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): the original may go in a wait
  const MemoryEntry kept = entry;
  auditor_.turn.awaitFree();
  attempt([&] {
    if (map_.copied().partNear(kept.address()) && !auditor_.history().keep(kept))
      auditor_.endHistory();
    if (kept.isMapping || kept.sharing == MemoryEntry::Sharing::BetweenReplicas) {
      const Auditor::Pause pause(auditor_);
      auditor_.ruleOutRaces();
      auditor_.history().end();
    }
  });
  map_.remove(kept);
}

void UnchangedRoute::withdraw(const MemoryEntry& entry) {
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): the original may go in a wait
  const MemoryEntry kept = entry;
  expose(nullptr, {kept.addresses()});
  map_.remove(kept);
  map_.noteChange();
}

void UnchangedRoute::makeRoom(size_t bytes) {
  exposeAll(nullptr);
  if (auditor_.mirrorIsBusy()) return;
  const Entered entered(*this);
  Store& store = auditor_.history().store();
  const size_t stored = store.bytesOnDevice();
  store.release();
  if (stored < bytes) map_.giveUp(bytes - stored);
}

void UnchangedRoute::settle() {
  attempt([&] {
    auditor_.auditLastLaunches();
    auditor_.endHistory();
  });
  map_.noteChange();
}

}  // namespace twofold::cuda
