// Memory that all processes of a run share, for news that cannot go into a journal: a process has
// none yet, cannot get one, or is between vfork and exec. Posting takes no lock, descriptor or
// allocation.
#pragma once

#include <array>
#include <atomic>
#include <initializer_list>
#include <string_view>

#include <twofold/record.h>

namespace twofold {

/// Zeroed memory is an empty board.
class NoticeBoard {
 public:
  enum class Kind : uint8_t { None, Gap, Stop };

  /// The text is the parts, joined and perhaps cut short. A repeated notice is kept once.
  void post(Kind kind, std::initializer_list<std::string_view> parts);
  /// Adds the notices to the record's gaps and stops.
  void mergeInto(RunRecord& record) const;

 private:
  struct Notice {
    /// Set last, when the text is whole.
    std::atomic<Kind> kind;
    std::array<char, 511> text;
  };
  /// Each kind has its own room, so that many gaps cannot hide a stop.
  struct Section {
    std::atomic<uint64_t> claimed;
    std::array<Notice, 24> notices;
  };

  Section gaps_;
  Section stops_;
};

}  // namespace twofold
