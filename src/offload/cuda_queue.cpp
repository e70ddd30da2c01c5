// A queue of the GPU, whose launches go to the runtime's dispatcher.
#include "device/cuda/queue.h"
#include "offload/cuda_gpu.h"
#include "offload/kernel_request.h"
#include "runtime/under_run.h"
#include "support/arithmetic.h"
#include "support/symbols.h"
#include "support/text.h"

namespace twofold::offload::detail {
namespace {

Grid gridOf(const Launch& launch) {
  constexpr std::array<Extents, 3> kUsualGroups{{{256, 1, 1}, {32, 8, 1}, {32, 4, 2}}};
  constexpr size_t kMostGroupsInYAndZ = 65535;
  const Extents size = launch.groupSize.value_or(kUsualGroups.at(launch.dimensions - 1));
  Grid grid{.dimensions = 3, .local = Extent{}, .sharedBytes = launch.launchBytes};
  for (size_t axis = 0; axis < 3; ++axis) {
    const size_t items = grid.local->at(axis) = size.at(axis);
    const size_t groups = divideRoundingUp<size_t>(launch.range.at(axis), items);
    if (axis != 0 && groups > kMostGroupsInYAndZ) {
      throw UsageError(formatted("kernel {} has {} items in {}, and the GPU takes {}",
                                 readableName(symbolOf(launch.name)), launch.range.at(axis),
                                 "xyz"[axis], kMostGroupsInYAndZ * items));
    }
    grid.global.at(axis) = groups * items;
  }
  return grid;
}

class CudaQueue;

/// An event costs about as much as a launch, so it is recorded only for a future that is kept or
/// asked.
class CudaCompletion : public Completion {
 public:
  CudaCompletion(const std::shared_ptr<CudaQueue>& ofQueue, uint64_t inQueue);

  void wait() override;
  bool ready() override;

  const std::shared_ptr<CudaQueue> queue;
  const uint64_t number;
  cuda::Owned<CUevent> event;
};

class CudaQueue : public QueueState, public std::enable_shared_from_this<CudaQueue> {
 public:
  CudaQueue(CudaGpu& gpu, const Options& options)
      : gpu_(&gpu),
        api_(&gpu.device->api()),
        run_(createLibraryRun(options)),
        protector_(std::make_shared<Protector>(gpu.device, run_)),
        protects_(!protectsNothing(options) || protector_->plansEveryLaunch()),
        stream_(protector_->createStream(gpu.device->createQueue())) {
    if (run_->injector) gpu.mutex.keepDuringWaits();
    if (!protects_) return;
    std::erase_if(gpu.protectedStreams, [](const auto& stream) { return stream.expired(); });
    gpu.protectedStreams.push_back(stream_);
  }

  ~CudaQueue() override {
    const std::scoped_lock lock(gpu_->mutex);
    stream_.reset();
  }

  std::shared_ptr<Completion> launch(const Launch& launch) override {
    const Grid grid = gridOf(launch);
    const std::scoped_lock lock(gpu_->mutex);
    const cuda::CurrentContext current = gpu_->device->enter();
    const FinalisedKernel& kernel = gpu_->finalised(launch, *grid.local, *run_);
    if (launch.launchBytes > kernel.mostLaunchBytes) {
      throw UsageError(
          formatted("kernel {} asks for {} bytes of group memory, and the GPU has {} left",
                    readableName(kernel.symbol), launch.launchBytes, kernel.mostLaunchBytes));
    }
    if (volume(grid.global) == 0) return mark();
    const Places captured = capturedPlaces(launch, kernel);
    const std::shared_ptr<ProgramKernel> code = kernelHere(kernel);
    KernelRequest request(*gpu_, *stream_, launch, kernel, grid, captured);
    return enqueue([&] {
      if (protects_) protector_->mirrors().heap = gpu_->heap().range();
      protector_->dispatcher().dispatch(*stream_, code, request);
    });
  }

