// Protection for code that Twofold cannot transform, such as cuBLAS: the caller's function runs
// once on each half of the device, and what it wrote is compared. partitions_c.h has the same for
// C.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include <twofold/error.h>
#include <twofold/options.h>
#include <twofold/record.h>

namespace twofold {

/// A buffer that the function uses. An output must not overlap another.
struct Operand {
  /// A device pointer, or a cl_mem.
  void* memory = nullptr;
  size_t bytes = 0;
  /// The function writes it, and may also read it.
  bool output = false;
};

struct Replica {
  /// 0 works on the caller's buffers, 1 on copies.
  size_t index = 0;
  /// A cudaStream_t or a cl_command_queue, always the same for an index. Only work on it is kept to
  /// the partition and waited for.
  void* queue = nullptr;
  /// In the order of the operands.
  std::span<void* const> buffers;
};

/// Belongs to one thread at a time, and must go before its context does. Creating one runs a kernel
/// on each partition, and throws UsageError unless their units are disjoint.
class TWOFOLD_API Partitions {
 public:
  /// Two green contexts of the current context's device. Calls are ordered with `stream`.
  static Partitions onCuda(void* stream = nullptr);
  /// Two sub-devices of the queue's device. Calls are ordered with that cl_command_queue.
  static Partitions onOpenCl(void* queue);
  /// Of the options, these take the policy, the callback, the log, the deadline, the mirror limit,
  /// and `checkpoint`, without which a call cannot be recovered.
  static Partitions onCuda(void* stream, const Options& options);
  static Partitions onOpenCl(void* queue, const Options& options);

  Partitions(Partitions&&) noexcept;
  Partitions& operator=(Partitions&&) noexcept;
  ~Partitions();

  const ReplicaUnits& units() const;

  /// Calls `enqueue` for each replica, and waits for the verdict. The work must be deterministic.
  /// Throws FaultDetected if an output differs and the call is not recovered; the caller's outputs
  /// then hold unchecked data. A recovery calls `enqueue` again.
  void run(const std::vector<Operand>& operands,
           const std::function<void(const Replica&)>& enqueue);

  /// The calls so far, and their faults.
  RunRecord record() const;

 private:
  struct State;
  explicit Partitions(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace twofold
