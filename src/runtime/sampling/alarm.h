// What all samplers do alike about faults: when a planted one is due, and how a found one is told.
// Its calls need the StateLock.
#pragma once

#include <bit>

#include "device/clock.h"
#include "runtime/config/fault_to_plant.h"
#include "runtime/kernels/program_kernel.h"
#include "runtime/units/units.h"

namespace twofold {

/// Before so many samples of a kernel have agreed, one that does not says nothing of the device.
inline constexpr uint64_t kSamplesToTrust = 3;
/// A kernel is given up after so many samples that differ for reasons of its own.
inline constexpr uint32_t kMostUnfaithful = 3;

/// Searches take seconds, so ever fewer of a kernel's disturbed samples get one.
inline bool isDueForExamination(uint64_t disturbedSamples) {
  return std::has_single_bit(disturbedSamples) && std::countr_zero(disturbedSamples) % 2 == 0;
}

inline Reason inexplicableReason() {
  return {ReasonCode::Nondeterministic, "its replays differ from it, for no known reason"};
}

inline bool lasts(const FaultSpec& spec) { return spec.unit.has_value() || spec.permanent; }

/// What the replays of a sample have shown to be wrong with the device.
struct SampledFault {
  enum class Kind : uint8_t { BadUnits, BadSide, HitReplay, HitProgram };

  Kind kind = Kind::HitProgram;
  std::vector<uint32_t> badUnits;
};

class Alarm {
 public:
  Alarm(const Options& options, const Recorder& recorder, Units& units, FaultToPlant& fault)
      : options_(options), recorder_(recorder), units_(units), fault_(fault) {}

  /// Call once for each sample. Null unless Options::fault is to hit its replay.
  /// Its replays can be kept to the units below `units`. With none, even a lasting fault waits for
  /// the kernel to be trusted.
  const FaultSpec* faultToPlant(const ProgramKernel& kernel, uint64_t agreeingSamples,
                                uint32_t units);
  /// `launch` counts from 1. The caller may add clauses to the resolution.
  static Fault describe(const SampledFault& found, const ProgramKernel& kernel, uint64_t launch,
                        HostClock::time_point start);
  /// Records it and quarantines its units. Throws FaultDetected if the job is to stop.
  void raise(const Fault& fault);

 private:
  const Options& options_;
  const Recorder& recorder_;
  Units& units_;
  FaultToPlant& fault_;
  uint64_t samplesForFault_ = 0;
};

}  // namespace twofold
