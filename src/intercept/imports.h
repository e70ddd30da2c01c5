// A preloaded library can only stand in for symbols that it names. So where a file links a driver's
// function that has no hook, the loader's slot for it is changed instead.
#pragma once

#include <link.h>

namespace twofold {

/// Does that for the files that have been loaded since the last call. It costs little if there are
/// none. Call it without a StateLock.
void wrapUnknownImports();

/// Changes a slot that the loader has filled, even if it has since made that read-only.
void writeSlot(const dl_phdr_info& object, void** slot, void* value);

/// Null if the file has no such segment.
const ElfW(Phdr) * segmentOf(const dl_phdr_info& object, uint32_t type);

}  // namespace twofold
