// For a program that links the library, and wants its record in `twofold report`.
#pragma once

#include <twofold/error.h>
#include <twofold/options.h>

namespace twofold {

/// Writes the record of a session, a queue or partitions, which were made with those options. It
/// replaces only a run's record. Throws UsageError.
TWOFOLD_API void saveRecord(const std::string& path, const RunRecord& record,
                            const Options& options);

}  // namespace twofold
