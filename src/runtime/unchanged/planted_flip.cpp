#include "runtime/unchanged/planted_flip.h"

#include <algorithm>

#include "runtime/unchanged/unchanged_kernel.h"

namespace twofold::cuda {
namespace {

// Only a campaign sends a kernel without a scheme this way.
bool isProtected(const ProgramKernel& kernel) { return kernel.method().scheme != Scheme::None; }

}  // namespace

PlantedFlip::PlantedFlip(const Workspace& work, FaultToPlant& fault,
                         std::shared_ptr<FlipCampaign> campaign)
    : work_(&work),
      campaign_(std::move(campaign)),
      spec_(campaign_ ? campaign_->flip() : fault.spec),
      isPlanted_(&fault.isPlanted) {}

bool PlantedFlip::isAhead() const {
  if (spec_) return isPermanent() || !*isPlanted_;
  return campaign_ && campaign_->numbersLaunches();
}

uint64_t PlantedFlip::admit(ProgramKernel& kernel) const {
  if (campaign_) campaign_->admit(kernel.name());
  return isAhead() ? kernel.numberLaunch() : 0;
}

bool PlantedFlip::isFor(const ProgramKernel& kernel) const {
  if (!spec_ || !isAhead()) return false;
  const std::string& wanted = spec_->kernel;
  return wanted.empty() || (campaign_ ? kernel.name() == wanted : kernel.answersTo(wanted));
}

bool PlantedFlip::isDue(const ProgramKernel& kernel, uint64_t number) const {
  return isFor(kernel) && (isPermanent() || (spec_ && spec_->launch == number));
}

bool PlantedFlip::isCampaignsTransient() const {
  return campaign_ && spec_ && !isPermanent() && *isPlanted_;
}

size_t PlantedFlip::side() const {
  const FaultSpec spec = spec_.value_or(FaultSpec{});
  if (!spec.unit) return spec.replica.value_or(0);
  return std::ranges::count(work_->halves.units()[1], *spec.unit);
}

void PlantedFlip::flip(CUdeviceptr word, size_t side) const {
  CudaMemory memory(word + side * work_->comparer.distance());
  uint64_t value = 0;
  const std::span bytes = std::as_writable_bytes(std::span(&value, 1));
  work_->comparer.queue().read(memory, 0, bytes);
  value ^= uint64_t{1} << spec_.value_or(FaultSpec{}).bit % 64;
  work_->comparer.queue().write(memory, 0, bytes);
  if (isPlanted_->exchange(true)) return;
  campaign_ ? campaign_->noteFlipped(word) : work_->recorder.faultPlanted();
}

void PlantedFlip::afterTrialRun(const ProgramKernel& kernel, std::span<const uint32_t> units,
                                const Ranges& reach) const {
  if (!spec_ || !isPermanent() || !isFor(kernel) || !isProtected(kernel)) return;
  const std::optional<uint32_t> unit = spec_->unit;
  const std::vector<uint32_t> bad = unit ? std::vector{*unit} : work_->halves.units().at(side());
  if (std::ranges::find_first_of(units, bad) == units.end()) return;
  if (const CUdeviceptr word = work_->comparer.run(reach, 0, seed()).picked; word != 0)
    flip(word, 1);
}

void PlantedFlip::afterLaunch(const ProgramKernel& kernel, CUdeviceptr word) const {
  if (word == 0 || !isFor(kernel)) return;
  if (!isProtected(kernel)) {
    // With the same flip in both, no comparison sees what an unprotected run would not.
    flip(word, 0);
    flip(word, 1);
  } else if (!isPermanent()) {
    flip(word, side());
  }
  // Graphs that ran node by node for its sake may have their replicas now.
  if (!isAhead()) work_->map.noteChange();
}

void PlantedFlip::survey(const KernelCommand& launch, uint64_t number) const {
  if (!campaign_) return;
  const ProgramKernel& kernel = *launch.kernel->code;
  const CUlaunchConfig& shape = launch.shape;
  const double items =
      static_cast<double>(launch.blocks()) * shape.blockDimX * shape.blockDimY * shape.blockDimZ;
  campaign_->survey({kernel.name(), number, items, isProtected(kernel)}, work_->halves.units());
}

}  // namespace twofold::cuda
