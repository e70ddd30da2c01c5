// The CPU agent. Each queue has a thread that takes its work in order, and spreads it over
// oneTBB's.
#include <cstring>

#include "offload/twins.h"
#include "runtime/under_run.h"
#include "support/symbols.h"
#include "support/text.h"

namespace twofold::offload::detail {
namespace {

Index narrow(const Extents& extents) {
  return {static_cast<int>(extents[0]), static_cast<int>(extents[1]), static_cast<int>(extents[2])};
}

// Long rows for the vectoriser, but enough groups to balance a few slow items.
Extents chooseGroupSize(const Extents& range, size_t threads) {
  constexpr int64_t kGroupsPerThread = 32;
  constexpr int64_t kMostItems = 4096;
  const int64_t items = std::clamp<int64_t>(range[0] * range[1] * range[2] / kGroupsPerThread /
                                                static_cast<int64_t>(std::max<size_t>(threads, 1)),
                                            1, kMostItems);
  const int64_t width = std::clamp<int64_t>(range[0], 1, items);
  return {width, items / width, 1};
}

class CpuQueue : public QueueState {
 public:
  explicit CpuQueue(const Options& options) : run_(createLibraryRun(options)), twins_(*run_) {
    if (options.deadline || !options.quarantineFile.empty())
      throw UsageError("a queue of the CPU has no deadline and no quarantine");
    if (run_->faultToPlant.spec && protectsNothing(options))
      throw UsageError("a queue of the CPU plants faults only under a scheme");
  }

  std::shared_ptr<Completion> launch(const Launch& launch) override {
    const auto work = std::make_shared<CpuLaunch>(describe(launch));
    return post([this, work, spread = launch.spread] {
      if (work->groups() == 0) return;
      const std::string reason = twins_.whyNot(*work);
      if (reason.empty()) return twins_.run(*work);
      twins_.countUnprotected(*work, reason);
      spread(work->groups(), [&](uint64_t first, uint64_t end) {
        GroupRunner runner(*work);
        for (uint64_t group = first; group < end; ++group) runner.run(group, nullptr);
      });
    });
  }

  std::shared_ptr<Completion> copy(void* to, const void* from, size_t bytes, Rows rows) override {
    return post([=, this, kept = std::array{placeOf(to, bytes), placeOf(from, bytes)}] {
      for (size_t row = 0; row < rows.count; ++row) {
        std::byte* target = static_cast<std::byte*>(to) + row * rows.toStride;
        std::memcpy(target, static_cast<const std::byte*>(from) + row * rows.fromStride, bytes);
        // As on the GPU, a copy out of Twofold's allocations gives the program a result.
        if (run_->injector && !kept[0]) run_->injector->observe({target, bytes});
      }
    });
  }

  std::shared_ptr<Completion> mark() override {
    return post([] {});
  }

  void after(const std::shared_ptr<Completion>& completion) override {
    post([completion] { completion->wait(); });
  }

  void handOver(std::span<const std::shared_ptr<Place>> /*blocks*/, bool /*toDevice*/,
                Contents /*contents*/) override {}
  void finish() override { mark()->wait(); }
  RunRecord record() const override { return run_->journal->read(); }

 private:
  CpuLaunch describe(const Launch& launch) const {
    const Extents size = launch.groupSize.value_or(chooseGroupSize(launch.range, threads_));
    Extents count{};
    for (size_t axis = 0; axis < 3; ++axis)
      count.at(axis) = (launch.range.at(axis) + size.at(axis) - 1) / size.at(axis);
    CpuLaunch work{launch.code,
                   symbolOf(launch.name),
                   AlignedBytes(launch.parameters.size()),
                   {.range = narrow(launch.range),
                    .count = narrow(count),
                    .size = narrow(size),
                    .launchBytes = static_cast<uint32_t>(launch.launchBytes)},
                   !launch.groupSize};
    std::ranges::copy(launch.parameters, work.parameters.span().begin());
    for (const uint32_t offset :
         std::span(launch.code->pointerOffsets, launch.code->pointerCount)) {
      std::shared_ptr<Place> place = placeOf(pointerAt(launch, offset));
      if (!place || work.groups() == 0) continue;
      if (const std::string why = place->whyOutOfReach(Agent::cpu()); !why.empty())
        refusePointer(launch, offset, why);
      work.places.push_back(std::move(place));
    }
    return work;
  }

  std::shared_ptr<Completion> post(std::function<void()> work) {
    return std::make_shared<HostCompletion>(followers,
                                            dispatcher_.post([this, work = std::move(work)] {
                                              if (failure_) std::rethrow_exception(failure_);
                                              try {
                                                work();
                                              } catch (...) {
                                                failure_ = std::current_exception();
                                                throw;
                                              }
                                            }));
  }

  std::shared_ptr<Run> run_;
  size_t threads_ = usableProcessors().size();
  // Only the dispatcher uses these.
  Twins twins_;
  std::exception_ptr failure_;
  SerialThread dispatcher_;
};

}  // namespace

void GroupRunner::run(uint64_t number, WriteLog* log) {
  Group group = launch_->shape;
  const uint64_t row = number / group.count.x;
  group.id = {static_cast<int>(number % group.count.x), static_cast<int>(row % group.count.y),
              static_cast<int>(row / group.count.y)};
  group.items = group.size;
  if (launch_->trimsGroups) {
    group.items.x = std::min(group.size.x, group.range.x - group.id.x * group.size.x);
    group.items.y = std::min(group.size.y, group.range.y - group.id.y * group.size.y);
  }
  group.log = log;
  std::byte* memory = scratch_.span().data();
  if (log) std::memset(memory, 0, memoryBytes_);
  Sweep* sweep = log ? launch_->code->loggedSweep : launch_->code->sweep;
  uint32_t phase = kStartOrEnd;
  do {
    phase = sweep(launch_->parameters.span().data(), &group, memory, memory + memoryBytes_, phase);
    if (phase != kDiverged) continue;
    throw UsageError(
        formatted("the items of group {} of kernel {} do not all reach the same barrier", number,
                  readableName(launch_->symbol)));
  } while (phase != kStartOrEnd);
}

std::shared_ptr<QueueState> createCpuQueue(const Options& options) {
  return std::make_shared<CpuQueue>(options);
}

}  // namespace twofold::offload::detail
