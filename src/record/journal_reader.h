// Merges journals into one record. Their processes may still be writing: an entry is seen whole or
// not at all, and a launch that awaits its verdict is listed with ReasonCode::NoVerdict.
#pragma once

#include <array>
#include <map>
#include <span>
#include <string>

#include <twofold/record.h>

namespace twofold {

class JournalReader {
 public:
  /// The segments of one journal must come in their order. A damaged one leaves a gap.
  void merge(std::span<const std::byte> segment);

  const RunRecord& record() const { return record_; }

 private:
  /// Throws if the entry is damaged.
  void mergeEntry(std::span<const std::byte> entry);
  void addLaunches(const KernelRecord& more);

  RunRecord record_;
  /// Where each row is in `record_.kernels`.
  std::map<std::array<std::string, 8>, size_t> rows_;
};

/// Where the segment's last whole entry ends. `known` is 0, or what an earlier call gave.
size_t endOfEntries(std::span<const std::byte> segment, size_t known);

}  // namespace twofold
