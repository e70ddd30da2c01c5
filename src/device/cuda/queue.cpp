#include "device/cuda/queue.h"

#include <atomic>
#include <utility>

#include "device/cuda/program.h"
#include "support/state_lock.h"

namespace twofold::cuda {

uint64_t threadNumber() {
  static std::atomic<uint64_t> last = 0;
  static thread_local const uint64_t number = ++last;
  return number;
}

CudaQueue::CudaQueue(std::shared_ptr<CudaDevice> device, Owned<CUstream> stream)
    : device_(std::move(device)), api_(&device_->api()), stream_(std::move(stream)) {}

bool CudaQueue::belongsToAnotherThread() const {
  return stream_.get() == CU_STREAM_PER_THREAD && thread_ != threadNumber();
}

void CudaQueue::endCommand() {
  if (!belongsToAnotherThread()) return;
  const Unlocked unlocked;
  api_->check(api_->cuStreamSynchronize(CU_STREAM_PER_THREAD), "cuStreamSynchronize");
}

CUstream CudaQueue::stream() const {
  if (belongsToAnotherThread()) {
    const CurrentContext current = device_->enter();
    const Unlocked unlocked;
    api_->check(api_->cuCtxSynchronize(), "cuCtxSynchronize");
  }
  return stream_.get();
}

CUevent CudaQueue::mark(CUstream stream) {
  if (!marker_) marker_ = device_->createEvent(CU_EVENT_DISABLE_TIMING);
  const CurrentContext current = device_->enter();
  api_->check(api_->cuEventRecord(marker_.get(), stream), "cuEventRecord");
  return marker_.get();
}

void CudaQueue::launch(DeviceKernel& kernel, const DeviceArguments& arguments, const Grid& grid) {
  const CurrentContext current = device_->enter();
  static_cast<CudaKernel&>(kernel).launch(arguments, grid, stream());
  endCommand();
}

void CudaQueue::forkToPartitions(const std::function<void(size_t, void*)>& enqueue) {
  if (!device_->hasPartitions()) throw DriverError("the device has no partitions");
  const CurrentContext current = device_->enter();
  CUevent fork = mark(stream());
  for (size_t partition = 0; partition < 2; ++partition) {
    Owned<CUstream>& branch = partitionStreams_.at(partition);
    if (!branch) branch = device_->createPartitionStream(partition);
    api_->check(api_->cuStreamWaitEvent(branch.get(), fork, 0), "cuStreamWaitEvent");
  }
  for (const size_t partition : {1U, 0U}) {
    CUstream branch = partitionStreams_.at(partition).get();
    enqueue(partition, branch);
    api_->check(api_->cuStreamWaitEvent(stream(), mark(branch), 0), "cuStreamWaitEvent");
  }
  endCommand();
}

void CudaQueue::launchOnPartitions(DeviceKernel& kernel,
                                   const std::array<DeviceArguments, 2>& arguments,
                                   const Grid& grid) {
  forkToPartitions([&](size_t partition, void* branch) {
    static_cast<CudaKernel&>(kernel).launch(arguments.at(partition), grid,
                                            static_cast<CUstream>(branch));
  });
}

void CudaQueue::zero(Memory& memory, size_t offset, size_t size) {
  const CurrentContext current = device_->enter();
  api_->check(api_->cuMemsetD8Async(memory.address() + offset, 0, size, stream()),
              "cuMemsetD8Async");
  endCommand();
}

void CudaQueue::copy(Memory& from, size_t fromOffset, Memory& to, size_t toOffset, size_t size) {
  const CurrentContext current = device_->enter();
  api_->check(
      api_->cuMemcpyDtoDAsync(to.address() + toOffset, from.address() + fromOffset, size, stream()),
      "cuMemcpyDtoDAsync");
  endCommand();
}

std::function<bool()> CudaQueue::watchEnd() {
  const Owned<CUevent> event = device_->createEvent(CU_EVENT_DISABLE_TIMING);
  const CurrentContext current = device_->enter();
  api_->check(api_->cuEventRecord(event.get(), stream()), "cuEventRecord");
  return [api = api_, event] { return api->cuEventQuery(event.get()) != CUDA_ERROR_NOT_READY; };
}

void CudaQueue::waitFor(Queue& other) {
  if (&other == this) return;
  auto& queue = static_cast<CudaQueue&>(other);
  CUstream waiting = stream();
  CUevent reached = queue.mark(queue.stream());
  const CurrentContext current = device_->enter();
  api_->check(api_->cuStreamWaitEvent(waiting, reached, 0), "cuStreamWaitEvent");
  endCommand();
}

std::function<void()> CudaQueue::record(const std::function<void()>& enqueue) {
  const CurrentContext current = device_->enter();
  // The legacy stream cannot be captured.
  if (stream() == nullptr || stream() == CU_STREAM_LEGACY) return enqueue;
  api_->check(api_->cuStreamBeginCapture(stream(), CU_STREAM_CAPTURE_MODE_RELAXED),
              "cuStreamBeginCapture");
  std::exception_ptr failure;
  try {
    enqueue();
  } catch (...) {
    failure = std::current_exception();
  }
  CUgraph captured = nullptr;
  const CUresult status = api_->cuStreamEndCapture(stream(), &captured);
  const Owned<CUgraph> graph = captured ? Owned<CUgraph>(captured, api_->cuGraphDestroy) : nullptr;
  if (failure) std::rethrow_exception(failure);
  api_->check(status, "cuStreamEndCapture");

  CUgraphExec instance = nullptr;
  api_->check(api_->cuGraphInstantiateWithFlags(&instance, graph.get(), 0), "cuGraphInstantiate");
  // `enqueue` holds on to the kernels and the memory that the graph names.
  return [this, enqueue, executable = Owned<CUgraphExec>(instance, api_->cuGraphExecDestroy)] {
    const CurrentContext replaying = device_->enter();
    api_->check(api_->cuGraphLaunch(executable.get(), stream()), "cuGraphLaunch");
  };
}

void CudaQueue::read(Memory& memory, size_t offset, std::span<std::byte> bytes) {
  const CurrentContext current = device_->enter();
  const Unlocked unlocked;
  api_->check(
      api_->cuMemcpyDtoHAsync(bytes.data(), memory.address() + offset, bytes.size(), stream()),
      "cuMemcpyDtoHAsync");
  finish();
}

void CudaQueue::write(Memory& memory, size_t offset, std::span<const std::byte> bytes) {
  const CurrentContext current = device_->enter();
  const Unlocked unlocked;
  api_->check(
      api_->cuMemcpyHtoDAsync(memory.address() + offset, bytes.data(), bytes.size(), stream()),
      "cuMemcpyHtoDAsync");
  finish();
}

void CudaQueue::finish() {
  const CurrentContext current = device_->enter();
  const Unlocked unlocked;
  api_->check(api_->cuStreamSynchronize(stream()), "cuStreamSynchronize");
}

}  // namespace twofold::cuda
