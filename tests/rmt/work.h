#pragma once

#include "faults/work.h"

namespace twofold {
namespace embedded {
std::string_view rmtKernels();
std::string_view rmtKernelsPtx();
}  // namespace embedded

namespace test {

inline Work pairedWork(Session& session) {
  return Work(session, embedded::rmtKernels(), embedded::rmtKernelsPtx());
}

/// The scheme of each protected launch of a kernel.
inline std::map<std::string, uint64_t> schemesOf(Session& session, const std::string& kernel) {
  session.finish();
  std::map<std::string, uint64_t> launches;
  for (const KernelRecord& row : session.record().kernels) {
    if (row.name == kernel && !row.unprotectedReason) launches[row.scheme] += row.launches;
  }
  return launches;
}

}  // namespace test
}  // namespace twofold
