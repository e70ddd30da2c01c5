#include "runtime/unchanged/fence.h"

#include <algorithm>

#include "device/cuda/queue.h"
#include "manifest/control_block.h"
#include "runtime/unchanged/reconcile.h"
#include "support/state_lock.h"

namespace twofold::cuda {
namespace {

using namespace reconcile;

// Of 20 µs each: about a second.
constexpr uint32_t kNaps = 40'000;
// Whether each unit is open follows the arrivals.
constexpr size_t kSignals = kArrivals + 2 * size_t{layout::kMaxUnits};

}  // namespace

Fence::Fence(CudaDevice& device, std::shared_ptr<CudaKernel> kernel, Queue& fenced)
    : device_(&device),
      fenced_(&fenced),
      kernel_(std::move(kernel)),
      signals_(device.allocateHostVisible(kSignals * sizeof(uint32_t))),
      queue_(device.createQueue()) {}

bool Fence::runOn(std::span<const uint32_t> open, const std::function<void(CUstream)>& launch) {
  const std::span words(reinterpret_cast<uint32_t*>(signals_->hostBytes()), kSignals);
  const auto signal = [&](size_t index) { return std::atomic_ref(words[index]); };
  const uint32_t units = device_->info().units;
  std::ranges::fill(words, 0);
  for (const uint32_t unit : open) signal(kArrivals + units + unit) = 1;
  const auto allOfIt = static_cast<size_t>(
      device_->attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN));
  const std::optional<uint32_t> junk = std::exchange(junk_, std::nullopt);
  const size_t threads = junk ? 32 : 1;
  const auto launchFence = [&](Queue& queue) {
    queue.launch(
        *kernel_,
        {signals_, byValue(kNaps), byValue(junk.value_or(0)),
         byValue(static_cast<uint32_t>(junk ? allOfIt : 0))},
        {.global = {units * threads, 1, 1}, .local = {{threads, 1, 1}}, .sharedBytes = allOfIt});
  };
  launchFence(*queue_);
  const auto release = [&] {
    signal(kAllHaveArrived) = signal(kReleased) = 1;
    queue_->finish();
  };
  try {
    const auto patience = std::chrono::steady_clock::now() + std::chrono::seconds(2);
    whileUnlocked([&] {
      for (uint32_t arrived = 0; arrived < units && signal(kTimedOut) == 0;) {
        if (signal(kArrivals + arrived) != 0) {
          ++arrived;
        } else if (std::chrono::steady_clock::now() > patience) {
          signal(kTimedOut) = 1;
        } else {
          std::this_thread::yield();
        }
      }
    });
    signal(kAllHaveArrived) = 1;
    // On a shared GPU, other processes get their turn here, which clears the open units' memory.
    // This fills it again in the launch's own turn, and its groups leave at once.
    if (junk && !open.empty()) launchFence(*fenced_);
    launch(static_cast<CudaQueue*>(fenced_)->stream());
    fenced_->finish();
  } catch (const Error&) {
    release();
    throw;
  }
  release();
  return signal(kTimedOut) == 0;
}

void Fence::leaveJunk(uint32_t junk) {
  junk_ = junk;
  runOn({}, [](CUstream) {});
  junk_ = junk;
}

}  // namespace twofold::cuda
