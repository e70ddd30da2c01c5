// NVML for two GPUs: GPU-1 answers everything, and GPU-2 has no ECC and no power meter.
#include <cstdint>
#include <cstdio>
#include <string_view>

namespace {

constexpr int kSuccess = 0;
constexpr int kUninitialized = 1;
constexpr int kInvalidArgument = 2;
constexpr int kNotSupported = 3;
constexpr int kNotFound = 6;

struct Gpu {
  uint32_t celsius;
  bool hasEcc;
};

constexpr Gpu kServer{61, true};
constexpr Gpu kDesktop{48, false};
bool started = false;

}  // namespace

extern "C" {

int nvmlInit_v2() {  // NOLINT(readability-identifier-naming): NVML's name
  started = true;
  return kSuccess;
}

int nvmlDeviceGetHandleByUUID(const char* uuid, const Gpu** gpu) {
  if (!started) return kUninitialized;
  const std::string_view wanted = uuid;
  *gpu = wanted == "GPU-1" ? &kServer : wanted == "GPU-2" ? &kDesktop : nullptr;
  return *gpu ? kSuccess : kNotFound;
}

int nvmlDeviceGetCount_v2(uint32_t* count) {  // NOLINT(readability-identifier-naming)
  *count = 2;
  return kSuccess;
}

// NOLINTNEXTLINE(readability-identifier-naming)
int nvmlDeviceGetHandleByIndex_v2(uint32_t index, const Gpu** gpu) {
  return nvmlDeviceGetHandleByUUID(index == 0 ? "GPU-1" : "GPU-2", gpu);
}

int nvmlDeviceGetUUID(const Gpu* gpu, char* text, uint32_t bytes) {
  std::snprintf(text, bytes, "GPU-%d", gpu == &kServer ? 1 : 2);
  return kSuccess;
}

int nvmlDeviceGetPowerUsage(const Gpu* gpu, uint32_t* milliwatts) {
  *milliwatts = 250'000;
  return gpu == &kServer ? kSuccess : kNotSupported;
}

// Of the GPU, and of its memory.
int nvmlDeviceGetUtilizationRates(const Gpu* /*gpu*/, uint32_t* percent) {
  percent[0] = 40;
  percent[1] = 15;
  return kSuccess;
}

// In words: the field, its scope, two times, the value's type, a status, and the value.
int nvmlDeviceGetFieldValues(const Gpu* /*gpu*/, int /*count*/, uint32_t* words) {
  const bool asksForMemoryPower = words[0] == 185 && words[1] == 2;
  words[6] = 1;
  words[7] = asksForMemoryPower ? kSuccess : kNotSupported;
  words[8] = 60'000;
  return kSuccess;
}

int nvmlDeviceGetTemperature(const Gpu* gpu, int sensor, uint32_t* celsius) {
  *celsius = gpu->celsius;
  return sensor == 0 ? kSuccess : kInvalidArgument;
}

// The clocks are graphics, SM, memory and video.
int nvmlDeviceGetClockInfo(const Gpu* /*gpu*/, uint32_t clock, uint32_t* megahertz) {
  *megahertz = 1000 + clock;
  return kSuccess;
}

int nvmlDeviceGetTotalEnergyConsumption(const Gpu* gpu, uint64_t* millijoules) {
  *millijoules = uint64_t{1} << 34;
  return gpu == &kServer ? kSuccess : kNotSupported;
}

int nvmlDeviceGetTotalEccErrors(const Gpu* gpu, int uncorrected, int aggregate, uint64_t* count) {
  *count = (uncorrected != 0 ? 2 : uint64_t{1} << 33) + (aggregate != 0 ? 100 : 0);
  return gpu->hasEcc ? kSuccess : kNotSupported;
}
}
