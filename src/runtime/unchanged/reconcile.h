// What reconcile.cl and the host tell each other. Both C++ and OpenCL C include this.
#ifndef TWOFOLD_RUNTIME_UNCHANGED_RECONCILE_H
#define TWOFOLD_RUNTIME_UNCHANGED_RECONCILE_H

// NOLINTBEGIN(performance-enum-size, cppcoreguidelines-use-enum-class): C
#ifdef __cplusplus
namespace twofold::cuda::reconcile {
#endif

// What it does besides comparing.
enum Action {
  // The mirror is made equal to the original.
  kRefresh = 1,
  // The original is made equal to the mirror.
  kAdopt = 2,
  kHashContents = 4,
};

// The 64-bit words of its findings: first sums, then maxima.
enum Finding {
  kFinishedGroups,
  kDifferingWords,
  // Of what each holds in those words.
  kOriginalDifferenceHash,
  kMirrorDifferenceHash,
  // Words that hold an address, moved in the mirror.
  kAddressWords,
  kOriginalHash,
  kMirrorHash,
  // Inverted.
  kFirstDifference,
  kLastDifference,
  // A random number, above the index in the heap of a differing word.
  kPickedWord,
  kFindings,
};

enum Geometry { kPageShift = 21, kWordIndexBits = 40 };

// The 32-bit words through which the host steers a fence. One for each of its groups follows,
// and then one for each unit, which says whether that stays open.
enum Signal { kAllHaveArrived, kReleased, kTimedOut, kArrivals };

#ifdef __cplusplus
}  // namespace twofold::cuda::reconcile
#endif
// NOLINTEND(performance-enum-size, cppcoreguidelines-use-enum-class)

#endif
