// What Scheme::Automatic knows about one kernel at one size. Each candidate protects a few of the
// program's own launches, so nothing runs that the program did not ask for. The times are kept in
// the cache, where later runs go on from them.
#pragma once

#include <vector>

#include <twofold/schemes.h>

#include "runtime/kernels/cache.h"

namespace twofold {

class SchemeTimings {
 public:
  /// `key` names the kernel, its size and the device.
  SchemeTimings(const Cache& cache, const std::string& key, Coverage coverage);

  /// The candidate that the next launch should time, if any.
  std::optional<Scheme> untimed() const;
  /// Of those that were timed, or else the first that may work.
  std::optional<Scheme> cheapest() const;

  void add(Scheme scheme, double seconds);
  /// It cannot protect the launch.
  void exclude(Scheme scheme);

 private:
  struct Candidate {
    Scheme scheme;
    std::string key;
    uint32_t samples = 0;
    double leastSeconds = 0;
    bool excluded = false;
  };

  Candidate& candidate(Scheme scheme);

  const Cache* cache_;
  std::vector<Candidate> candidates_;
};

}  // namespace twofold
