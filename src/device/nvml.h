// A GPU's condition, from NVIDIA's management library, which is loaded at the first question.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace twofold {

struct Telemetry {
  std::optional<uint32_t> celsius;
  std::optional<uint32_t> smMegahertz;
  std::optional<uint32_t> memoryMegahertz;
  /// Since the driver was loaded.
  std::optional<uint64_t> correctedEccErrors;
  std::optional<uint64_t> uncorrectedEccErrors;
};

/// Each value is missing if the library is, or does not know the device or the value.
Telemetry readTelemetry(const std::string& uuid);
/// Since the driver was loaded.
std::optional<uint64_t> readMillijoules(const std::string& uuid);

/// Recent GPUs average the power and the utilisation over up to a second.
struct PowerState {
  /// Of the whole board.
  std::optional<uint32_t> milliwatts;
  std::optional<uint32_t> memoryMilliwatts;
  std::optional<uint32_t> busyPercent;
  std::optional<uint32_t> smMegahertz;
};

PowerState readPowerState(const std::string& uuid);
std::vector<std::string> listGpuUuids();

}  // namespace twofold
