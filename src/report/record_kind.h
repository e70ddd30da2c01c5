// Tells Twofold's records from each other and from other JSON.
#pragma once

#include "report/json_field.h"

namespace twofold {

inline constexpr int kRecordFormat = 1;
/// Some millions of trials.
inline constexpr size_t kMaxRecordBytes = size_t{1} << 30;

/// A watch counts as a run.
enum class RecordKind : uint8_t { Run, Campaign, Screen };

/// Throws a UsageError for anything else, and for a later format.
RecordKind kindOf(const JsonField& root, const std::string& fileName);

}  // namespace twofold
