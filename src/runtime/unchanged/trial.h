// Finds out by evidence whether a launch repeats its results. While the originals still hold its
// inputs, it runs on the mirror as often as need be, on either side and on chosen units, and the
// mirror is restored after each run. An Inquiry says what it means if those runs differ.
//
// Last comes the primary, which must give the same; the originals only ever hold its results.
//
// All must be idle, and nothing else may use the memory meanwhile. Failures throw DriverError.
#pragma once

#include "runtime/unchanged/planted_flip.h"
#include "runtime/unchanged/unchanged_kernel.h"

namespace twofold::cuda {

struct TrialOutcome {
  enum class Kind : uint8_t {
    /// Both replicas have run it, and agree.
    Ran,
    /// The shadow has it, but has not ended. The primary does not have it yet.
    Unfinished,
    // After these, memory is as before the launch.
    /// Its kernel now says why.
    RunsOnce,
    Refused,
    BadUnits,
    /// One side keeps erring, but no single unit does.
    BadSide,
  };

  bool isFault() const { return kind == Kind::BadUnits || kind == Kind::BadSide; }

  Kind kind = Kind::Ran;
  std::vector<uint32_t> badUnits;
  /// A word that it changed, as PlantedFlip draws it.
  CUdeviceptr changedWord = 0;
  /// The driver's answer, if it refused.
  CUresult status = CUDA_SUCCESS;
};

struct Thoroughness {
  unsigned runsOnEachSide = 1;
  /// For a unit that errs only on rare operands, which may not have come its way.
  bool triesEachUnit = false;
  /// Looking for an escape takes two passes over all memory, however much that is.
  bool alwaysLooksForEscape = true;
};

/// All of `memory` that a launch with these parameters can reach, and how it differs from its
/// mirror.
std::pair<Ranges, Findings> compareReach(const Workspace& work, const Parameters& parameters,
                                         const RangeSet& memory);

/// The replicas must agree on `reach`. `runPrimary` enqueues the primary on the first side.
TrialOutcome tryOut(const Workspace& work, const PlantedFlip& planted, const KernelCommand& launch,
                    const Ranges& reach, Sides sides, const std::function<void()>& runPrimary,
                    Thoroughness thoroughness = {});

}  // namespace twofold::cuda
