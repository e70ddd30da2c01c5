// What the unchanged route knows of one kernel, whose code it cannot change: what that code and the
// driver say of it, and what its launches have shown. The StateLock guards it.
#pragma once

#include <set>

#include "device/clock.h"
#include "ptx/accesses/doubt.h"
#include "ptx/kernel_traits.h"
#include "runtime/kernels/program_kernel.h"
#include "runtime/unchanged/commands.h"
#include "runtime/unchanged/known_kernels.h"

namespace twofold::cuda {

class UnchangedKernel {
 public:
  UnchangedKernel(std::shared_ptr<ProgramKernel> listed, std::vector<ByteRange> parameters);

  /// Whether that launch should be tried out before the primary runs it. The first ones are, those
  /// of a new shape, and ever fewer later ones, as far as those take little of the time.
  bool needsTrial(const KernelCommand& launch) const;
  /// A slow kernel gets fewer trials, since each takes four runs.
  void noteTrial(const KernelCommand& launch, ByteRange heap, HostClock::duration took);
  bool wasTried() const { return trials_ != 0; }
  /// Whether its launches may do without trials for good, as they must in a graph.
  bool hasPassedTrials() const;
  /// Whether its code or its name says that it may, with other data.
  bool mayTurnNondeterministic() const {
    return traits.dependsOnOrder || habit == Habit::MayTurnNondeterministic;
  }
  /// Not every mismatch can be replayed, so only a trial surely tells its varying from a fault.
  bool isAlwaysTried() const { return mayTurnNondeterministic() && !meetsOtherStreams; }
  /// Whether only a trial or a replay could show that a launch has a plain data race.
  bool needsTrialOrHistory() const { return mayRace && !meetsOtherStreams; }
  /// Call when one of its runs on that side has differed from the others. Says whether that has now
  /// happened on both, which no single bad unit explains.
  bool noteDeviation(size_t side);
  void noteNondeterministic();
  /// Whether that word of its parameters has been seen to be no pointer, whatever it holds now.
  bool ignoresWord(size_t index) const { return index < unsetWords_.size() && unsetWords_[index]; }
  /// Whether a launch with these words in its parameters may use one of these textures or surfaces.
  bool mayUseTexture(std::span<const uint64_t> words, const std::multiset<uint64_t>& handles) const;
  /// Where the launch's replicas may differ.
  std::optional<ByteRange> scratchOf(const KernelCommand& launch) const;
  /// Says whether these differences lie at the start of what one of its parameters points to. That
  /// is its scratch from then on.
  bool takeAsScratch(const KernelCommand& launch, ByteRange differences);

  const std::shared_ptr<ProgramKernel> code;
  const std::vector<ByteRange> layout;
  const Habit habit;
  /// As known_kernels.h means it.
  const bool isFamiliar;
  bool mayRace = !isFamiliar;
  /// Empty if it is familiar.
  ptx::Accesses accesses;
  /// Its module or library.
  const void* module = nullptr;
  /// Its code asks for clusters, whatever its launches say.
  bool hasClusters = false;
  bool declaresSharedMemory = false;
  ptx::KernelTraits traits;
  /// It has waited for another stream's work, or that for it, and so held up a trial.
  bool meetsOtherStreams = false;
  /// Those of its module that its trials must watch, since its accesses are not known.
  std::vector<ByteRange> variables;
  /// Set once it is known that it must not run twice.
  std::optional<Reason> whyOnce;

  std::optional<Journal::Tally> tally;
  /// On this route.
  uint64_t launches = 0;
  /// Those that no comparison has followed yet.
  uint64_t uncompared = 0;

 private:
  uint32_t trials_ = 0;
  bool isSlow_ = false;
  std::vector<bool> unsetWords_;
  /// Among its parameters.
  std::optional<size_t> scratchWord_;
  size_t scratchBytes_ = 0;
  uint64_t nextTrial_ = 0;
  HostClock::time_point noRoutineTrialUntil_;
  std::set<uint64_t> triedShapes_;
  std::set<ByteRange> triedVariables_;
  std::array<bool, 2> hasDeviated_{};
};

Reason reasonFor(ptx::Doubt doubt);

}  // namespace twofold::cuda