  std::shared_ptr<Completion> copy(void* to, const void* from, size_t bytes, Rows rows) override {
    const std::scoped_lock lock(gpu_->mutex);
    const cuda::CurrentContext current = gpu_->device->enter();
    const std::shared_ptr<Place> target = placeOf(to, bytes);
    const std::shared_ptr<Place> source = placeOf(from, bytes);
    if (!target && !source)
      throw UsageError("one side of a copy must be fine-grained or coarse-grained memory");
    return enqueue([&] {
      const auto toAddress = reinterpret_cast<CUdeviceptr>(to);
      const auto fromAddress = reinterpret_cast<CUdeviceptr>(from);
      // A launch that follows pointers may have to read it again, and is not noted as its user.
      if (target && !target->ownership) stream_->settle();
      std::vector<Touch> touches;
      if (source)
        addTouch(touches, *source, {fromAddress, spanOf(bytes, rows.count, rows.fromStride)},
                 Access::Read);
      if (target)
        addTouch(touches, *target, {toAddress, spanOf(bytes, rows.count, rows.toStride)},
                 Access::Write);
      stream_->access(touches, [&] {
        // The driver waits for the queue if one side is pageable.
        const Unlocked unlocked;
        if (rows.count > 1) {
          const CUDA_MEMCPY2D plane{
              .srcMemoryType = source ? CU_MEMORYTYPE_UNIFIED : CU_MEMORYTYPE_HOST,
              .srcHost = from,
              .srcDevice = fromAddress,
              .srcPitch = rows.fromStride,
              .dstMemoryType = target ? CU_MEMORYTYPE_UNIFIED : CU_MEMORYTYPE_HOST,
              .dstHost = to,
              .dstDevice = toAddress,
              .dstPitch = rows.toStride,
              .WidthInBytes = bytes,
              .Height = rows.count};
          return api_->check(api_->cuMemcpy2DAsync(&plane, handle()), "copying rows");
        }
        api_->check(!source   ? api_->cuMemcpyHtoDAsync(toAddress, from, bytes, handle())
                    : !target ? api_->cuMemcpyDtoHAsync(to, fromAddress, bytes, handle())
                              : api_->cuMemcpyDtoDAsync(toAddress, fromAddress, bytes, handle()),
                    "copying");
      });
      if (!stream_->resultsAreObserved() || (target && target->ownership)) return;
      stream_->queue().finish();
      for (size_t row = 0; row < rows.count; ++row)
        stream_->showResult({static_cast<const std::byte*>(to) + row * rows.toStride, bytes});
    });
  }

  std::shared_ptr<Completion> mark() override {
    const std::scoped_lock lock(gpu_->mutex);
    return enqueue([] {});
  }

  void after(const std::shared_ptr<Completion>& completion) override {
    auto* onGpu = dynamic_cast<CudaCompletion*>(completion.get());
    if (onGpu && onGpu->queue.get() == this) return;
    // Only the host can give a verdict, and run a launch again.
    if (!onGpu || onGpu->queue->protects_ || onGpu->queue->failureUpTo(onGpu->number)) {
      try {
        return completion->wait();
      } catch (...) {
        return failFromNowOn();
      }
    }
    const cuda::CurrentContext current = gpu_->device->enter();
    const std::scoped_lock lock(gpu_->mutex);
    markLast();
    api_->check(api_->cuStreamWaitEvent(handle(), onGpu->queue->eventOf(*onGpu), 0),
                "cuStreamWaitEvent");
  }

  void handOver(std::span<const std::shared_ptr<Place>> blocks, bool toDevice,
                Contents contents) override {
    const std::scoped_lock lock(gpu_->mutex);
    for (const std::shared_ptr<Place>& block : blocks) {
      std::vector<Touch> touches;
      addTouch(touches, *block, block->addresses, Access::Write);
      stream_->access(touches, [&] {
        if (contents == Contents::Keep) gpu_->transfer(stream_->queue(), *block, toDevice);
      });
      if (contents == Contents::Keep && !toDevice)
        stream_->showResult(*block->memory, {0, block->addresses.size});
    }
  }

  void finish() override {
    // Work from before a failure may still use memory that the program is about to free.
    if (!run_->options.deadline && failureUpTo(UINT64_MAX)) stream_->queue().finish();
    settle(UINT64_MAX);
    stream_->queue().finish();
  }

  RunRecord record() const override { return run_->journal->read(); }

  void wait(CudaCompletion& completion) {
    settle(completion.number);
    const cuda::CurrentContext current = gpu_->device->enter();
    api_->check(api_->cuEventSynchronize(eventOf(completion)), "cuEventSynchronize");
  }

  bool isReady(CudaCompletion& completion) {
    if (api_->cuEventQuery(eventOf(completion)) == CUDA_ERROR_NOT_READY) return false;
    const std::scoped_lock lock(gpu_->mutex);
    const uint64_t enqueued = enqueued_;
    if (completion.number > settled_ && settleQuietly(*stream_))
      settled_ = std::max(settled_, enqueued);
    return true;
  }

