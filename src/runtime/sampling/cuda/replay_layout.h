// What replay.cl and the host tell each other. Both C++ and OpenCL C include this.
#ifndef TWOFOLD_RUNTIME_SAMPLING_CUDA_REPLAY_LAYOUT_H
#define TWOFOLD_RUNTIME_SAMPLING_CUDA_REPLAY_LAYOUT_H

// NOLINTBEGIN(performance-enum-size, cppcoreguidelines-use-enum-class): C
#ifdef __cplusplus
namespace twofold::cuda::sampling {
#endif

enum Limit { kMostRows = 8, kMostGroups = 1024, kVectorBytes = 16 };

// An extent's size, and its four places.
struct Row {
  unsigned long bytes;
  unsigned long inProgram;
  // As it was before the launch.
  unsigned long inputs;
  // A 32-bit hash for each vector, as it was after the launch.
  unsigned long results;
  unsigned long inRing;
};

// The 64-bit words in which one group says where a replay differs from the launch.
enum Difference {
  // Counts of vectors that the replay has changed, and of those that it has not.
  kChanged,
  kUnchanged,
  kDigest,
  kDifferenceWords,
};

// The 64-bit words of a sample's slot, in the host's memory.
enum Slot {
  kHoldsAddresses,
  kDiffers,
  kDifferences,
  kSlotWords = kDifferences + (int)kMostGroups * (int)kDifferenceWords,
};

#ifdef __cplusplus
}  // namespace twofold::cuda::sampling
#endif
// NOLINTEND(performance-enum-size, cppcoreguidelines-use-enum-class)

#endif
