// The way of a launch that is only counted, such as one of a kernel that has no PTX. Once the
// dispatcher has let one run, this thread's next launches of that kernel on that stream need no
// lock, until the device has a verdict to wait for or a mirror to spoil.
#pragma once

#include <cuda.h>

#include "record/journal.h"
#include "runtime/memory/mirrors.h"

namespace twofold::cuda {

struct CountedLaunch {
  struct Key {
    CUfunction kernel = nullptr;
    CUstream stream = nullptr;
    /// Only for a default stream, which names none itself.
    CUcontext context = nullptr;

    bool operator==(const Key&) const = default;
  };

  /// Whether nothing has happened on the device that the dispatcher must take into account.
  bool isCurrent() const {
    const void* sampled = device->sampledStream;
    return device->generation == generation && (!sampled || sampled == stream);
  }

  Key key;
  /// It is never destroyed.
  OpaqueWork* device = nullptr;
  uint64_t generation = 0;
  /// Twofold's object for it, which is only compared.
  const void* stream = nullptr;
  Journal::Tally tally;
  /// After so many, the dispatcher gets one again, to time it.
  uint32_t allowed = 0;
  uint32_t used = 0;
};

/// The calling thread's place for the key, which may hold another key. Null while the thread ends.
CountedLaunch* countedLaunchFor(const CountedLaunch::Key& key);

}  // namespace twofold::cuda
