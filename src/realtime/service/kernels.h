// Joins the user's function and Twofold's kernels into one program.
#pragma once

#include <twofold/service.h>

#include "manifest/request.h"

namespace twofold::service {

enum class KernelSet : uint8_t { Shared, Session };

/// Its kernels are named after the function, with one of the endings below.
std::string programAround(const ItemFunction& function, KernelSet kernels, Language language);

inline constexpr const char* kPersistentEnding = "_persistent";
inline constexpr const char* kBatchEnding = "_batch";

}  // namespace twofold::service
