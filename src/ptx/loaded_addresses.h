// A quick look at PTX, for those who cannot wait for the compiler. It follows registers without
// regard to control flow, and misses a distance from a parameter that is scaled, or put together
// from smaller loads.
#pragma once

#include <string_view>

namespace twofold::ptx {

/// Whether a 64-bit word from memory may become an address, other than as a scaled index, or an
/// address starts from neither a parameter nor a variable.
bool followsLoadedAddress(std::string_view ptx);

}  // namespace twofold::ptx
