// What follows from a change of the program's memory, for all that keep something about it. These
// need the interceptor's lock, and may wait.
#pragma once

#include "intercept/cuda/interceptor.h"

namespace twofold::cuda {

/// Otherwise the program's memory is left to the driver.
bool usesMirrors(const Run& run);

void noteAdded(Interceptor& state, const MemoryEntry& entry);
/// Takes it out of the tables. Work may still use it, unless the program has mapped it.
void forget(Interceptor& state, const MemoryEntry& entry);
/// Calls `allocate` without the lock. While that runs out of memory, mirrors make way for it.
CUresult withRoom(Interceptor& state, CUdevice device, size_t bytes,
                  const std::function<CUresult()>& allocate);
/// Gives back what Twofold holds on the device: that much, or all with SIZE_MAX.
void makeRoom(Interceptor& state, CUdevice device, size_t bytes);

/// Before another process or device gets at the entries in that range. They are checked a last
/// time, and have no mirror from then on.
void shareWithOthers(Interceptor& state, ByteRange addresses);
/// For twofold_share. Gives the size of the allocations that both replicas now read as one.
size_t shareBetweenReplicas(Interceptor& state, ByteRange addresses);

}  // namespace twofold::cuda
