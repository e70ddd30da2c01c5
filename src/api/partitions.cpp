#include <algorithm>

#include <twofold/partitions.h>

#include "device/cuda/available.h"
#include "device/opencl/device.h"
#include "manifest/control_block.h"
#include "runtime/protector.h"
#include "runtime/units/probes.h"
#include "support/text.h"

namespace twofold {
namespace {

void checkOperands(const std::vector<Operand>& operands,
                   const std::vector<std::shared_ptr<Memory>>& originals) {
  if (std::ranges::none_of(operands, &Operand::output)) {
    throw UsageError("no operand is an output, so nothing would be checked");
  }
  const auto extent = [&](size_t index) {
    return ByteRange{originals[index]->address(), operands[index].bytes};
  };
  for (size_t index = 0; index < operands.size(); ++index) {
    if (!operands[index].memory || operands[index].bytes == 0) {
      throw UsageError(formatted("operand {} is empty", index));
    }
    for (size_t other = 0; other < index; ++other) {
      const bool overlap = operands[index].memory == operands[other].memory ||
                           (extent(index).offset != 0 && extent(index).overlaps(extent(other)));
      if (overlap && (operands[index].output || operands[other].output)) {
        throw UsageError(
            formatted("operands {} and {} overlap; name that memory once", other, index));
      }
    }
  }
}

}  // namespace

struct Partitions::State {
  State(const std::shared_ptr<Device>& device, void* callersQueue)
      : protector(device, std::make_shared<RunState>(Options{}, std::make_unique<Journal>())),
        queue(device->adoptQueue(callersQueue)) {
    if (!device->hasPartitions()) throw UsageError("the device cannot be partitioned");
    if (device->info().hasUnitIds()) {
      units = probePartitions(protector);
      if (units[0].empty() || units[1].empty() ||
          std::ranges::find_first_of(units[0], units[1]) != units[0].end()) {
        throw UsageError(
            "the partitions share units; check MPS, or on a CPU that POCL_AFFINITY=1 was set "
            "before OpenCL started");
      }
    }
    site = {protector.checker().createControlBlock({}, 1), nullptr,
            protector.checker().slotOffset(0)};
  }

  // Libraries choose their kernels by alignment, so a copy is aligned like its original.
  std::shared_ptr<Memory> copyFor(size_t index, const Memory& original, size_t bytes) {
    constexpr size_t kAlignment = 256;
    const size_t offset = original.address() % kAlignment;
    copies.resize(std::max(copies.size(), index + 1));
    auto& [memory, size] = copies[index];
    if (size < offset + bytes) {
      copies[index] = {};
      memory = protector.device().allocate(offset + bytes, {});
      size = offset + bytes;
    }
    return offset == 0 ? memory : memory->view(offset, bytes);
  }

  void beginCall() {
    if (!protector.checkerIsAlive(*queue, 1))
      throw FaultDetected("the comparator missed a planted mismatch");
    site.epoch = site.epoch % UINT32_MAX + 1;
    queue->zero(*site.control, 0, protector.checker().slotOffset(1) * sizeof(uint32_t));
  }

  void awaitVerdict(const Expectation& expected) {
    const std::vector<uint32_t> slot =
        readWords(*queue, *site.control, site.slot, protector.checker().slotWords());
    const Verdict verdict = judge(slot, site.epoch, expected);
    if (verdict == Verdict::Agreed) return;
    if (verdict != Verdict::Mismatch)
      throw FaultDetected("the comparator did not confirm all outputs");
    const size_t first = size_t{~slot[layout::kFirstBadBlock]} * layout::kBlockBytes;
    throw FaultDetected(
        formatted("mismatch in operand {}, first within bytes {}-{}, replica 0 on units {}, "
                  "replica 1 on units {}",
                  slot[layout::kBadArgument] - 1, first, first + layout::kBlockBytes - 1,
                  describeRanges(units[0]), describeRanges(units[1])));
  }

  Protector protector;
  std::unique_ptr<Queue> queue;
  ReplicaUnits units;
  LaunchSite site;
  std::vector<std::pair<std::shared_ptr<Memory>, size_t>> copies;
};

Partitions Partitions::onCuda(void* stream) {
  return Partitions(std::make_unique<State>(cuda::currentDevice(), stream));
}

Partitions Partitions::onOpenCl(void* queue) {
  return Partitions(std::make_unique<State>(opencl::deviceOfQueue(queue), queue));
}

Partitions::Partitions(std::unique_ptr<State> state) : state_(std::move(state)) {}
Partitions::Partitions(Partitions&&) noexcept = default;
Partitions& Partitions::operator=(Partitions&&) noexcept = default;
Partitions::~Partitions() = default;

const ReplicaUnits& Partitions::units() const { return state_->units; }

void Partitions::run(const std::vector<Operand>& operands,
                     const std::function<void(const Replica&)>& enqueue) {
  const Checker& checker = state_->protector.checker();
  Queue& queue = *state_->queue;
  std::vector<std::shared_ptr<Memory>> originals;
  originals.reserve(operands.size());
  for (const Operand& operand : operands)
    originals.push_back(state_->protector.device().adoptMemory(operand.memory));
  checkOperands(operands, originals);

  state_->beginCall();
  std::vector<std::shared_ptr<Memory>> copies;
  std::array<std::vector<void*>, 2> buffers;
  for (size_t index = 0; index < operands.size(); ++index) {
    copies.push_back(state_->copyFor(index, *originals[index], operands[index].bytes));
    checker.refresh(queue, state_->site, originals[index], copies[index],
                    {0, operands[index].bytes}, static_cast<uint32_t>(index));
    buffers[0].push_back(operands[index].memory);
    buffers[1].push_back(copies[index]->handle());
  }
  // Held back, so that what was enqueued before it is waited for.
  std::exception_ptr failure;
  queue.forkToPartitions([&](size_t partition, void* partitionQueue) {
    try {
      if (!failure) enqueue({partition, partitionQueue, buffers.at(partition)});
    } catch (...) {
      failure = std::current_exception();
    }
  });
  if (failure) {
    queue.finish();
    std::rethrow_exception(failure);
  }
  Expectation expected;
  for (uint32_t index = 0; index < operands.size(); ++index) {
    if (!operands[index].output) continue;
    checker.compare(queue, state_->site, originals[index], copies[index], operands[index].bytes,
                    index);
    expected.blocks += blocksIn(operands[index].bytes);
  }
  state_->awaitVerdict(expected);
}

}  // namespace twofold
