// Under `twofold run`, the launches of a partitioned call pass the hooks, because they change the
// program's memory. The library checks and records that call, so the run does neither again.
#pragma once

#include "support/run_host.h"

namespace twofold {

/// For the calling thread, in this copy of the runtime. Gives what held before.
Cover exchangeCover(Cover cover);

/// `queue` is the vendor's handle.
bool isCovered(const void* queue);

/// Tells the run above the program, if there is one, for as long as it lives.
class CoverScope {
 public:
  explicit CoverScope(Cover cover);
  CoverScope(const CoverScope&) = delete;
  CoverScope& operator=(const CoverScope&) = delete;
  ~CoverScope();

 private:
  Cover outer_;
};

}  // namespace twofold
