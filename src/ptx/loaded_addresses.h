// A quick look at PTX, for those who cannot wait for the compiler. It follows registers without
// regard to control flow, and misses an address that is put together from smaller loads.
#pragma once

#include <string_view>

namespace twofold::ptx {

/// Whether a 64-bit word from memory may become an address, other than as a scaled index.
bool followsLoadedAddress(std::string_view ptx);

}  // namespace twofold::ptx
