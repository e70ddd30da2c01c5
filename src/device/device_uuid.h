// The spelling of DeviceInfo::uuid, which must not depend on the API.
#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace twofold {

using UuidBytes = std::array<uint8_t, 16>;

/// As nvidia-smi has it. Empty for all zeros, which some drivers give every device.
std::string gpuUuid(const UuidBytes& bytes);
/// From this machine's id, or else its host name.
std::string cpuUuid(const std::string& deviceName);

}  // namespace twofold
