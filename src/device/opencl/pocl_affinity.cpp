#include "device/opencl/pocl_affinity.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <thread>

#include <sched.h>

namespace twofold::opencl {
namespace {

constexpr const char* kAffinity = "POCL_AFFINITY";
// Tells a child, whose mask may be another, that the choice was not the user's.
constexpr const char* kChosenByUs = "TWOFOLD_PINS_POCL";

long largestOf(std::initializer_list<const char*> variables) {
  long largest = 0;
  for (const char* name : variables) {
    if (const char* value = std::getenv(name))
      largest = std::max(largest, std::strtol(value, nullptr, 10));
  }
  return largest;
}

// PoCL counts the CPUs of the control group and not those of the mask. Asking for all gives those.
long cpusOfControlGroup() {
  cpu_set_t cpus;
  std::memset(&cpus, 0xFF, sizeof cpus);
  std::thread([&] {
    if (sched_setaffinity(0, sizeof cpus, &cpus) == 0) sched_getaffinity(0, sizeof cpus, &cpus);
  }).join();
  return CPU_COUNT(&cpus);
}

bool pinningIsHarmless() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return false;
  // Releases of PoCL differ in the names.
  const long chosen = largestOf({"POCL_MAX_PTHREAD_COUNT", "POCL_CPU_MAX_CU_COUNT"});
  const long threads = std::max(chosen > 0 ? chosen : cpusOfControlGroup(),
                                largestOf({"POCL_PTHREAD_MIN_THREADS", "POCL_CPU_MIN_CU_COUNT"}));
  for (long cpu = 0; cpu < threads; ++cpu) {
    if (!CPU_ISSET(cpu, &allowed)) return false;
  }
  return true;
}

}  // namespace

EnvironmentChanges poclAffinityChanges() {
  const char* value = std::getenv(kAffinity);
  if (!value)
    return pinningIsHarmless() ? EnvironmentChanges{{kAffinity, "1"}, {kChosenByUs, "1"}}
                               : EnvironmentChanges{};
  if (std::getenv(kChosenByUs) && value == std::string_view("1") && !pinningIsHarmless())
    return {{kAffinity, std::nullopt}};
  return {};
}

void choosePoclAffinity() {
  for (const auto& [name, value] : poclAffinityChanges()) {
    if (value) {
      setenv(name.c_str(), value->c_str(), /*overwrite=*/1);
    } else {
      unsetenv(name.c_str());
    }
  }
}

}  // namespace twofold::opencl
