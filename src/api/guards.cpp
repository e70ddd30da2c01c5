// Guards in a session. Their kernels and transfers go on a queue of their own, which waits for the
// session's but never holds it up: they fill the time in which the host has the turn.
#include <algorithm>
#include <deque>

#include <twofold/guards.h>

#include "api/session_state.h"
#include "runtime/guards/checksum_guard.h"
#include "runtime/guards/invariant_guard.h"

namespace twofold {
namespace {

// A launch costs as much as checking some megabytes, so a pass has few slices, and idle steps.
BlockRange blocksOfStep(size_t blocks, size_t step, size_t spread) {
  constexpr size_t kLeastSliceBytes = size_t{16} << 20;
  const size_t slices =
      std::clamp<size_t>(blocks * kChecksumBlockBytes / kLeastSliceBytes, 1, spread);
  const auto doneAfter = [&](size_t steps) { return blocks * (steps * slices / spread) / slices; };
  const size_t first = doneAfter(step % spread);
  return {first, doneAfter(step % spread + 1) - first};
}

}  // namespace

class Guards::State : public BufferWatcher, public std::enable_shared_from_this<State> {
 public:
  State(Session::State& session, GuardPlacement placement)
      : protector_(session.protector), stream_(session.stream), placement_(placement) {
    if (placement == GuardPlacement::None) return;
    if (!session.guardKernels)
      session.guardKernels =
          std::make_shared<GuardKernels>(protector_->summer(), protector_->run().kernels);
    kernels_ = session.guardKernels;
    queue_ = protector_->device().createQueue();
  }

  State(const State&) = delete;
  State& operator=(const State&) = delete;

  ~State() override {
    try {
      if (queue_) queue_->finish();
    } catch (const DriverError&) {  // NOLINT(bugprone-empty-catch): the session's next call has it
    }
  }

  void addChecksum(const Buffer& buffer, std::span<const std::byte> contents,
                   const ChecksumOptions& options) {
    add(buffer, options.name, options.rowBytes, [&](Guard& guard) {
      if (contents.size() != buffer.size()) {
        throw UsageError(
            formatted("it has {} bytes, but its contents have {}", buffer.size(), contents.size()));
      }
      if (options.spread == 0) throw UsageError("a pass must be spread over at least one step");
      if (!kernels_) return;
      guard.checksum.emplace(*kernels_, *queue_, buffer.size(), onDevice());
      guard.checksum->rebase(*queue_, *buffer.state_->memory, 0, contents);
      guard.spread = options.spread;
      if (options.restore) guard.copy.assign(contents.begin(), contents.end());
    });
  }

  void addInvariant(const Buffer& buffer, const Invariant& invariant,
                    const InvariantOptions& options) {
    add(buffer, options.name, options.rowBytes, [&](Guard& guard) {
      if (!kernels_) return;
      guard.invariant.emplace(*kernels_, *queue_, buffer.size(), invariant, options.rowBytes,
                              onDevice());
      guard.everyStep = options.everyStep;
    });
  }

  void step() {
    requireBuffers();
    if (!kernels_) return;
    collect();
    raise(verifier_.advance());
    start([&](const Guard& guard) { return guard.everyStep; },
          [&](const Guard& guard) {
            return blocksOfStep(guard.checksum->allBlocks().count, steps_, guard.spread);
          });
    ++steps_;
  }

  void verify() {
    requireBuffers();
    stream_->settle();
    if (!kernels_) return stream_->queue().finish();
    collect();
    start([](const Guard& guard) { return guard.readAtUse != guard.buffer.lock()->uses; },
          [](const Guard& guard) { return guard.checksum->allBlocks(); });
    collect();
    stream_->queue().finish();
    raise(verifier_.finish());
  }

  GuardCosts costs() const {
    GuardCosts costs{.toDevice = restoredBytes_};
    for (const Guard& guard : guards_) {
      if (!guard.checksum && !guard.invariant) continue;
      const Traffic& traffic =
          guard.checksum ? guard.checksum->traffic() : guard.invariant->traffic();
      costs.toDevice += traffic.toDevice;
      costs.toHost += traffic.toHost;
      costs.baselines += guard.checksum ? guard.checksum->baselineBytes() : 0;
    }
    return costs;
  }

