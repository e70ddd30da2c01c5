#include "runtime/nvml.h"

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

struct Nvml {
  int (*findDevice)(const char* uuid, void** device) = nullptr;
  int (*temperature)(void* device, int sensor, uint32_t* celsius) = nullptr;
  int (*clock)(void* device, int clock, uint32_t* megahertz) = nullptr;
  int (*eccErrors)(void* device, int kind, int period, uint64_t* count) = nullptr;
  int (*energy)(void* device, uint64_t* millijoules) = nullptr;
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
