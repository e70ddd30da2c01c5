#include "runtime/unchanged/planted_flip.h"

#include <algorithm>

#include "runtime/kernels/program_kernel.h"

namespace twofold::cuda {

bool PlantedFlip::isFor(const ProgramKernel& kernel) const {
  return isAhead() && (fault_->spec->kernel.empty() || kernel.answersTo(fault_->spec->kernel));
}

bool PlantedFlip::isDue(ProgramKernel& kernel) const {
  if (!isFor(kernel)) return false;
  const FaultSpec& spec = *fault_->spec;  // NOLINT(bugprone-unchecked-optional-access): isFor
  return spec.permanent || kernel.numberLaunch() == spec.launch;
}

size_t PlantedFlip::side() const {
  const FaultSpec spec = fault_->spec.value_or(FaultSpec{});
  if (!spec.unit) return spec.replica.value_or(0);
  return std::ranges::count(work_->halves.units()[1], *spec.unit);
}

void PlantedFlip::flip(CUdeviceptr word) const {
  CudaMemory memory(word);
  uint64_t value = 0;
  const std::span bytes = std::as_writable_bytes(std::span(&value, 1));
  work_->comparer.queue().read(memory, 0, bytes);
  value ^= uint64_t{1} << fault_->spec.value_or(FaultSpec{}).bit % 64;
  work_->comparer.queue().write(memory, 0, bytes);
  if (!fault_->isPlanted.exchange(true)) work_->recorder.faultPlanted();
}

void PlantedFlip::afterTrialRun(const ProgramKernel& kernel, std::span<const uint32_t> units,
                                const Ranges& reach) const {
  if (!fault_->spec || !fault_->spec->permanent || !isFor(kernel)) return;
  const std::optional<uint32_t> unit = fault_->spec->unit;
  const std::vector<uint32_t> bad = unit ? std::vector{*unit} : work_->halves.units().at(side());
  if (std::ranges::find_first_of(units, bad) == units.end()) return;
  if (const CUdeviceptr word = work_->comparer.run(reach, 0, seed()).picked; word != 0)
    flip(word + work_->comparer.distance());
}

void PlantedFlip::afterLaunch(CUdeviceptr word) const {
  if (word != 0 && fault_->spec && !fault_->spec->permanent && !fault_->isPlanted)
    flip(word + side() * work_->comparer.distance());
}

}  // namespace twofold::cuda
