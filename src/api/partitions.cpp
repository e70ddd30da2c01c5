#include <algorithm>

#include <twofold/partitions.h>

#include "device/cuda/available.h"
#include "device/opencl/device.h"
#include "runtime/launch/covered_launches.h"
#include "runtime/protector.h"
#include "runtime/under_run.h"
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

// What the caller's function threw, on its way through the runtime.
struct CallersFailure : std::exception {
  explicit CallersFailure(std::exception_ptr thrown) : failure(std::move(thrown)) {}
  std::exception_ptr failure;
};

class CallRequest : public LaunchRequest {
 public:
  CallRequest(std::vector<PlannedArgument> operands, const ReplicaUnits& units,
              const std::function<void(const Replica&)>& enqueue)
      : operands_(std::move(operands)),
        work_(std::make_shared<UnchangedWork>(UnchangedWork{
            [&enqueue](Queue& queue, const auto& arguments) { fork(queue, arguments, enqueue); },
            units})) {}

  std::shared_ptr<const UnchangedWork> unchangedWork() override { return work_; }
  std::vector<PlannedArgument> operands() override { return operands_; }
  std::vector<Touch> reach() override { return {}; }
  // The caller has asked for protection, and gets an error without it.
  bool runOnce() override { return false; }

 private:
  static void fork(Queue& queue, const std::array<DeviceArguments, 2>& arguments,
                   const std::function<void(const Replica&)>& enqueue) {
    // Held back, so that what was enqueued before it is waited for.
    std::exception_ptr failure;
    queue.forkToPartitions([&](size_t partition, void* partitionQueue) {
      std::vector<void*> buffers;
      for (const DeviceArgument& argument : arguments.at(partition))
        buffers.push_back(memoryOf(argument).handle());
      try {
        const CoverScope callers({.queue = partitionQueue});
        if (!failure) enqueue({partition, partitionQueue, buffers});
      } catch (...) {
        failure = std::current_exception();
      }
    });
    if (!failure) return;
    queue.finish();
    throw CallersFailure(failure);
  }

  std::vector<PlannedArgument> operands_;
  std::shared_ptr<const UnchangedWork> work_;
};

Options forPartitions(Options options) {
  if (!options.fault.empty() || options.guardAll || !options.bundle.empty())
    throw UsageError("partitions take no planted fault, no guards and no bundle");
  options.scheme = Scheme::DiverseFull;
  options.rules.clear();
  if (options.onFault) {
    // What it launches is the program's own work, even on the queue that the call uses.
    options.onFault = [tell = std::move(options.onFault)](const FaultRecord& fault) {
      const CoverScope programs({});
      tell(fault);
    };
  }
  return options;
}

}  // namespace

struct Partitions::State {
  State(const std::shared_ptr<Device>& device, void* callersQueue, const Options& options)
      : protector(std::make_shared<Protector>(
            device, std::make_shared<Run>(forPartitions(options), journalUnderRun()))),
        stream(protector->createStream(device->adoptQueue(callersQueue))),
        kernel(protector->createKernel("(partitioned call)", {})) {
    if (!device->hasPartitions()) throw UsageError("the device cannot be partitioned");
    if (!device->info().hasUnitIds()) return;
    const CoverScope own({.everyQueue = true});
    units = probePartitions(*device, protector->run().kernels);
    if (units[0].empty() || units[1].empty() ||
        std::ranges::find_first_of(units[0], units[1]) != units[0].end()) {
      throw UsageError(
          "the partitions share units; check MPS, or on a CPU that POCL_AFFINITY=1 was set "
          "before OpenCL started");
    }
  }

  // Libraries choose their kernels by alignment, so a copy is aligned like its original.
  std::shared_ptr<Memory> copyFor(size_t index, size_t offset, size_t bytes) {
    auto& [memory, size] = copies[index];
    if (size < offset + bytes) {
      copies[index] = {};
      memory = protector->device().allocate(offset + bytes, {});
      size = offset + bytes;
    }
    return offset == 0 ? memory : memory->view(offset, bytes);
  }

  // The caller changes its buffers unseen, so each call meets them as new.
  PlannedArgument argumentFor(size_t index, const Operand& operand,
                              const std::shared_ptr<Memory>& original) {
    constexpr size_t kAlignment = 256;
    const auto allocation = std::make_shared<Allocation>(operand.bytes);
    allocation->allocateMirror = [=, this, offset = original->address() % kAlignment] {
      return copyFor(index, offset, operand.bytes);
    };
    return {{original, {allocation, {0, operand.bytes}}}, operand.output};
  }

  std::shared_ptr<Protector> protector;
  std::shared_ptr<Stream> stream;
  std::shared_ptr<ProgramKernel> kernel;
  ReplicaUnits units;
  /// For each operand, the shadow's memory and its size.
  std::map<size_t, std::pair<std::shared_ptr<Memory>, size_t>> copies;
};

Partitions Partitions::onCuda(void* stream, const Options& options) {
  return Partitions(std::make_unique<State>(cuda::currentDevice(), stream, options));
}

Partitions Partitions::onOpenCl(void* queue, const Options& options) {
  return Partitions(std::make_unique<State>(opencl::deviceOfQueue(queue), queue, options));
}

Partitions Partitions::onCuda(void* stream) { return onCuda(stream, {}); }
Partitions Partitions::onOpenCl(void* queue) { return onOpenCl(queue, {}); }

Partitions::Partitions(std::unique_ptr<State> state) : state_(std::move(state)) {}
Partitions::Partitions(Partitions&&) noexcept = default;
Partitions& Partitions::operator=(Partitions&&) noexcept = default;
Partitions::~Partitions() = default;

const ReplicaUnits& Partitions::units() const { return state_->units; }

void Partitions::run(const std::vector<Operand>& operands,
                     const std::function<void(const Replica&)>& enqueue) {
  std::vector<std::shared_ptr<Memory>> originals;
  originals.reserve(operands.size());
  for (const Operand& operand : operands)
    originals.push_back(state_->protector->device().adoptMemory(operand.memory));
  checkOperands(operands, originals);
  std::vector<PlannedArgument> arguments;
  arguments.reserve(operands.size());
  for (size_t index = 0; index < operands.size(); ++index)
    arguments.push_back(state_->argumentFor(index, operands[index], originals[index]));

  const CoverScope own({.everyQueue = true});
  Stream& stream = *state_->stream;
  // Nothing of an earlier call is used again, so its failure need not end this one.
  if (stream.hasFailed()) stream.restart();
  CallRequest request(std::move(arguments), state_->units, enqueue);
  try {
    const Dispatched call =
        state_->protector->dispatcher().dispatch(stream, state_->kernel, request);
    if (call.reason) throw DriverError(call.reason->text);
  } catch (const CallersFailure& thrown) {
    std::rethrow_exception(thrown.failure);
  }
  stream.settle();
  // A launch is given up if the driver dies, and then this says how.
  stream.queue().finish();
}

RunRecord Partitions::record() const { return state_->protector->run().journal->read(); }

}  // namespace twofold