  void read(Memory& memory, size_t offset, std::span<std::byte> bytes) override {
    // Each holds a copy of what was read, and the program may never call step().
    constexpr size_t kMostUnstarted = 16;
    forGuardsOf(memory, [&](size_t, Guard& guard, const Buffer::State& buffer) {
      if (guard.invariant)
        guard.invariant->beforeRead(stream_->queue(), buffer.memory, {offset, bytes.size()});
    });
    stream_->queue().read(memory, offset, bytes);
    forGuardsOf(memory, [&](size_t index, Guard& guard, const Buffer::State& buffer) {
      if (!guard.invariant) return;
      Verification verification = guard.invariant->afterRead(offset, bytes);
      if (guard.invariant->isBriefFor(bytes.size())) {
        verifier_.addBrief(index, std::move(verification));
      } else {
        verifier_.add(index, std::move(verification));
      }
      guard.readAtUse = bytes.size() == buffer.allocation->size() ? buffer.uses : kNever;
    });
    if (verifier_.unstarted() > kMostUnstarted) raise(verifier_.advance());
  }

  // Kernels may have used what is about to be overwritten, so that is checked first.
  void write(Memory& memory, size_t offset, std::span<const std::byte> bytes) override {
    std::optional<Verifier::Hit> hit;
    bool whole = false;
    forGuardsOf(memory, [&](size_t, Guard& guard, const Buffer::State& buffer) {
      if (!guard.checksum) return;
      collect();
      whole = bytes.size() == buffer.allocation->size();
      guard.knownCorrupt &= whole;
      if (!std::exchange(guard.knownCorrupt, false)) {
        queue_->waitFor(stream_->queue());
        guard.checksum->start(*queue_, buffer.memory, blocksCovering({offset, bytes.size()}));
        collect();
      }
      if (auto found = verifier_.finish(); !hit) hit = std::move(found);
      if (guard.copy.empty()) return guard.checksum->rebase(*queue_, memory, offset, bytes);
      std::ranges::copy(bytes, &guard.copy[offset]);
      // From the copy, which is right even where the device's blocks are not.
      const BlockRange blocks = blocksCovering({offset, bytes.size()});
      const auto rest = std::span(guard.copy).subspan(blocks.first * kChecksumBlockBytes);
      guard.checksum->rebase(*queue_, memory, blocks.first * kChecksumBlockBytes,
                             rest.first(std::min(rest.size(), blocks.count * kChecksumBlockBytes)));
    });
    stream_->queue().write(memory, offset, bytes);
    raise(hit, whole ? &memory : nullptr);
  }

 private:
  static constexpr uint64_t kNever = ~uint64_t{0};

  struct Guard {
    std::weak_ptr<Buffer::State> buffer;
    std::string name;
    size_t rowBytes = 0;

    std::optional<ChecksumGuard> checksum;
    uint32_t spread = 1;
    std::vector<std::byte> copy;
    /// An alarm has said so. Writing all of it anew raises no second one.
    bool knownCorrupt = false;

    std::optional<InvariantGuard> invariant;
    bool everyStep = false;
    /// The buffer's count of uses when the program last read all of it.
    uint64_t readAtUse = kNever;
  };

  bool onDevice() const { return placement_ == GuardPlacement::GpuOnly; }

  void add(const Buffer& buffer, const std::string& name, size_t rowBytes,
           const std::function<void(Guard&)>& complete) {
    if (name.empty()) throw UsageError("a guard needs a name for its buffer");
    Guard guard{buffer.state_, name, rowBytes};
    try {
      if (!buffer.state_ || buffer.state_->owner != protector_)
        throw UsageError("it does not belong to this session");
      if (const auto watcher = buffer.state_->watcher.lock(); watcher && watcher.get() != this)
        throw UsageError("another set of guards has it");
      if (rowBytes == 0) throw UsageError("a row cannot be empty");
      complete(guard);
    } catch (const UsageError& error) {
      throw UsageError(formatted("cannot guard {}: {}", name, error.what()));
    }
    guards_.push_back(std::move(guard));
    buffer.state_->watcher = weak_from_this();
  }

  void requireBuffers() const {
    if (guards_.empty()) throw UsageError("no buffer is guarded, so nothing can be checked");
    for (const Guard& guard : guards_) {
      if (guard.buffer.expired())
        throw UsageError(formatted("the guarded buffer {} was freed or replaced", guard.name));
    }
  }

  template <class Visit>
  void forGuardsOf(const Memory& memory, Visit visit) {
    for (size_t index = 0; index < guards_.size(); ++index) {
      const auto buffer = guards_[index].buffer.lock();
      if (buffer && buffer->memory.get() == &memory) visit(index, guards_[index], *buffer);
    }
  }

