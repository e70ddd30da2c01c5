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
    /// Of what memory now holds there.
    std::string results;
    std::string atomics;
    /// Twins may differ in this and still be right, as when they load addresses of their own.
    uint64_t loads = 0;

    bool writesTheSameAs(const Fingerprint& other) const {
      return addresses == other.addresses && results == other.results && atomics == other.atomics;
    }
  };
  /// Call it after the last write.
  Fingerprint fingerprint();

  /// What a run left where it wrote.
  struct Image {
    std::vector<ByteRange> ranges;
    std::string bytes;

    bool isInMemory() const;
  };
  /// As of the last fingerprint. The log reuses the room of the image that it gets. Only undo() may
  /// follow.
  void swapImage(Image& image);
  /// The writes that found something else there than they left.
  std::span<const ByteRange> changes() const { return changes_; }

  // Both empty the log.
  void commit();
  void undo();

  struct Mark {
    size_t writtenBytes, atomics;
  };
  Mark mark() const { return {writtenBytes_, atomics_.size()}; }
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
  void note(ByteRange range);
  void save(ByteRange range);
  void keepLastIfChanged();
  void makeAtomicsIn(ByteRange range);
  static void make(const Atomic& atomic);
  void clear();

  ByteRange scratch_;
  uint64_t frame_;
  std::vector<ByteRange> writes_;
  size_t writtenBytes_ = 0;
  std::vector<ByteRange> changes_;
  /// The write that is not yet known to be a change or not.
  ByteRange last_;
  /// What the changes overwrote, in order, in the first `savedBytes_`. Then what `last_` did.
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
