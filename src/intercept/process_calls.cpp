// The functions of process_c.h, as the preloaded library has them, and those that only the Python
// package calls.
#include <cstring>
#include <thread>

#include <twofold/process_c.h>
#include <unistd.h>

#include "intercept/child_environment.h"
#include "intercept/exports.h"
#include "intercept/fault_callback.h"
#include "intercept/opencl/watch.h"
#include "runtime/check/caught_faults.h"
#include "runtime/current_step.h"
#include "runtime/launch/regions.h"
#include "runtime/own_record.h"
#ifdef TWOFOLD_HAS_CUDA
#include "intercept/cuda/program_memory.h"
#include "intercept/cuda/verdicts.h"
#endif

// NOLINTBEGIN(readability-identifier-naming): as process_c.h has them
struct twofold_block {
  pid_t process = getpid();
  std::thread::id thread = std::this_thread::get_id();
  twofold::Journal::Totals before;
  /// Nothing where a fault must take its usual course: under a watch, and in a campaign.
  std::optional<twofold::CheckedBlock> catching;
};

/// A checked block or a region. The Python package has the same structure, as ScopeState.
struct twofold_python_scope {
  bool isBlock;
  twofold_region region;
  bool isOpen;
  twofold_block* block;
  uint64_t faultsBefore;
  bool hasLaunches;
};

namespace twofold {
namespace {

void takeVerdicts() {
  // The thread that found the fault may be waiting for the callback, and holds the lock.
  if (isInFaultCallback()) return;
#ifdef TWOFOLD_HAS_CUDA
  cuda::takeVerdicts();
#endif
  if (!opencl::Interceptor::hasStarted()) return;
  for (const std::shared_ptr<opencl::ContextEntry>& context :
       opencl::interceptor().liveContexts()) {
    const std::scoped_lock lock(context->mutex);
    if (context->mustNotWait()) continue;
    const Activity::Scope waiting(context->waitingCalls);
    context->settle();
    opencl::forEachSampler(*context, &opencl::Sampler::finishSamples);
  }
}

RegionKind kindOf(twofold_region kind) {
  return kind == TWOFOLD_UNPROTECTED ? RegionKind::Unprotected : RegionKind::Protected;
}

// Other threads' launches count too, since a framework launches from threads of its own.
twofold_outcome outcomeOf(const twofold_block& block) {
  const Journal& journal = *processRun()->journal;
  const uint64_t launched = journal.totals().launches;
  takeVerdicts();
  const Damage damage = block.catching ? block.catching->damage() : Damage::None;
  if (damage != Damage::None)
    return damage == Damage::Hidden ? TWOFOLD_MEMORY_SUSPECT : TWOFOLD_MISMATCH;
  const Journal::Totals now = journal.totals();
  const uint64_t unprotected = now.unprotected - block.before.unprotected;
  const bool lacksVerdicts = now.checked + now.unprotected < launched;
  if (lacksVerdicts || launched <= block.before.launches + unprotected) return TWOFOLD_UNCHECKED;
  const bool isWhole = unprotected == 0 && now.gaps == block.before.gaps;
  return isWhole ? TWOFOLD_CHECKED : TWOFOLD_PARTLY_CHECKED;
}

twofold_block* beginBlock() {
  const std::shared_ptr<Run> run = processRun();
  auto block = std::make_unique<twofold_block>();
  beginRegion(RegionKind::Protected);
  block->before = run->journal->totals();
  if (!run->watch && !run->injector) block->catching.emplace();
  return block.release();
}

twofold_outcome endBlock(twofold_block* block) {
  if (!block) return TWOFOLD_UNCHECKED;
  const bool isInherited = block->process != getpid();
  if (!isInherited && block->thread != std::this_thread::get_id())
    throw UsageError("it ends a checked block on another thread than the one that began it");
  const std::unique_ptr<twofold_block> owned(block);
  const twofold_outcome outcome = isInherited ? TWOFOLD_UNCHECKED : outcomeOf(*block);
  endRegion(RegionKind::Protected);
  return outcome;
}

}  // namespace

TWOFOLD_EXPORT twofold_mode twofold_current_mode() {
  return guarded([] {
    joinRun();
    return watchFromEnvironment() ? TWOFOLD_WATCH : TWOFOLD_RUN;
  });
}

TWOFOLD_EXPORT void twofold_take_verdicts() { guarded(takeVerdicts); }

TWOFOLD_EXPORT char* twofold_process_record() {
  return guarded([] {
    const std::shared_ptr<Run> run = processRun();
    return strdup(ownRecordAsJson(run->journal->read(), run->options, run->watch).c_str());
  });
}

TWOFOLD_EXPORT void twofold_set_step(const char* name) {
  guarded([&] { setCurrentStep(name ? name : ""); });
}

TWOFOLD_EXPORT void twofold_on_fault(twofold_fault_callback callback, void* data) {
  guarded([&] { setFaultCallback(callback, data); });
}

TWOFOLD_EXPORT void twofold_begin_region(twofold_region kind) { beginRegion(kindOf(kind)); }

TWOFOLD_EXPORT void twofold_end_region(twofold_region kind) {
  guarded([&] { endRegion(kindOf(kind)); });
}

TWOFOLD_EXPORT twofold_block* twofold_begin_checked() { return guarded(beginBlock); }

TWOFOLD_EXPORT twofold_outcome twofold_end_checked(twofold_block* block) {
  const twofold_outcome outcome = guarded([&] { return endBlock(block); });
  if (outcome == TWOFOLD_MEMORY_SUSPECT) noteDamageTold();
  return outcome;
}

// Ctrl-C can make Python lose what a call returns. So the state is kept in the caller's memory,
// and the program counts as told only once the package is about to raise its exception.
TWOFOLD_EXPORT void twofold_python_begin(twofold_python_scope* scope) {
  scope->isOpen = true;
  if (!scope->isBlock) return beginRegion(kindOf(scope->region));
  scope->block = guarded(beginBlock);
  scope->faultsBefore = scope->block->before.faults;
}

TWOFOLD_EXPORT twofold_outcome twofold_python_end(twofold_python_scope* scope) {
  return guarded([&] {
    if (!std::exchange(scope->isOpen, false)) return TWOFOLD_UNCHECKED;
    if (!scope->isBlock) {
      endRegion(kindOf(scope->region));
      return TWOFOLD_UNCHECKED;
    }
    scope->hasLaunches = processRun()->journal->totals().launches > scope->block->before.launches;
    return endBlock(scope->block);
  });
}

TWOFOLD_EXPORT void twofold_python_tell() { noteDamageTold(); }

TWOFOLD_EXPORT void twofold_memory_restored() { noteMemoryRestored(); }

TWOFOLD_EXPORT size_t twofold_share([[maybe_unused]] const void* memory,
                                    [[maybe_unused]] size_t bytes) {
#ifdef TWOFOLD_HAS_CUDA
  return guarded([&] {
    return cuda::shareBetweenReplicas(*cuda::Locked(), {reinterpret_cast<size_t>(memory), bytes});
  });
#else
  return 0;
#endif
}
// NOLINTEND(readability-identifier-naming)

}  // namespace twofold
