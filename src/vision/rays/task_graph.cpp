#include <algorithm>
#include <atomic>
#include <cstring>
#include <thread>
#include <utility>

#include <twofold/rays/task_graph.h>

#include "support/arithmetic.h"
#include "vision/rays/widths.h"

namespace twofold::rays {
namespace {

/// One at each processor, and one that waits.
constexpr size_t kMostInFlight = 3;

enum Home : uint8_t { kOnCpu, kOnGpu, kFine, kNowhere };

Home homeOf(const Site& site) {
  return site.memory == Memory::Fine ? kFine : site.agent.isGpu() ? kOnGpu : kOnCpu;
}

uint32_t roundUp(uint32_t items) {
  return divideRoundingUp(items, TaskGraph::kItemMultiple) * TaskGraph::kItemMultiple;
}

}  // namespace

offload::Queue& Queues::of(offload::Agent agent) {
  const std::scoped_lock lock(mutex_);
  std::optional<offload::Queue>& queue = queues_.at(agent.isGpu());
  if (!queue) queue.emplace(agent, options_);
  return *queue;
}

RunRecord Queues::record() const {
  const std::scoped_lock lock(mutex_);
  RunRecord sum;
  for (const std::optional<offload::Queue>& queue : queues_) {
    if (!queue) continue;
    const RunRecord part = queue->record();
    sum.kernels.insert(sum.kernels.end(), part.kernels.begin(), part.kernels.end());
    sum.faults.insert(sum.faults.end(), part.faults.begin(), part.faults.end());
    sum.notes.insert(sum.notes.end(), part.notes.begin(), part.notes.end());
    sum.protectedLaunches += part.protectedLaunches;
    sum.unprotectedLaunches += part.unprotectedLaunches;
    sum.plantedFaults += part.plantedFaults;
  }
  return sum;
}

/// Each slot has a thread, which takes one batch after another through the whole graph.
class TaskGraph::Run {
 public:
  Run(const TaskGraph& graph, Queues& queues, size_t items, uint32_t batchSize)
      : graph_(&graph), queues_(&queues), items_(items), batchSize_(batchSize) {}

  void work(const Slot& slot) noexcept try {
    for (size_t first = 0; (first = next_.fetch_add(batchSize_)) < items_;) {
      const auto size = static_cast<uint32_t>(std::min<size_t>(batchSize_, items_ - first));
      Batch batch{.first = first, .size = size, .live = size};
      std::vector<Validity> validity(slot.size());
      for (std::optional<StageId> at = StageId{}; at && !failed_; at = after(*at, batch))
        runStage(graph_->stages_[static_cast<size_t>(*at)], slot, validity, batch);
    }
  } catch (...) {
    if (!failed_.exchange(true)) failure_ = std::current_exception();
  }

  std::vector<Span> finish() {
    if (failure_) std::rethrow_exception(failure_);
    return std::move(timeline_);
  }

 private:
  /// Which of a buffer's homes hold what was last written.
  struct Validity {
    Home written = kNowhere;
    std::array<bool, 3> holds{};
    /// The live count after the stage that wrote it.
    uint32_t items = 0;
  };

  std::optional<StageId> after(StageId stage, const Batch& batch) const {
    for (const Edge& edge : graph_->edges_) {
      if (edge.from == stage && (!edge.condition || edge.condition(batch))) return edge.to;
    }
    return std::nullopt;
  }

  void runStage(const Stage& stage, const Slot& slot, std::vector<Validity>& validity,
                Batch& batch) {
    const Home home = homeOf(stage.site);
    Task task{queues_->of(stage.site.agent), stage.site.width, batch,
              std::vector<void*>(slot.size())};
    for (const BufferId id : stage.reads) {
      const auto buffer = static_cast<size_t>(id);
      auto& [written, holds, items] = validity[buffer];
      if (written == kNowhere)
        throw UsageError(
            formatted("the stage {} reads a buffer that none has written", stage.name));
      task.buffers[buffer] = slot[buffer].at(home).as();
      if (std::exchange(holds.at(home), true)) continue;
      const bool byGpu = home == kOnGpu || written == kOnGpu;
      const offload::Agent agent = byGpu ? *offload::Agent::gpu() : offload::Agent::cpu();
      occupy(agent, "copy", batch, [&] {
        queues_->of(agent).copy(task.buffers[buffer], slot[buffer].at(written).as(),
                                roundUp(items) * graph_->bytesForItem_[buffer]);
      });
    }
    for (const BufferId id : stage.writes)
      task.buffers[static_cast<size_t>(id)] = slot[static_cast<size_t>(id)].at(home).as();
    occupy(stage.site.agent, stage.name, batch, [&] { stage.run(task); });
    if (batch.live > batch.size)
      throw UsageError(formatted("the stage {} made its batch larger", stage.name));
    for (const BufferId id : stage.writes) {
      validity[static_cast<size_t>(id)] = {
          home, {home == kOnCpu, home == kOnGpu, home == kFine}, batch.live};
    }
  }

