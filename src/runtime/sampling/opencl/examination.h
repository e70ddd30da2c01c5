// Replays a sample that differed from its launch, until the difference is understood. It waits, for
// some seconds as a rule. Failures throw DriverError.
#pragma once

#include "runtime/sampling/alarm.h"
#include "runtime/sampling/opencl/replayer.h"

namespace twofold::opencl {

struct Mismatch {
  Digest ofProgram{};
  Digest ofReplay{};
  /// No other command can have changed its buffers meanwhile.
  bool wasAlone = false;
};

struct Explanation {
  enum class Kind : uint8_t {
    Fault,
    Nondeterministic,
    /// The kernel as the program built it agrees with the launch, and the rewritten one does not.
    RewritingDiffers,
    /// The replays agree with each other, and other work may have changed the launch's buffers.
    OtherWriter,
    Unknown,
  };

  Kind kind = Kind::Unknown;
  SampledFault fault;
  /// Empty if the replays were kept to units, and those could be judged.
  std::string whyNoUnit;
};

Explanation examine(Replayer& replayer, Replayer::Subject& subject, const DeviceInfo& device,
                    const Mismatch& mismatch);

}  // namespace twofold::opencl