 private:
  CUstream handle() const { return static_cast<cuda::CudaQueue&>(stream_->queue()).stream(); }

  std::shared_ptr<ProgramKernel> kernelHere(const FinalisedKernel& kernel) {
    std::shared_ptr<ProgramKernel>& here = kernels_[&kernel];
    if (!here && !protects_)
      here = protector_->createKernel(kernel.symbol,
                                      noSchemeReason(methodFor(run_->options, kernel.symbol)));
    if (!here)
      here = protector_->createKernel(kernel.source, kernel.symbol,
                                      [code = kernel.code] { return code; });
    return here;
  }

  template <class Work>
  std::shared_ptr<Completion> enqueue(const Work& work) {
    markLast();
    try {
      if (!failure_) work();
    } catch (const FaultDetected&) {
      failFromNowOn();
    }
    // Another thread may have enqueued something while this waited.
    markLast();
    auto completion = std::make_shared<CudaCompletion>(shared_from_this(), ++enqueued_);
    last_ = completion;
    return completion;
  }

  /// With the exception that is being handled. As on the CPU, it is the futures that throw it.
  void failFromNowOn() {
    const std::scoped_lock lock(gpu_->mutex);
    if (failure_) return;
    failure_ = std::current_exception();
    beforeFailure_ = enqueued_;
  }

  std::exception_ptr failureUpTo(uint64_t number) const {
    const std::scoped_lock lock(gpu_->mutex);
    return number > beforeFailure_ ? failure_ : nullptr;
  }

  void markLast() {
    if (const auto last = last_.lock()) eventOf(*last);
  }

  /// One without an event is the last in this queue.
  CUevent eventOf(CudaCompletion& completion) {
    const std::scoped_lock lock(gpu_->mutex);
    if (completion.event) return completion.event.get();
    const cuda::CurrentContext current = gpu_->device->enter();
    const cuda::Owned<CUevent> event = gpu_->device->createEvent(CU_EVENT_DISABLE_TIMING);
    api_->check(api_->cuEventRecord(event.get(), handle()), "cuEventRecord");
    completion.event = event;
    return event.get();
  }

  void settle(uint64_t number) {
    const std::scoped_lock lock(gpu_->mutex);
    if (const std::exception_ptr failure = failureUpTo(number)) std::rethrow_exception(failure);
    if (number <= settled_) return;
    const uint64_t enqueued = enqueued_;
    stream_->settle();
    settled_ = std::max(settled_, enqueued);
  }

  Places capturedPlaces(const Launch& launch, const FinalisedKernel& kernel) const {
    Places places;
    for (const ArgumentInfo& pointer : std::span(kernel.pointers.arguments).subspan(1)) {
      const uint32_t offset = pointer.source.offset;
      const uint64_t address = pointerAt(launch, offset);
      if (std::shared_ptr<Place> place = placeOf(address)) {
        if (const std::string why = place->whyOutOfReach(*Agent::gpu()); !why.empty())
          refusePointer(launch, offset, why);
        places.push_back(std::move(place));
      } else if (address != 0 && !gpu_->reaches(address)) {
        refusePointer(launch, offset,
                      "memory that the GPU cannot reach; capture by value, and allocate with "
                      "FineAllocator or CoarseAllocator");
      }
    }
    return places;
  }

  CudaGpu* gpu_;
  const cuda::Api* api_;
  std::shared_ptr<Run> run_;
  std::shared_ptr<Protector> protector_;
  const bool protects_;
  std::shared_ptr<Stream> stream_;
  std::map<const FinalisedKernel*, std::shared_ptr<ProgramKernel>> kernels_;
  uint64_t enqueued_ = 0;
  /// The work up to this has its verdict.
  uint64_t settled_ = 0;
  std::weak_ptr<CudaCompletion> last_;
  std::exception_ptr failure_;
  uint64_t beforeFailure_ = 0;
};

CudaCompletion::CudaCompletion(const std::shared_ptr<CudaQueue>& ofQueue, uint64_t inQueue)
    : Completion(ofQueue->followers), queue(ofQueue), number(inQueue) {}

void CudaCompletion::wait() { queue->wait(*this); }
bool CudaCompletion::ready() { return queue->isReady(*this); }

}  // namespace

std::shared_ptr<QueueState> CudaGpu::createQueue(const Options& options) {
  const std::scoped_lock lock(mutex);
  return std::make_shared<CudaQueue>(*this, options);
}

}  // namespace twofold::offload::detail
