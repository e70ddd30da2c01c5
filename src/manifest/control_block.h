// The device memory through which transformed kernels, the checker and the host talk. All offsets
// count 32-bit words. This file is also compiled as OpenCL C, ahead of the checker's source.
#ifndef TWOFOLD_MANIFEST_CONTROL_BLOCK_H
#define TWOFOLD_MANIFEST_CONTROL_BLOCK_H

// NOLINTBEGIN(performance-enum-size, readability-enum-initial-value): shared with OpenCL C
#ifdef __cplusplus
namespace twofold::layout {
#endif

enum {
  // Buffers are compared and copied in blocks of this many bytes.
  kBlockBytes = 16,
  kPageShift = 12,
  kMaxUnits = 4096,
  kTimedChunks = 16,
  kProbedUnits = 256,
  kProbedLanes = 64,
  // Stores are probed on both sides of a multiple of this many words.
  kProbeAlignment = 1 << 18,
};

// The control block: a header, the side of each unit, room for probing stores, then one slot for
// each launch in flight.
enum {
  // The epoch of the launch that failed or is unfinished. While it is set, later ones do nothing.
  kHalt = 0,
  // The counters of one of Twofold's own kernels while it avoids quarantined units.
  kOwnTickets = 1,
  kOwnGroupsExcluded = 2,
  kOwnGroupsDone = 3,
  kSideTable = 32,
  kProbes = kSideTable + kMaxUnits,
  kFirstSlot = kProbes + kProbeAlignment + 2 * kProbedUnits * kProbedLanes,
};

// An entry of the side table is 0, 1 or one of these.
enum {
  kSideExcluded = 2,
  // The unit does not matter: odd groups run the shadow.
  kSideByGroup = 3,
};

// A slot. It starts zeroed. "First" values are stored inverted, so that atomic max finds them.
enum {
  kTickets = 0,  // One counter for each replica.
  kStrays = 2,   // Set by a group on an excluded unit.
  kToken = 3,    // The epoch, once the checker has looked at the launch.
  kUnfinished = 4,
  kChunksAgreed = 5,
  kChunksDiffering = 6,
  kChunksMisaddressed = 7,  // Those of the differing chunks whose address hashes differ.
  kChunksMalformed = 8,     // Not run exactly once by each replica in this epoch.
  kFirstBadChunk = 9,
  kBlocksCompared = 10,
  kBadArgument = 11,  // Plus one.
  kFirstBadBlock = 12,
  kFaultPlanted = 13,
  kWatchedGroup = 14,  // Plus one.
  kEscaped = 15,       // A write left the mirrored heap; under Variant::flagStrays, its argument.
  // Of a launch that watches its own records: see Parameter::Watches.
  kGroupsDone = 16,
  kLeftEpoch = 17,  // The last group leaves these three for the checker.
  kLeftChunks = 18,
  kLeftFirstRecord = 19,
  // Under Variant::boundAtomics, in pages from the heap's start.
  kFirstAtomicPage = 20,
  kEndAtomicPage = 21,
  // Under Variant::logging, which excludes the other uses of these words.
  kLogOverflowed = 14,
  kLogPagesTaken = 20,
  kLeadWasMissed = 21,  // A shadow group has given up waiting for the primary to begin.
  // Under Variant::pairing.
  kFirstDisputedGroup = 22,  // Its twins disagreed about a store, which was withheld.
  kTwinsMissed = 23,         // A wait ran out, so stores were committed before their check.
  // Sums over the chunks that agreed, of one word each of their records.
  kAgreedValues = 24,
  kAgreedAddresses = 25,
  kTwinGaps = 26,   // The counts of TwinGaps.
  kUnitMasks = 32,  // One bit for each unit; replica 0's words, then replica 1's.
};

// The record of a chunk. Replica 0's records come first. The checker zeroes the sums again.
enum {
  kValueSumLow = 0,
  kValueSumHigh = 1,
  kAddressSum = 2,
  kRunCount = 3,
  kRecordEpoch = 4,
  kFirstUnit = 5,
  kLastUnit = 6,
  kStartClock = 7,  // Only in every kTimedChunks-th chunk.
  kRecordWords = 8,
};

// The mail of paired groups starts zeroed, and is made of 64-bit cells with a tag in the high word
// and data in the low. The first cell holds the two words below. Then one for each chunk names its
// shadow's mailbox. A mailbox has kMailboxDepth messages for each work-item.
enum {
  kImpatient = 0,  // A wait has run out, so no further one is worth its time.
  kArrivals = 1,
  kFirstChunkCell = 1,
  kMailboxDepth = 2,
};

// A log is made of pages, which threads of the primary take as they need them. The last word of
// each says where the thread's next one starts. Behind the pages, one word for each thread of each
// chunk says where its first does. Nothing is zeroed.
enum {
  kLogPageWords = 8,
};

#ifdef __cplusplus
}  // namespace twofold::layout
#endif
// NOLINTEND(performance-enum-size, readability-enum-initial-value)

#endif
