#include "screen/exercise.h"

#include <algorithm>
#include <bit>

#include "manifest/control_block.h"
#include "screen/steps.h"

namespace twofold::screen {
namespace {

// Eight warps: two for each of an SM's schedulers.
constexpr size_t kItemsPerGroup = 256;
constexpr uint32_t kFewestGroupsPerUnit = 2;
constexpr uint32_t kMostGroupsPerUnit = 128;
constexpr uint32_t kFewestSteps = 32;
constexpr uint32_t kMostSteps = 4096;

size_t recordWords(const DeviceInfo& info, size_t groupsPerUnit) {
  return info.units * groupsPerUnit * kRecordWords;
}

// Several times the last cache, so that most of what is read comes from memory. A CPU's own memory
// has better tests, and its cache may be that of a whole socket.
uint32_t cellsToTest(const DeviceInfo& info) {
  constexpr size_t kMebibyte = size_t{1} << 20;
  const size_t bytes =
      std::clamp(8 * info.cacheBytes, 8 * kMebibyte, (info.isCpu ? 16 : 512) * kMebibyte);
  return static_cast<uint32_t>(bytes / sizeof(uint64_t));
}

}  // namespace

Exercise::Exercise(Device& device, DeviceProgram& program, const Work& work,
                   std::optional<PlantedFault> fault)
    : info_(&device.info()),
      work_(&work),
      fault_(fault),
      queue_(device.createQueue()),
      kernel_(program.kernel(work.kernel)),
      records_(device.allocate(recordWords(*info_, kMostGroupsPerUnit) * sizeof(uint32_t), {})),
      groupsPerUnit_(kFewestGroupsPerUnit),
      steps_(kFewestSteps) {
  if (!work.filler) return;
  filler_ = program.kernel(work.filler);
  cells_ = device.allocate(cellsToTest(*info_) * sizeof(uint64_t), {});
  // A flip in the reader would be taken for one in memory.
  fault_.reset();
}

Round Exercise::run(uint64_t seed, Seconds aim) {
  const auto start = std::chrono::steady_clock::now();
  const size_t items =
      std::bit_floor(std::min({kItemsPerGroup, info_->maxGroupSize, info_->maxGroupExtent[0]}));
  std::vector<uint32_t> records(recordWords(*info_, groupsPerUnit_));
  queue_->zero(*records_, 0, records.size() * sizeof(uint32_t));
  const Grid grid{.global = {items * groupsPerUnit_ * info_->units, 1, 1},
                  .local = Extent{items, 1, 1}};
  if (filler_) {
    const uint32_t cells = cellsToTest(*info_);
    queue_->launch(*filler_, {cells_, byValue(seed), byValue(cells)}, grid);
    queue_->launch(*kernel_, {records_, cells_, byValue(seed), byValue(cells)}, grid);
  } else {
    queue_->launch(*kernel_,
                   {records_, byValue(seed), byValue(fault_ ? uint64_t{1} << fault_->bit : 0),
                    byValue(fault_ ? fault_->unit : 0), byValue(steps_)},
                   grid);
  }
  // While the device works.
  std::optional<uint64_t> knownAnswer;
  if (work_->knownAnswer)
    knownAnswer = work_->knownAnswer({seed, static_cast<uint32_t>(items), steps_});
  queue_->read(*records_, 0, std::as_writable_bytes(std::span(records)));

  // Groups first: they reach more units, and cost the host no more arithmetic.
  if (std::chrono::steady_clock::now() - start < aim) {
    if (groupsPerUnit_ < kMostGroupsPerUnit) {
      groupsPerUnit_ *= 2;
    } else if (steps_ < kMostSteps) {
      steps_ *= 2;
    }
  }
  Round round = decode(records);
  round.knownAnswer = knownAnswer;
  round.blamesUnits = !filler_;
  return round;
}

Round Exercise::decode(const std::vector<uint32_t>& records) const {
  Round round;
  for (size_t start = 0; start < records.size(); start += kRecordWords) {
    GroupResult group{
        .digest = joinWords(records[start + kDigestHighWord], records[start + kDigestLowWord])};
    // A word that was never written wraps round to beyond the limit.
    const uint32_t first = records[start + kFirstUnitWord] - 1;
    const uint32_t last = records[start + kLastUnitWord] - 1;
    if (info_->hasUnitIds() && std::max(first, last) < layout::kMaxUnits) {
      round.seenUnits.insert({first, last});
      if (first == last) group.unit = first;
    }
    round.groups.push_back(group);
  }
  return round;
}

}  // namespace twofold::screen
