// Work that a stream cannot do at once: it runs on a thread of its own, behind what came before.
#include <atomic>

#include "cuda/fake_driver/driver.h"

using namespace fake;

namespace {

bool isMet(uint32_t found, uint32_t value, unsigned condition) {
  switch (condition) {
    case CU_STREAM_WAIT_VALUE_EQ: return found == value;
    case CU_STREAM_WAIT_VALUE_AND: return (found & value) != 0;
    case CU_STREAM_WAIT_VALUE_NOR: return ~(found | value) != 0;
    default: return static_cast<int32_t>(found - value) >= 0;
  }
}

}  // namespace

void fake::letOthersCall() {
  driver().mutex.unlock();
  std::this_thread::sleep_for(std::chrono::microseconds(10));
  driver().mutex.lock();
}

void fake::runInBackground(CUstream_st& stream, std::function<void()> work) {
  auto token = std::make_shared<bool>();
  const Running earlier = std::exchange(stream.running, token);
  CUcontext owner = stream.context->owner;
  std::erase_if(driver().background, [](const auto& row) { return row.second.expired(); });
  driver().background.emplace_back(owner, token);
  std::thread([work = std::move(work), earlier, owner, token]() mutable {
    const std::lock_guard lock(driver().mutex);
    await(earlier);
    try {
      work();
    } catch (const Failure& failure) {
      owner->stickyError = failure.result;
    }
    token.reset();
  }).detach();
}

void fake::runInOrder(CUstream_st& stream, std::function<void()> work) {
  if (stream.running.expired()) return work();
  runInBackground(stream, std::move(work));
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): its owner may go meanwhile
void fake::await(Running work) {
  while (!work.expired()) letOthersCall();
}

void fake::awaitBackground(CUcontext owner) {
  for (const auto& [context, work] : std::vector(driver().background)) {
    if (context == owner) await(work);
  }
}

CUresult cuStreamWaitValue32(CUstream handle, CUdeviceptr address, cuuint32_t value,
                             unsigned flags) {
  return call([&] {
    CUstream_st& stream = streamOf(handle);
    refuseIfCapturing(stream);
    require(flags <= CU_STREAM_WAIT_VALUE_NOR && address % sizeof value == 0 &&
            driver().memory.covers(address, sizeof value));
    runInBackground(stream, [=] {
      const std::atomic_ref word(*reinterpret_cast<uint32_t*>(bytesOnDevice(address)));
      while (!isMet(word, value, flags)) letOthersCall();
    });
  });
}
