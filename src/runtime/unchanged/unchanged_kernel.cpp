#include "runtime/unchanged/unchanged_kernel.h"

#include <algorithm>

#include "support/arithmetic.h"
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

}  // namespace

UnchangedKernel::UnchangedKernel(std::shared_ptr<ProgramKernel> listed,
                                 std::vector<ByteRange> parameters)
    : code(std::move(listed)),
      layout(std::move(parameters)),
      habit(habitOf(code->name(), code->library())),
      isFamiliar(cuda::isFamiliar(code->name(), code->library(),
                                  code->whyUnchanged().code == ReasonCode::ClosedLibrary)) {
  if (habit == Habit::OnlyWaits)
    whyOnce = {ReasonCode::UnsupportedMemory, "it only waits for the host, to time another kernel"};
  if (habit == Habit::Collective)
    whyOnce = {ReasonCode::Collective, "it is a collective, of which each rank must run just one"};
}

bool UnchangedKernel::hasPassedTrials() const {
  return (trials_ >= kFirstTrials || isSlow_) && !hasDeviated_[0] && !hasDeviated_[1];
}

bool UnchangedKernel::needsTrial(const KernelCommand& launch) const {
  return !hasPassedTrials() ||
         (launches >= nextTrial_ && HostClock::now() >= noRoutineTrialUntil_) ||
         (!isSlow_ && triedShapes_.size() < kMostShapes &&
          !triedShapes_.contains(shapeOf(launch))) ||
         std::ranges::any_of(launch.variables,
                             [&](ByteRange one) { return !triedVariables_.contains(one); });
}

void UnchangedKernel::noteTrial(const KernelCommand& launch, ByteRange heap,
                                HostClock::duration took) {
  constexpr std::chrono::milliseconds kSlow{300};
  constexpr int kTimePerTrial = 20;
  ++trials_;
  isSlow_ = took > kSlow;
  noRoutineTrialUntil_ = HostClock::now() + kTimePerTrial * took;
  if (launches >= nextTrial_) nextTrial_ = std::max<uint64_t>(launches, 1) * kTrialSpacing;
  if (triedShapes_.size() < kMostShapes) triedShapes_.insert(shapeOf(launch));
  // A pointer that it follows is null, or leads into the heap.
  const std::vector<uint64_t>& words = launch.parameters.words;
  if (leavesParametersUnset(code->library()) && launch.variables.empty())
    unsetWords_.resize(words.size());
  for (size_t index = 0; index < std::min(unsetWords_.size(), words.size()); ++index) {
    if (words[index] != 0 && !heap.overlaps({words[index], 1})) unsetWords_[index] = true;
  }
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

// A closed library passes its handles as parameters. Other code may keep them anywhere.
bool UnchangedKernel::mayUseTexture(std::span<const uint64_t> words,
                                    const std::multiset<uint64_t>& handles) const {
  return !handles.empty() && (code->whyUnchanged().code != ReasonCode::ClosedLibrary ||
                              std::ranges::find_first_of(words, handles) != words.end());
}

std::optional<ByteRange> UnchangedKernel::scratchOf(const KernelCommand& launch) const {
  if (!scratchWord_) return std::nullopt;
  const uint64_t address = launch.parameters.words.at(*scratchWord_);
  const bool isAddress = address != launch.shadowWords.at(*scratchWord_);
  return isAddress ? std::optional(ByteRange{address, scratchBytes_}) : std::nullopt;
}

// It holds a counter for each tile.
bool UnchangedKernel::takeAsScratch(const KernelCommand& launch, ByteRange differences) {
  constexpr size_t kMostBytes = 4096;
  constexpr size_t kStep = 256;
  const std::vector<uint64_t>& words = launch.parameters.words;
  const auto distance = [&](uint64_t word) { return differences.offset - word; };
  const auto nearest = std::ranges::min_element(words, {}, distance);
  if (nearest == words.end()) return false;
  const size_t index = nearest - words.begin();
  if (distance(*nearest) > kMostBytes || differences.end() - *nearest > kMostBytes ||
      scratchWord_.value_or(index) != index) {
    return false;
  }
  scratchWord_ = index;
  scratchBytes_ =
      std::max(scratchBytes_, divideRoundingUp(differences.end() - *nearest, kStep) * kStep);
  hasDeviated_ = {};
  return true;
}

Reason reasonFor(ptx::Doubt doubt) {
  if (doubt == ptx::Doubt::WritesVariable) {
    return {ReasonCode::SharedState,
            "it may write a __device__ variable, which its replicas would share; if it is yours, "
            "build it with its PTX"};
  }
  return {
      ReasonCode::UnsupportedMemory,
      "it may follow an address that cannot be moved to the mirror, such as one from memory; if "
      "it is yours, build it with its PTX"};
}

}  // namespace twofold::cuda
