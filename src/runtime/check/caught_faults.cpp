#include "runtime/check/caught_faults.h"

#include <atomic>

#include <pthread.h>
#include <twofold/error.h>
#include <unistd.h>

namespace twofold {
namespace {

std::atomic<uint64_t> faults = 0;
// Faults with hidden damage are numbered from 1. Each of these holds such a number, or 0.
std::atomic<uint64_t> lastHidden = 0;
std::atomic<uint64_t> lastCaught = 0;
std::atomic<uint64_t> lastRestored = 0;
thread_local uint64_t lastGiven = 0;
thread_local uint64_t lastTold = 0;

thread_local uint32_t openBlocks = 0;

void raiseTo(std::atomic<uint64_t>& number, uint64_t least) {
  uint64_t known = number;
  while (known < least && !number.compare_exchange_weak(known, least)) {
  }
}

}  // namespace

CheckedBlock::CheckedBlock()
    : process_(getpid()), faultsBefore_(faults), restoredBefore_(lastRestored) {
  // A pool's worker never comes to the end of the block in which it was forked.
  [[maybe_unused]] static const int kOnce =
      pthread_atfork(nullptr, nullptr, [] { openBlocks = 0; });
  ++openBlocks;
}

CheckedBlock::~CheckedBlock() {
  if (process_ == getpid()) --openBlocks;
}

Damage CheckedBlock::damage() const {
  const bool metFault = faults != faultsBefore_;
  const uint64_t hidden = lastHidden;
  if (hidden == restoredBefore_) return metFault ? Damage::Visible : Damage::None;
  lastGiven = hidden;
  return Damage::Hidden;
}

void noteDamageTold() { lastTold = lastGiven; }

bool isInCheckedBlock() { return openBlocks != 0; }

bool catchFault(Fault& fault, Damage damage) {
  if (!isInCheckedBlock()) return false;
  if (damage == Damage::Hidden) raiseTo(lastCaught, ++lastHidden);
  ++faults;
  fault.raised = true;
  fault.resolution += fault.resolution.empty() ? "" : "; ";
  fault.resolution += "the program's checked block was told";
  return true;
}

void noteFaultLetPass() {
  ++lastHidden;
  ++faults;
}

void refuseSuspectMemory() {
  const uint64_t caught = lastCaught;
  if (caught <= lastRestored || caught <= lastTold || isInCheckedBlock()) return;
  throw Error(
      "a fault in another thread's checked block has left the device's memory suspect, and this "
      "thread uses the device outside such a block");
}

void noteMemoryRestored() { raiseTo(lastRestored, lastTold); }

}  // namespace twofold
