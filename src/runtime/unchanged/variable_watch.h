// Both replicas share a module's variables, so a launch that writes one must run once. Trials find
// most such kernels; this finds those that begin to write only later. It keeps what the variables
// held when the last work that ran once had ended. Failures throw DriverError.
#pragma once

#include "runtime/unchanged/unchanged_kernel.h"

namespace twofold::cuda {

class VariableWatch {
 public:
  /// It reads and writes through that queue, and waits for it.
  explicit VariableWatch(Queue& queue) : queue_(&queue) {}

  bool covers(const KernelCommand& launch) const;
  /// All must be idle.
  void cover(const KernelCommand& launch);
  /// Whether one of its variables holds such an address, other than that of a variable.
  bool holdAddress(const KernelCommand& launch, const RangeSet& memory) const;
  bool overlaps(ByteRange addresses) const;
  /// No launch is covered any more, so that each looks for addresses again.
  void noteOlderMemory() { searched_.clear(); }
  void clear() {
    variables_.clear();
    searched_.clear();
  }

  /// The kernels that can reach a variable which has changed.
  std::set<std::shared_ptr<UnchangedKernel>> findWriters() const;
  void restore() const;

 private:
  struct Variable {
    std::string value;
    std::set<std::shared_ptr<UnchangedKernel>> users;
  };

  std::string valueOf(ByteRange addresses) const;

  Queue* queue_;
  std::map<ByteRange, std::shared_ptr<Variable>> variables_;
  std::set<const UnchangedKernel*> searched_;
};

}  // namespace twofold::cuda
