#include "runtime/unchanged/stray_addresses.h"

#include "runtime/memory/address_windows.h"
#include "support/arithmetic.h"

namespace twofold::cuda {

std::atomic_ref<uint32_t> StrayAddresses::flag(Flag which) {
  if (!flags_) {
    kernel_ = work_.comparer.kernel("find_strays");
    flags_ = work_.device.allocateHostVisible(2 * sizeof(uint32_t));
  }
  return std::atomic_ref(reinterpret_cast<uint32_t*>(flags_->hostBytes())[std::size_t(which)]);
}

void StrayAddresses::enqueue(ByteRange range, Flag which, CUstream stream) {
  constexpr size_t kThreads = 256;
  constexpr size_t kBytesPerGroup = size_t{16} << 10;
  constexpr size_t kBulk = size_t{64} << 10;
  // An address may begin before the new data, or end behind it.
  constexpr size_t kOverhang = sizeof(uint64_t) - 1;
  const AddressWindows windows = windowsAround(memory_.reachable(), work_.device);
  for (const ByteRange& part :
       work_.map.copied().within({range.offset - kOverhang, range.size + 2 * kOverhang})) {
    const size_t groups = std::min(divideRoundingUp(part.size, kBytesPerGroup),
                                   size_t{16} * work_.device.info().units);
    // In bulk data some bytes pass for an unaligned address by chance.
    const uint32_t least = which != Flag::InReach && part.size > kBulk ? 2 : 1;
    kernel_->launch(
        {byValue(part.offset), byValue(part.end()), byValue(work_.comparer.distance()),
         byValue(windows.all), byValue(windows.starts), byValue(windows.sizes), byValue(least),
         byValue(flags_->address() + std::size_t(which) * sizeof(uint32_t))},
        {.global = {groups * kThreads, 1, 1}, .local = Extent{kThreads, 1, 1}}, stream);
  }
}

void StrayAddresses::noteArrival(std::span<const ByteRange> ranges, CUstream stream) {
  // A program whose other kernels are all familiar would pay for searches that nobody reads.
  constexpr size_t kMostUnread = 256;
  if (searches_.size() == kMostUnread) forgetSearches();
  if (!isUpToDate_ || ranges.empty()) return;
  for (const ByteRange& range : ranges) enqueue(range, Flag::Anywhere, stream);
  Owned<CUevent> end = work_.device.createEvent(CU_EVENT_DISABLE_TIMING);
  work_.api.check(work_.api.cuEventRecord(end.get(), stream), "cuEventRecord");
  searches_.push_back(std::move(end));
}

bool StrayAddresses::areRuledOut() {
  const auto haveEnded = [&] {
    std::erase_if(searches_, [&](const Owned<CUevent>& end) {
      return work_.api.cuEventQuery(end.get()) != CUDA_ERROR_NOT_READY;
    });
    return searches_.empty();
  };
  return isUpToDate_ && (searches_.empty() || work_.lanes.await(haveEnded)) &&
         flag(Flag::Anywhere) == 0;
}

void StrayAddresses::searchAll() {
  constexpr uint32_t kCallsPerSearch = 256;
  searches_.clear();
  if (isUpToDate_ && ++callsSinceSearch_ < kCallsPerSearch) return;
  callsSinceSearch_ = 0;
  search(work_.map.copied().parts(), Flag::Anywhere);
  isUpToDate_ = true;
}

bool StrayAddresses::search(std::span<const ByteRange> ranges, Flag which) {
  flag(which) = 0;
  for (const ByteRange& range : ranges) enqueue(range, which, work_.comparer.stream());
  work_.comparer.queue().finish();
  return flag(which) != 0;
}

}  // namespace twofold::cuda
