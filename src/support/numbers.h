// Numbers that a user has typed. Each function throws a UsageError that begins with `what`.
#pragma once

#include <cstdint>
#include <string_view>

namespace twofold {

/// In decimal, without a sign.
uint64_t parseNumber(std::string_view what, std::string_view text, uint64_t least, uint64_t most);

/// A number of bytes, or of a unit from K to E. In any case, K, KB, Ki and KiB all mean 1,024.
uint64_t parseBytes(std::string_view what, std::string_view text);

/// Such as "0.5%", as a share above 0 and up to 1. Without the sign, "1" could mean either.
double parsePercentage(std::string_view what, std::string_view text);

/// A share below 1, as "0.1%", "0.001" or "1e-3".
double parseRate(std::string_view what, std::string_view text);

/// A time with its unit, as "100ms", "0.5 s" or "50us".
double parseSeconds(std::string_view what, std::string_view text);

/// Such as "4,812".
std::string withThousands(uint64_t number);

}  // namespace twofold
