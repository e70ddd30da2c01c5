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
  return nvml;
}

template <class Value>
std::optional<Value> ask(auto function, auto... arguments) {
  Value value{};
  if (!function || function(arguments..., &value) != kSuccess) return std::nullopt;
  return value;
}

}  // namespace

Telemetry readTelemetry(const std::string& uuid) {
  if (!uuid.starts_with("GPU-")) return {};
  static const Nvml nvml = load();
  const auto device = ask<void*>(nvml.findDevice, uuid.c_str());
  if (!device) return {};
  return {ask<uint32_t>(nvml.temperature, *device, kDieSensor),
          ask<uint32_t>(nvml.clock, *device, kSmClock),
          ask<uint32_t>(nvml.clock, *device, kMemoryClock),
          ask<uint64_t>(nvml.eccErrors, *device, kCorrectedErrors, kSinceDriverLoad),
          ask<uint64_t>(nvml.eccErrors, *device, kUncorrectedErrors, kSinceDriverLoad)};
}

}  // namespace twofold
