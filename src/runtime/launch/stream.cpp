// The part of Stream that submits launches and keeps mirrors right.
#include "runtime/launch/stream.h"

#include <algorithm>
#include <bit>
#include <set>

#include "manifest/control_block.h"
#include "runtime/launch/enqueue_replicas.h"
#include "runtime/recovery/describe_fault.h"
#include "support/text.h"

namespace twofold {
namespace {

// This many launches can be in flight; the next waits for their verdicts.
constexpr uint32_t kSlots = 1024;

bool modifies(const PlannedArgument& argument) {
  return argument.written || !argument.refreshes.empty();
}

bool needsVerdictAtOnce(const LaunchPlan& plan, const Options& options) {
  // Whether it fired decides whether a later launch may have it.
  const bool faultMayMoveOn = plan.fault && plan.fault->kernel.empty() && !plan.fault->permanent;
  // The unchanged kernel heeds no halt, so none may be behind one that is to be survived.
  const bool cannotHalt = plan.arrangement == Arrangement::BackToBack &&
                          (options.checkpoint || options.onMismatch == Policy::Continue);
  // Whether a write escaped decides whether later launches can trust the mirrors.
  return faultMayMoveOn || cannotHalt || plan.mayEscape;
}

// Copying a short gap is cheaper than a further launch.
std::vector<ByteRange> joinNeighbours(const std::vector<ByteRange>& parts) {
  constexpr size_t kLongestGap = size_t{4} << 20;
  std::vector<ByteRange> joined;
  for (const ByteRange& part : parts) {
    if (joined.empty() || part.offset - joined.back().end() > kLongestGap) {
      joined.push_back(part);
    } else {
      joined.back().size = part.end() - joined.back().offset;
    }
  }
  return joined;
}

}  // namespace

Stream::Stream(std::shared_ptr<Protector> protector, std::unique_ptr<Queue> queue, Mode mode)
    : protector_(std::move(protector)), queue_(std::move(queue)), mode_(mode) {}

Journal::Tally Stream::submit(Request request, Scheme scheme) {
  const std::shared_ptr<ProtectedKernel>& kernel = request.kernel;
  Pending launch;
  bool isolated = false;
  try {
    launch.plan = planLaunch(*protector_, kernel, std::move(request.arguments), request.grid,
                             scheme, request.number);
    // It would otherwise run on the results of a launch that failed or is unfinished.
    if (!launch.plan.heedsHalt() && !pending_.empty() && pending_.back().plan.heedsHalt()) settle();
    planRefreshes(launch.plan);
    if (mode_ == Mode::Shared) orderAfterOtherStreams(launch.plan);
    const LaunchName name{kernel->name(), mode_ == Mode::Shared ? launch.plan.number : 0};
    isolated = name.number != 0 && launch.plan.injector && launch.plan.injector->isolates(name);
    guardInputs(launch.plan);
    if (isolated) {
      settleLaunches();
      launch.plan.injector->beforeLaunch(*queue_, launch.plan);
    }
    releaseOutputs(launch.plan);
    saveCheckpoint(launch.plan);
    launch.site = reserveSite(launch.plan);
    launch.site.launch = name;
    launch.submitted = lastSubmitted_ = HostClock::now();
    launch.epoch = ++lastEpoch_;
    launch.site.epoch = static_cast<uint32_t>((launch.epoch - 1) % UINT32_MAX) + 1;
    enqueueWork(launch);
  } catch (const DriverError& error) {
    // The shadow may have run, and left its mirrors and records dirty.
    distrustMirrors(launch.plan);
    recordCapacity_ = 0;
    throw Unprotectable(ReasonCode::DriverFailed,
                        formatted("the driver refuses the protected launch ({})", error.what()));
  }
  ++nextSlot_;
  noteUses(launch);
  Journal::Tally tally = kernel->tally(scheme);
  tally.countLaunch();
  Pending& submitted = pending_.emplace_back(std::move(launch));
  try {
    enqueueChecks(submitted);
  } catch (const DriverError& error) {
    fail(describeCheckerFailure(submitted.plan, error.what()));
  }
  if (mode_ == Mode::Isolated) return tally;
  if (isolated || protector_->guard()) {
    const LaunchPlan plan = submitted.plan;
    settleLaunches();
    guardOutputs(plan);
    if (isolated) plan.injector->afterLaunch(*queue_, plan);
  } else if (needsVerdictAtOnce(submitted.plan, protector_->run().options)) {
    settleLaunches();
  }
  return tally;
}

void Stream::planRefreshes(LaunchPlan& plan) const {
  std::set<std::pair<const Allocation*, ByteRange>> planned;
  for (PlannedArgument& argument : plan.arguments) {
    if (!argument.mirrored) continue;
    Allocation& allocation = *argument.region.allocation;
    const ByteRange range = argument.region.range;
    // The host may write its own memory whenever no launch is using it.
    if (mode_ == Mode::Isolated || (allocation.hostVisible() && !hasPendingLaunch(allocation))) {
      allocation.markStale({0, allocation.size()});
    }
    const std::vector<ByteRange> stale = allocation.staleParts(range);
    if (stale.empty() || !planned.emplace(&allocation, range).second) continue;
    for (const ByteRange& part : joinNeighbours(stale)) {
      // From the start of a block, which copies faster.
      const size_t begin = (part.offset - range.offset) / layout::kBlockBytes * layout::kBlockBytes;
      argument.refreshes.push_back({begin, part.end() - range.offset - begin});
    }
  }
}

void Stream::distrustMirrors(const LaunchPlan& plan) {
  for (const PlannedArgument& argument : plan.arguments) {
    if (argument.mirrored) argument.region.allocation->markStale(argument.region.range);
  }
}

void Stream::orderAfterOtherStreams(const LaunchPlan& plan) {
  for (const PlannedArgument& argument : plan.arguments) {
    if (!argument.region) continue;
    for (Allocation::User& user : argument.region.allocation->users()) {
      const std::shared_ptr<Stream> other = user.stream.lock();
      if (!other) continue;
      const uint64_t conflict = modifies(argument) ? user.lastLaunch : user.lastWritingLaunch;
      if (other.get() != this && conflict > other->settledEpoch_) other->settle();
      // A write to another part of the buffer must not land between the replicas.
      if (user.hasForeignWrite && argument.mirrored) {
        queue_->waitFor(*other->queue_);
        user.hasForeignWrite = false;
      }
    }
  }
}

void Stream::noteUses(const Pending& launch) {
  for (const PlannedArgument& argument : launch.plan.arguments) {
    if (!argument.region || mode_ == Mode::Isolated) continue;
    Allocation::User& user = argument.region.allocation->userFor(shared_from_this());
    user.lastLaunch = launch.epoch;
    if (modifies(argument)) user.lastWritingLaunch = launch.epoch;
    if (argument.mirrored) argument.region.allocation->markFresh(argument.region.range);
  }
  for (const PlannedArgument& argument : launch.plan.arguments) {
    if (argument.leavesMirrorStale) argument.region.allocation->markStale(argument.region.range);
  }
}

uint32_t Stream::slotCount() const { return mode_ == Mode::Shared ? kSlots : 1; }

LaunchSite Stream::reserveSite(const LaunchPlan& plan) {
  const uint32_t chunks = plan.chunking.chunks;
  const Checker& checker = protector_->checker();
  const uint32_t slots = slotCount();
  if (!control_) {
    control_ = checker.createControlBlock(protector_->sides(), slots);
    sidesVersion_ = protector_->sidesVersion();
  }
  if (nextSlot_ == slots) {
    settle();
    queue_->zero(*control_, checker.slotOffset(0) * sizeof(uint32_t),
                 size_t{slots} * checker.slotWords() * sizeof(uint32_t));
    nextSlot_ = 0;
  }
  if (chunks > recordCapacity_) {
    checkWatched();
    // With room for many watched launches.
    const uint32_t capacity = std::max(std::bit_ceil(chunks), mode_ == Mode::Shared ? 4096U : 1U);
    records_ = checker.createRecords(capacity);
    recordCapacity_ = capacity;
  }
  if (plan.mail.bytes > mailBytes_) {
    mail_ = protector_->device().allocate(std::bit_ceil(plan.mail.bytes), {});
    mailBytes_ = std::bit_ceil(plan.mail.bytes);
  }
  return {.control = control_,
          .records = records_,
          .slot = checker.slotOffset(nextSlot_),
          .mail = mail_};
}

void Stream::enqueueWork(Pending& launch) {
  const uint32_t records = 2 * launch.plan.chunking.chunks;
  if (watched_ &&
      (watched_->first.records != launch.site.records || launch.site.records != records_ ||
       watched_->endRecord + records > 2 * recordCapacity_)) {
    checkWatched();
  }
  launch.site.firstRecord = watched_ ? watched_->endRecord : 0;
  if (launch.plan.expected.selfPlaced && sidesVersion_ != protector_->sidesVersion()) {
    writeWords(*queue_, *control_, layout::kSideTable, protector_->sides());
    sidesVersion_ = protector_->sidesVersion();
  }
  for (uint32_t index = 0; index < launch.plan.arguments.size(); ++index) {
    const PlannedArgument& argument = launch.plan.arguments[index];
    for (const ByteRange& range : argument.refreshes) {
      protector_->checker().refresh(*queue_, launch.site, argument.regionMemory(), argument.mirror,
                                    range, index);
    }
  }
  enqueueReplicas(*queue_, launch.plan, launch.site);
}

void Stream::enqueueChecks(Pending& launch) {
  const Checker& checker = protector_->checker();
  const Expectation& expected = launch.plan.expected;
  if (launch.plan.watchesRecords) {
    if (!watched_) watched_ = Watched{launch.site};
    watched_->lastSlot = launch.site.slot;
    watched_->mostChunks = std::max(watched_->mostChunks, expected.chunks);
    watched_->endRecord = launch.site.firstRecord + 2 * expected.chunks;
  } else if (launch.plan.arrangement != Arrangement::Single &&
             (expected.chunks != 0 || expected.blocks == 0)) {
    // Either kernel gives the token.
    checker.checkRecords(*queue_, launch.site, expected.chunks, expected.selfPlaced);
  }
  for (uint32_t index = 0; index < launch.plan.arguments.size(); ++index) {
    const PlannedArgument& argument = launch.plan.arguments[index];
    if (argument.refreshesAtomics) {
      const size_t start = argument.surrounding->address() - launch.plan.heap.offset;
      checker.refreshAtomics(*queue_, launch.site, argument.surrounding, argument.mirror,
                             {start, argument.region.range.size});
    }
    if (!argument.compared) continue;
    checker.compare(*queue_, launch.site, argument.regionMemory(), argument.mirror,
                    argument.region.range.size, index);
  }
  if (protector_->run().options.deadline) {
    launch.enqueued = HostClock::now();
    launch.hasEnded = queue_->watchEnd();
  }
}

void Stream::checkWatched() {
  if (const std::optional<Watched> watched = std::exchange(watched_, std::nullopt)) {
    protector_->checker().checkWatched(*queue_, watched->first, watched->lastSlot,
                                       watched->mostChunks);
  }
}

bool Stream::hasPendingLaunch(Allocation& allocation) {
  return allocation.baselines.wasRead ||
         std::ranges::any_of(allocation.users(), [](const Allocation::User& user) {
           const std::shared_ptr<Stream> stream = user.stream.lock();
           return stream && user.lastLaunch > stream->settledEpoch_;
         });
}

void Stream::runUnprotected(std::span<const LaunchArgument> arguments, bool mayWait,
                            const std::function<void()>& enqueue) {
  for (const LaunchArgument& argument : arguments) {
    if (!argument.region) continue;
    if (mayWait) verifyGuarded(argument.region, Access::Write);
    beforeAccess(argument.region, Access::Write);
  }
  enqueue();
  for (const LaunchArgument& argument : arguments) {
    if (argument.region && mayWait) guardAfterWrite(argument.region);
  }
}

void Stream::beforeAccess(const Region& region, Access access) {
  if (!failure_.empty()) throw FaultDetected(failure_);
  Allocation& allocation = *region.allocation;
  for (const Allocation::User& user : allocation.users()) {
    const std::shared_ptr<Stream> other = user.stream.lock();
    const uint64_t conflict = access == Access::Write ? user.lastLaunch : user.lastWritingLaunch;
    if (other && conflict > other->settledEpoch_) other->settle();
  }
  if (access == Access::Read) return;
  if (allocation.baselines.wasRead) verifyWhatWasRead();
  AutoGuard::forget(region);
  allocation.markStale(region.range);
  Allocation::User& user = allocation.userFor(shared_from_this());
  user.hasForeignWrite = user.mayHaveWritten = true;
}

}  // namespace twofold
