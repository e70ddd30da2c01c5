#include "record/fault.h"

#include <unistd.h>

namespace twofold {
namespace {

// In the order of the enumerations.
constexpr std::array kKinds{"mismatch", "checker", "deadline", "guard"};
constexpr std::array kDiagnoses{"transient", "permanent", "unexplained"};
constexpr std::array kEvidence{"duplicate", "checkpoint", "baseline", "ecc", "loads"};

}  // namespace

const char* nameOf(FaultKind kind) { return kKinds.at(static_cast<size_t>(kind)); }
const char* nameOf(Diagnosis diagnosis) { return kDiagnoses.at(static_cast<size_t>(diagnosis)); }
const char* nameOf(Evidence evidence) { return kEvidence.at(static_cast<size_t>(evidence)); }

FaultRecord toRecord(const Fault& fault, const DeviceInfo& device) {
  FaultRecord record{.kind = nameOf(fault.kind),
                     .kernel = fault.kernel,
                     .launch = fault.launch,
                     .groups = fault.groups,
                     .units = fault.units,
                     .description = fault.description,
                     .device = device.name,
                     .recovered = fault.secondsToRecovery.has_value(),
                     .diagnosis = fault.diagnosis ? nameOf(*fault.diagnosis) : "",
                     .quarantined = fault.quarantined,
                     .resolution = fault.resolution,
                     .secondsToVerdict = fault.secondsToVerdict,
                     .secondsToRecovery = fault.secondsToRecovery,
                     .deviceUuid = device.uuid,
                     .process = static_cast<uint32_t>(getpid()),
                     .badUnits = fault.badUnits.empty() ? fault.quarantined : fault.badUnits,
                     .raised = fault.raised};
  for (const Evidence evidence : fault.evidence) record.evidence.emplace_back(nameOf(evidence));
  return record;
}

}  // namespace twofold