  void start(const std::function<bool(const Guard&)>& invariantIsDue,
             const std::function<BlockRange(const Guard&)>& blocksDue) {
    const auto isDue = [&](const Guard& guard) {
      return guard.checksum ? blocksDue(guard).count != 0 : invariantIsDue(guard);
    };
    if (std::ranges::none_of(guards_, isDue)) return;
    for (Guard& guard : guards_) {
      if (!guard.invariant || !invariantIsDue(guard)) continue;
      const auto buffer = guard.buffer.lock();
      // What a protected launch wrote is not final before its verdict.
      stream_->beforeAccess(buffer->whole(), Access::Read);
      guard.invariant->start(stream_->queue(), buffer->memory);
    }
    queue_->waitFor(stream_->queue());
    for (Guard& guard : guards_) {
      if (guard.checksum)
        guard.checksum->start(*queue_, guard.buffer.lock()->memory, blocksDue(guard));
    }
    // OpenCL may hold commands back until something asks for their end.
    queue_->watchEnd();
  }

  void collect() {
    for (size_t index = 0; index < guards_.size(); ++index) {
      Guard& guard = guards_[index];
      if (guard.checksum) verifier_.add(index, guard.checksum->collect(*queue_));
      if (guard.invariant) verifier_.add(index, guard.invariant->collect(*queue_));
    }
  }

  bool restore(Guard& guard) {
    const auto buffer = guard.buffer.lock();
    if (guard.copy.empty() || !buffer) return false;
    stream_->beforeAccess(buffer->whole(), Access::Write);
    stream_->queue().write(*buffer->memory, 0, guard.copy);
    restoredBytes_ += guard.copy.size();
    return true;
  }

  void raise(const std::optional<Verifier::Hit>& hit, const Memory* rewritten = nullptr) {
    if (!hit) return;
    // The checks under way belong to work that is now void, and would repeat the alarm.
    collect();
    verifier_.finish();
    for (Guard& guard : guards_) guard.readAtUse = kNever;

    Guard& guard = guards_[hit->tag];
    const size_t first = hit->damage.bytes.offset / guard.rowBytes;
    const size_t last = (hit->damage.bytes.end() - 1) / guard.rowBytes;
    Fault fault{.kind = FaultKind::Guard,
                .description = formatted("buffer {} is corrupt in {}: {}", guard.name,
                                         first == last ? formatted("row {}", first)
                                                       : formatted("rows {} to {}", first, last),
                                         hit->damage.finding)};
    protector_->recorder().faultDetected(fault);
    const bool restored = restore(guard);
    const auto buffer = guard.buffer.lock();
    guard.knownCorrupt = !restored && (!buffer || buffer->memory.get() != rewritten);
    fault.resolution = restored ? "it was restored, but what was computed from it may be wrong"
                                : "what was computed from it may be wrong";
    protector_->recorder().faultResolved(fault);

    GuardAlarm alarm(fault.description + "; " + fault.resolution);
    alarm.buffer = guard.name;
    alarm.firstRow = first;
    alarm.lastRow = last;
    alarm.restored = restored;
    throw alarm;  // NOLINT(bugprone-exception-copy-constructor-throws)
  }

  std::shared_ptr<Protector> protector_;
  std::shared_ptr<Stream> stream_;
  GuardPlacement placement_;
  // Null if nothing is checked.
  std::shared_ptr<GuardKernels> kernels_;
  std::unique_ptr<Queue> queue_;
  /// Verifications point into them, so they never move, and outlive the verifier.
  std::deque<Guard> guards_;
  Verifier verifier_;
  size_t steps_ = 0;
  uint64_t restoredBytes_ = 0;
};

Guards::Guards(Session& session, GuardPlacement placement)
    : state_(std::make_shared<State>(*session.state_, placement)) {}

Guards::Guards(Guards&&) noexcept = default;
Guards& Guards::operator=(Guards&&) noexcept = default;
Guards::~Guards() = default;

void Guards::addChecksum(const Buffer& buffer, std::span<const std::byte> contents,
                         const ChecksumOptions& options) {
  state_->addChecksum(buffer, contents, options);
}

void Guards::addInvariant(const Buffer& buffer, const Invariant& invariant,
                          const InvariantOptions& options) {
  state_->addInvariant(buffer, invariant, options);
}

void Guards::step() { state_->step(); }
void Guards::verify() { state_->verify(); }
GuardCosts Guards::costs() const { return state_->costs(); }

}  // namespace twofold
