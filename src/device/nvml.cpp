#include "device/nvml.h"

#include <array>

#include <dlfcn.h>

namespace twofold {
namespace {

// As in nvml.h, which only the toolkit has.
constexpr int kSuccess = 0;
constexpr int kDieSensor = 0;
constexpr int kSmClock = 1;
constexpr int kMemoryClock = 2;
constexpr int kCorrectedErrors = 0;
constexpr int kUncorrectedErrors = 1;
constexpr int kSinceDriverLoad = 0;
constexpr uint32_t kAveragePowerField = 185;
constexpr uint32_t kMemoryScope = 2;
constexpr int kUnsignedIntValue = 1;
constexpr uint32_t kUuidBytes = 96;

struct Utilisation {
  uint32_t gpu;
  uint32_t memory;
};

struct FieldValue {
  uint32_t field;
  uint32_t scope;
  int64_t timestamp;
  int64_t latency;
  int type;
  int status;
  /// The start of a union of eight bytes.
  uint32_t value;
};
static_assert(sizeof(FieldValue) == 40);

struct Nvml {
  int (*findDevice)(const char* uuid, void** device) = nullptr;
  int (*temperature)(void* device, int sensor, uint32_t* celsius) = nullptr;
  int (*clock)(void* device, int clock, uint32_t* megahertz) = nullptr;
  int (*eccErrors)(void* device, int kind, int period, uint64_t* count) = nullptr;
  int (*energy)(void* device, uint64_t* millijoules) = nullptr;
  int (*power)(void* device, uint32_t* milliwatts) = nullptr;
  int (*utilisation)(void* device, Utilisation* percent) = nullptr;
  int (*fields)(void* device, int count, FieldValue* values) = nullptr;
  int (*count)(uint32_t* devices) = nullptr;
  int (*deviceAt)(uint32_t index, void** device) = nullptr;
  int (*uuid)(void* device, char* text, uint32_t bytes) = nullptr;
};

// Never shut down: an event may come while the process exits.
Nvml load() {
  void* library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library) return {};
  const auto resolve = [&]<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(dlsym(library, name));
  };
  int (*start)() = nullptr;
  resolve(start, "nvmlInit_v2");
  if (!start || start() != kSuccess) return {};
  Nvml nvml;
  resolve(nvml.findDevice, "nvmlDeviceGetHandleByUUID");
  resolve(nvml.temperature, "nvmlDeviceGetTemperature");
  resolve(nvml.clock, "nvmlDeviceGetClockInfo");
  resolve(nvml.eccErrors, "nvmlDeviceGetTotalEccErrors");
  resolve(nvml.energy, "nvmlDeviceGetTotalEnergyConsumption");
  resolve(nvml.power, "nvmlDeviceGetPowerUsage");
  resolve(nvml.utilisation, "nvmlDeviceGetUtilizationRates");
  resolve(nvml.fields, "nvmlDeviceGetFieldValues");
  resolve(nvml.count, "nvmlDeviceGetCount_v2");
  resolve(nvml.deviceAt, "nvmlDeviceGetHandleByIndex_v2");
  resolve(nvml.uuid, "nvmlDeviceGetUUID");
  return nvml;
}

template <class Value>
std::optional<Value> ask(auto function, auto... arguments) {
  Value value{};
  if (!function || function(arguments..., &value) != kSuccess) return std::nullopt;
  return value;
}

const Nvml& library() {
  static const Nvml nvml = load();
  return nvml;
}

std::optional<void*> findDevice(const std::string& uuid) {
  if (!uuid.starts_with("GPU-")) return std::nullopt;
  return ask<void*>(library().findDevice, uuid.c_str());
}

}  // namespace

std::optional<uint64_t> readMillijoules(const std::string& uuid) {
  const auto device = findDevice(uuid);
  return device ? ask<uint64_t>(library().energy, *device) : std::nullopt;
}

PowerState readPowerState(const std::string& uuid) {
  const auto device = findDevice(uuid);
  if (!device) return {};
  const Nvml& nvml = library();
  PowerState state{.milliwatts = ask<uint32_t>(nvml.power, *device),
                   .smMegahertz = ask<uint32_t>(nvml.clock, *device, kSmClock)};
  if (const auto busy = ask<Utilisation>(nvml.utilisation, *device)) state.busyPercent = busy->gpu;
  FieldValue memory{kAveragePowerField, kMemoryScope};
  if (nvml.fields && nvml.fields(*device, 1, &memory) == kSuccess && memory.status == kSuccess &&
      memory.type == kUnsignedIntValue)
    state.memoryMilliwatts = memory.value;
  return state;
}

std::vector<std::string> listGpuUuids() {
  const Nvml& nvml = library();
  std::vector<std::string> uuids;
  for (uint32_t index = 0; index < ask<uint32_t>(nvml.count).value_or(0); ++index) {
    const auto device = ask<void*>(nvml.deviceAt, index);
    std::array<char, kUuidBytes> text{};
    if (device && nvml.uuid && nvml.uuid(*device, text.data(), kUuidBytes) == kSuccess)
      uuids.emplace_back(text.data());
  }
  return uuids;
}

Telemetry readTelemetry(const std::string& uuid) {
  const auto device = findDevice(uuid);
  if (!device) return {};
  const Nvml& nvml = library();
  return {ask<uint32_t>(nvml.temperature, *device, kDieSensor),
          ask<uint32_t>(nvml.clock, *device, kSmClock),
          ask<uint32_t>(nvml.clock, *device, kMemoryClock),
          ask<uint64_t>(nvml.eccErrors, *device, kCorrectedErrors, kSinceDriverLoad),
          ask<uint64_t>(nvml.eccErrors, *device, kUncorrectedErrors, kSinceDriverLoad)};
}

}  // namespace twofold
