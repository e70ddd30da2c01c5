// What one twin wrote while it ran some groups, so that it can be compared and undone, and a hash
// of what it loaded.
#pragma once

#include <span>
#include <string>
#include <unordered_set>
#include <vector>

#include <twofold/offload/abi.h>

#include "support/range_set.h"

namespace twofold::offload::detail {

class WriteLog {
 public:
  /// Writes to `scratch`, and to the stack below the caller's frame, are the twin's own.
  WriteLog(std::span<const std::byte> scratch, const void* frame);

  void beforeRead(void* address, size_t bytes);
  void beforeWrite(void* address, size_t bytes);
  /// Other groups update the same object, so it could not be undone. It is made by commit().
  void deferAtomic(void* address, size_t bytes, AtomicOperation operation, uint64_t operand);

  void addLoads(uint64_t hash) { loads_ += hash; }

  struct Fingerprint {
    std::string addresses;
    /// Of what memory now holds there, and of the atomics.
    std::string results;
    /// Twins may differ in this and still be right, as when they load addresses of their own.
    uint64_t loads = 0;

    bool writesTheSameAs(const Fingerprint& other) const {
      return addresses == other.addresses && results == other.results;
    }
  };
  Fingerprint fingerprint();
  // Both empty the log.
  void commit();
  void undo();

  struct Mark {
    size_t writtenBytes, atomics;
  };
  Mark mark() const { return {savedBytes_, atomics_.size()}; }
  /// Flips a bit of the first write since the mark. False if there was none.
  bool plantFault(Mark since, uint32_t bit);

 private:
  /// Without padding, since its bytes are hashed.
  struct Atomic {
    uint64_t address, operand;
    /// 0 once it is made.
    uint32_t bytes;
    uint32_t operation;
  };

  bool isOwn(uint64_t address) const;
  void save(ByteRange range);
  void makeAtomicsIn(ByteRange range);
  static void make(const Atomic& atomic);
  void clear();

  ByteRange scratch_;
  uint64_t frame_;
  std::vector<ByteRange> writes_;
  /// What they overwrote, in order. Only the first `savedBytes_` count.
  std::string saved_;
  size_t savedBytes_ = 0;
  std::string written_;
  uint64_t loads_ = 0;
  std::vector<Atomic> atomics_;
  /// Around all of them.
  uint64_t lowestAtomic_ = UINT64_MAX;
  uint64_t atomicsEnd_ = 0;
  /// The aligned words that the first `indexed_` of them touch.
  std::unordered_set<uint64_t> atomicWords_;
  size_t indexed_ = 0;
};

}  // namespace twofold::offload::detail
