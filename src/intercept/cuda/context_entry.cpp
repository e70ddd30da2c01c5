#include "intercept/cuda/context_entry.h"

#include <algorithm>

#include "device/cuda/queue.h"

namespace twofold::cuda {

ContextEntry::ContextEntry(std::shared_ptr<CudaDevice> opened, std::shared_ptr<Run> run,
                           std::shared_ptr<OpaqueWork> opaqueWork, bool primary)
    : device(std::move(opened)),
      protector(std::make_shared<Protector>(device, std::move(run), std::move(opaqueWork))),
      isPrimary(primary),
      timer(*device) {
  device->deferReleases();
  if (device->attribute(CU_DEVICE_ATTRIBUTE_MPS_ENABLED) != 0) {
    protector->recorder().note(
        "under MPS unit ids are not physical, so the replicas are not shown to be on disjoint "
        "units");
  }
}

// Nothing says when a thread has ended, so its stream's memory is given back in batches.
void ContextEntry::limitPerThreadStreams() {
  constexpr ptrdiff_t kMost = 64;
  const auto perThread = [](const auto& row) { return row.first.first == CU_STREAM_PER_THREAD; };
  if (std::ranges::count_if(streams_, perThread) < kMost) return;
  // Those that are used during the wait are made anew, and the old ones settle their launches.
  std::vector<std::shared_ptr<Stream>> old;
  for (const auto& row : streams_) {
    if (perThread(row)) old.push_back(row.second);
  }
  std::erase_if(streams_, perThread);
  preparedStreams.clear();
  const auto idle = std::make_shared<bool>(false);
  for (const auto& stream : old) detached_.push_back({stream, [idle] { return *idle; }});
  awaitIdle();
  *idle = true;
}

std::shared_ptr<Stream> ContextEntry::streamFor(CUstream handle, bool mayWait) {
  const bool perThread = handle == CU_STREAM_PER_THREAD;
  const std::pair key(handle, perThread ? threadNumber() : 0);
  if (const auto known = streams_.find(key); known != streams_.end()) return known->second;
  if (perThread && mayWait) {
    limitPerThreadStreams();
    dropEndedStreams();
  }
  return streams_[key] = protector->createStream(device->adoptQueue(handle));
}

void ContextEntry::detachStream(CUstream handle, bool mayWait,
                                std::span<const std::shared_ptr<UnchangedRoute>> routes) {
  auto known = streams_.extract({handle, 0});
  if (!known) return;
  const std::shared_ptr<Stream> stream = std::move(known.mapped());
  preparedStreams.erase(stream.get());
  protector->mirrors().opaqueWork->needsPreparation();
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  if (!mayWait) device->api().cuStreamIsCapturing(handle, &capture);
  if (capture != CU_STREAM_CAPTURE_STATUS_NONE) return;
  for (const std::shared_ptr<UnchangedRoute>& each : routes) each->beforeDestroying(stream);
  if (mayWait && device->api().cuStreamQuery(handle) != CUDA_ERROR_NOT_READY) {
    stream->settle();
    // A waiting thread that holds it must not find the destroyed handle in it.
    if (stream.use_count() == 1) return;
  }
  try {
    std::unique_ptr<Queue> own = device->createQueue();
    own->waitFor(stream->queue());
    detached_.push_back({stream, own->watchEnd()});
    stream->moveTo(std::move(own));
  } catch (const DriverError&) {
    if (mayWait) stream->settle();
  }
  if (mayWait) dropEndedStreams();
}

void ContextEntry::dropEndedStreams() {
  for (const Detached& each : std::vector(detached_)) {
    if (!each.hasEnded()) continue;
    each.stream->settle();
    preparedStreams.erase(each.stream.get());
    std::erase_if(detached_, [&](const Detached& other) { return other.stream == each.stream; });
  }
}

std::vector<std::shared_ptr<Stream>> ContextEntry::streams() const {
  std::vector<std::shared_ptr<Stream>> all;
  all.reserve(streams_.size() + detached_.size());
  for (const auto& [key, stream] : streams_) all.push_back(stream);
  for (const Detached& each : detached_) all.push_back(each.stream);
  return all;
}

void ContextEntry::awaitHolds() const {
  for (const std::shared_ptr<Stream>& stream : streams()) {
    // A watch does not know which kernels may wait.
    if (protector->run().watch) stream->noteHold();
    if (stream->mayBeHeld() && stream->isHeld()) stream->awaitRelease();
  }
}

void ContextEntry::settle() {
  for (const std::shared_ptr<Stream>& stream : streams()) stream->settle();
}

CUresult ContextEntry::awaitIdle(const std::function<CUresult()>& synchronize) {
  // Enough for the control blocks of many short-lived streams.
  constexpr size_t kBytesToKeep = size_t{16} << 20;
  std::vector<Retired> unused = std::exchange(retired_, {});
  const std::shared_ptr<UnchangedRoute> unchanged = route.lock();
  CUresult status = whileUnlocked(synchronize);
  if (unchanged && status == CUDA_SUCCESS) status = unchanged->synchronize();
  settle();
  if (unchanged && status == CUDA_SUCCESS) unchanged->afterWait();
  if (status != CUDA_SUCCESS) {
    std::ranges::move(unused, std::back_inserter(retired_));
    return status;
  }
  timer.collect();
  unused.clear();
  dropEndedStreams();
  device->releaseUnused(kBytesToKeep);
  return status;
}

CUresult ContextEntry::awaitIdle() {
  return awaitIdle([this] {
    const CurrentContext current = device->enter();
    return device->api().cuCtxSynchronize();
  });
}

void ContextEntry::retire(MemoryEntry memory, std::function<bool()> hasEnded) {
  retired_.push_back({std::move(memory), std::move(hasEnded)});
}

size_t ContextEntry::reclaim() {
  std::erase_if(retired_, [](const Retired& each) {
    return each.hasEnded && !each.memory.allocation->hasPendingLaunch() && each.hasEnded();
  });
  size_t bytes = 0;
  for (const Retired& each : retired_) bytes += each.memory.allocation->size();
  return bytes;
}

}  // namespace twofold::cuda
