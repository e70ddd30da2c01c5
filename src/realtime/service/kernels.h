// Joins the user's function and Twofold's kernels into one program.
#pragma once

#include <twofold/service.h>

#include "manifest/request.h"

namespace twofold::service {

// Their kernels are named after the function, with one of the endings below.
std::string sharedProgram(const ItemFunction& function, Language language, uint32_t groupSize);
std::string sessionProgram(const ItemFunction& function, Language language);

inline constexpr const char* kPersistentEnding = "_persistent";
inline constexpr const char* kBatchEnding = "_batch";

}  // namespace twofold::service
