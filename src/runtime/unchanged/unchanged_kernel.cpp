#include "runtime/unchanged/unchanged_kernel.h"

#include <algorithm>

#include "support/text.h"

namespace twofold::cuda {
namespace {

constexpr uint32_t kFirstTrials = 2;
constexpr size_t kMostShapes = 16;
constexpr uint64_t kTrialSpacing = 16;

// Libraries split a sum among blocks along the grid's further axes.
uint64_t shapeOf(const KernelCommand& launch) {
  const CUlaunchConfig& shape = launch.shape;
  return uint64_t{shape.gridDimX} << 32 | uint64_t{shape.gridDimY} << 16 | shape.gridDimZ;
}

// A counter for each block.
size_t scratchBytesOf(const KernelCommand& launch) {
  constexpr size_t kMost = 4096;
  return std::min(kMost, launch.blocks() * sizeof(uint32_t));
}

}  // namespace

UnchangedKernel::UnchangedKernel(std::shared_ptr<ProgramKernel> listed,
                                 std::vector<ByteRange> parameters)
    : code(std::move(listed)),
      layout(std::move(parameters)),
      habit(habitOf(code->name(), code->library())) {
  if (habit == Habit::OnlyWaits)
    whyOnce = {ReasonCode::UnsupportedMemory, "it only waits for the host, to time another kernel"};
  if (habit == Habit::Collective)
    whyOnce = {ReasonCode::Collective, "it is a collective, of which each rank must run just one"};
}

bool UnchangedKernel::hasPassedTrials() const {
  return (trials_ >= kFirstTrials || isSlow_) && !hasDeviated_[0] && !hasDeviated_[1] &&
         habit != Habit::MayTurnNondeterministic;
}

bool UnchangedKernel::needsTrial(const KernelCommand& launch) const {
  return !hasPassedTrials() || launches >= nextTrial_ ||
         (!isSlow_ && triedShapes_.size() < kMostShapes &&
          !triedShapes_.contains(shapeOf(launch))) ||
         std::ranges::any_of(launch.variables,
                             [&](ByteRange one) { return !triedVariables_.contains(one); });
}

void UnchangedKernel::noteTrial(const KernelCommand& launch, bool wasSlow) {
  ++trials_;
  isSlow_ = wasSlow;
  if (launches >= nextTrial_) nextTrial_ = std::max<uint64_t>(launches, 1) * kTrialSpacing;
  if (triedShapes_.size() < kMostShapes) triedShapes_.insert(shapeOf(launch));
  triedVariables_.insert(launch.variables.begin(), launch.variables.end());
}

bool UnchangedKernel::noteDeviation(size_t side) {
  hasDeviated_.at(side) = true;
  return hasDeviated_[0] && hasDeviated_[1];
}

void UnchangedKernel::noteNondeterministic() {
  whyOnce = {ReasonCode::Nondeterministic,
             formatted("its results vary from run to run; {}",
                       determinismAdvice(code->name(), code->library()))};
}

std::optional<ByteRange> UnchangedKernel::scratchOf(const KernelCommand& launch) const {
  if (!scratchWord_) return std::nullopt;
  const uint64_t address = launch.parameters.words.at(*scratchWord_);
  const bool isAddress = address != launch.shadowWords.at(*scratchWord_);
  return isAddress ? std::optional(ByteRange{address, scratchBytesOf(launch)}) : std::nullopt;
}

bool UnchangedKernel::takeAsScratch(const KernelCommand& launch, ByteRange differences) {
  const std::vector<uint64_t>& words = launch.parameters.words;
  const auto found = std::ranges::find_if(words, [&](uint64_t word) {
    return word <= differences.offset && differences.end() - word <= scratchBytesOf(launch);
  });
  if (scratchWord_ || found == words.end()) return false;
  scratchWord_ = found - words.begin();
  hasDeviated_ = {};
  return true;
}

Reason sharedVariableReason() {
  return {ReasonCode::SharedState,
          "it may write a __device__ variable, which its replicas would share; keep that in "
          "allocated memory, or build it with its PTX"};
}

}  // namespace twofold::cuda