  void occupy(offload::Agent agent, const std::string& name, const Batch& batch,
              const std::function<void()>& launch) {
    const std::scoped_lock turn(turns_.at(agent.isGpu()));
    const double start = seconds();
    try {
      launch();
    } catch (...) {
      // What it has launched must not outlive the buffers.
      queues_->of(agent).finish();
      throw;
    }
    queues_->of(agent).finish();
    const std::scoped_lock lock(timelineMutex_);
    timeline_.push_back({name, batch.first / batchSize_, agent.isGpu(), start, seconds()});
  }

  double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

  const TaskGraph* graph_;
  Queues* queues_;
  size_t items_;
  uint32_t batchSize_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::atomic<size_t> next_ = 0;
  std::atomic<bool> failed_ = false;
  std::exception_ptr failure_;
  std::array<std::mutex, 2> turns_;
  std::mutex timelineMutex_;
  std::vector<Span> timeline_;
};

TaskGraph::BufferId TaskGraph::addBuffer(size_t bytesForItem) {
  slots_.clear();
  bytesForItem_.push_back(bytesForItem);
  return static_cast<BufferId>(bytesForItem_.size() - 1);
}

TaskGraph::StageId TaskGraph::addStage(Stage stage) {
  checkWidth(stage.site.width);
  const auto isForeign = [&](BufferId id) {
    return static_cast<size_t>(id) >= bytesForItem_.size();
  };
  if (std::ranges::any_of(stage.reads, isForeign) || std::ranges::any_of(stage.writes, isForeign))
    throw UsageError(formatted("the stage {} names a buffer of another graph", stage.name));
  slots_.clear();
  stages_.push_back(std::move(stage));
  return static_cast<StageId>(stages_.size() - 1);
}

void TaskGraph::connect(StageId from, StageId to, std::function<bool(const Batch&)> condition) {
  if (static_cast<size_t>(std::max(from, to)) >= stages_.size())
    throw UsageError("an edge names a stage of another graph");
  edges_.push_back({from, to, std::move(condition)});
}

uint32_t TaskGraph::allocate(Queues& queues, size_t items, const Streaming& streaming) {
  std::vector<std::array<const Site*, 3>> users(bytesForItem_.size());
  size_t bytesForItem = 0;
  for (const Stage& stage : stages_) {
    for (const auto* list : {&stage.reads, &stage.writes}) {
      for (const BufferId id : *list) {
        const auto buffer = static_cast<size_t>(id);
        if (!std::exchange(users.at(buffer).at(homeOf(stage.site)), &stage.site))
          bytesForItem += bytesForItem_[buffer];
      }
    }
  }
  const size_t limit = streaming.bytesInFlight;
  const size_t leastBytes = std::max<size_t>(bytesForItem * kItemMultiple, 1);
  const size_t room = limit / leastBytes;
  if (room == 0) {
    throw UsageError(formatted("the smallest batch takes {} bytes, and only {} may be in flight",
                               leastBytes, limit));
  }
  const bool usesBoth = std::ranges::any_of(
      stages_, [&](const Stage& stage) { return stage.site.agent != stages_[0].site.agent; });
  const size_t most = std::min(usesBoth ? kMostInFlight : 1, room);
  const auto batchSize = static_cast<uint32_t>(std::min<size_t>(
      {streaming.batchSize, items, std::min<size_t>(room / most, kMaxBatch) * kItemMultiple}));
  const size_t wanted = std::min(most, divideRoundingUp<size_t>(items, batchSize));
  const uint32_t capacity = roundUp(batchSize);
  if (slots_.size() >= wanted && capacity_ >= capacity && bytesHeld() <= limit) return batchSize;

  slots_.clear();
  capacity_ = capacity;
  std::vector<Slot> slots(wanted, Slot(users.size()));
  for (Slot& slot : slots) {
    for (size_t buffer = 0; buffer < users.size(); ++buffer) {
      for (const Site* site : users[buffer]) {
        if (!site) continue;
        slot[buffer].at(homeOf(*site)) =
            Storage(queues.of(site->agent), bytesForItem_[buffer] * capacity, site->memory);
      }
    }
  }
  slots_ = std::move(slots);
  return batchSize;
}

std::vector<Span> TaskGraph::run(Queues& queues, size_t items, const Streaming& streaming) {
  if (streaming.batchSize == 0 || streaming.batchSize > kMaxBatch)
    throw UsageError(
        formatted("a batch has 1 to {} items, not {}", kMaxBatch, streaming.batchSize));
  if (items == 0 || stages_.empty()) return {};
  Run run(*this, queues, items, allocate(queues, items, streaming));
  {
    std::vector<std::jthread> threads;
    threads.reserve(slots_.size());
    for (const Slot& slot : std::span(slots_).subspan(1))
      threads.emplace_back([&] { run.work(slot); });
    run.work(slots_.front());
  }
  return run.finish();
}

size_t TaskGraph::bytesHeld() const {
  size_t bytes = 0;
  for (const Slot& slot : slots_) {
    for (const auto& homes : slot) {
      for (const Storage& storage : homes) bytes += storage.size();
    }
  }
  return bytes;
}

}  // namespace twofold::rays
