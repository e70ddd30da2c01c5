// Keeps many launches in little memory: each as the words in which it differs from an earlier
// launch of its kernel. Adding one allocates nothing as a rule, since a small launch would notice
// that.
#pragma once

#include <unordered_map>

#include "runtime/unchanged/commands.h"

namespace twofold::cuda {

class LaunchLog {
 public:
  /// Gives its number.
  size_t add(const KernelCommand& launch);
  KernelCommand at(size_t number) const;
  size_t bytes() const;
  /// It keeps its room for the next launches.
  void clear();

 private:
  struct Change {
    uint32_t index = 0;
    bool isOfShadow = false;
    uint64_t word = 0;
  };
  struct Entry {
    size_t model = 0;
    CUlaunchConfig shape{};
    size_t endOfChanges = 0;
  };

  size_t modelFor(const KernelCommand& launch);
  void addChanges(std::span<const uint64_t> from, std::span<const uint64_t> to, bool isOfShadow);

  std::vector<KernelCommand> models_;
  size_t modelBytes_ = 0;
  std::unordered_map<const UnchangedKernel*, size_t> latestModels_;
  std::vector<Entry> entries_;
  std::vector<Change> changes_;
};

}  // namespace twofold::cuda
