#include "runtime/sampling/alarm.h"

#include "support/text.h"

namespace twofold {

const FaultSpec* Alarm::faultToPlant(const ProgramKernel& kernel, uint64_t agreeingSamples,
                                     uint32_t units) {
  if (!fault_.spec) return nullptr;
  const FaultSpec& spec = *fault_.spec;
  if (!(spec.kernel.empty() || kernel.answersTo(spec.kernel)) || ++samplesForFault_ < spec.launch)
    return nullptr;
  if (units != 0 && spec.unit >= units) return nullptr;
  if (agreeingSamples < kSamplesToTrust && !(lasts(spec) && units != 0)) return nullptr;
  if (!lasts(spec) && fault_.isPlanted) return nullptr;
  if (!fault_.isPlanted.exchange(true)) recorder_.faultPlanted();
  return &spec;
}

Fault Alarm::describe(const SampledFault& found, const ProgramKernel& kernel, uint64_t launch,
                      HostClock::time_point start) {
  using Kind = SampledFault::Kind;
  Fault fault{.kernel = kernel.name(),
              .launch = launch,
              .quarantined = found.badUnits,
              .secondsToVerdict = secondsSince(start)};
  fault.description = formatted("mismatch in kernel {}, launch {}: its replay gave other results",
                                fault.kernel, fault.launch);
  if (found.kind == Kind::BadUnits) {
    fault.diagnosis = Diagnosis::Permanent;
    fault.resolution =
        formatted("unit {} keeps erring where all others agree", describeRanges(found.badUnits));
  } else if (found.kind == Kind::BadSide) {
    fault.diagnosis = Diagnosis::Unexplained;
    fault.resolution = "one half of the device keeps erring, but no single unit does";
  } else {
    fault.diagnosis = Diagnosis::Transient;
    fault.resolution =
        formatted("all further replays agreed, so a transient fault has hit {}",
                  found.kind == Kind::HitReplay ? "the first one" : "the program's own results");
  }
  return fault;
}

void Alarm::raise(const Fault& fault) {
  for (const uint32_t unit : fault.quarantined)
    units_.quarantine(unit, "it kept erring in " + fault.kernel);
  recorder_.faultDetected(fault);
  recorder_.faultResolved(fault);
  if (options_.onMismatch == Policy::Stop)
    throw FaultDetected(fault.description + "; " + fault.resolution);
}

}  // namespace twofold
