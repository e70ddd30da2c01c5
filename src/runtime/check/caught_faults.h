// A mismatch that is not recovered ends the process, unless the thread that finds it is within a
// checked block. That thread goes on, perhaps with wrong data, and is told at the block's end. No
// other thread may get such data untold. The state is the process's, and safe for several threads.
#pragma once

#include <cstdint>

#include <sys/types.h>

#include "record/fault.h"

namespace twofold {

/// What a fault has left in the device's memory.
enum class Damage : uint8_t {
  None,
  /// The replicas still differ wherever either is wrong, so a later comparison would find it.
  Visible,
  /// The shadow has taken over the primary's data, so no comparison can show what is wrong.
  Hidden,
};

/// Belongs to the thread that made it. A forked child is outside it.
class CheckedBlock {
 public:
  CheckedBlock();
  CheckedBlock(const CheckedBlock&) = delete;
  CheckedBlock& operator=(const CheckedBlock&) = delete;
  ~CheckedBlock();

  /// The worst that any thread has met since it began, or that was not restored by then.
  Damage damage() const;

 private:
  pid_t process_;
  uint64_t faultsBefore_;
  uint64_t restoredBefore_;
};

/// The program now knows of the damage that this thread's last block gave.
void noteDamageTold();

bool isInCheckedBlock();

/// Within a block, marks the fault as raised. Says whether it did.
bool catchFault(Fault& fault, Damage damage);

/// For a fault that was neither recovered nor caught.
void noteFaultLetPass();

/// Throws an Error if a block has caught hidden damage of which this thread will not learn.
void refuseSuspectMemory();

/// The program has repaired the hidden damage that this thread was told of.
void noteMemoryRestored();

}  // namespace twofold
