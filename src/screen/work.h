// The kinds of work, and their code for a device.
#pragma once

#include <span>
#include <string>

#include "device/device.h"
#include "screen/known_answers.h"

namespace twofold::screen {

/// From the most ordinary to the least.
enum class Needs : uint8_t { Nothing, Doubles, TensorCores, SpecialFunctions, Fp8, Wgmma };

struct Work {
  const char* name;
  const char* kernel;
  Needs needs;
  /// Null if the hardware's result is not specified to the bit.
  uint64_t (*knownAnswer)(const Task&);
  /// For the test of device memory, the kernel that writes what `kernel` reads.
  const char* filler = nullptr;
};

std::span<const Work> allWork();

/// Empty if the device can do the work.
std::string whyUnavailable(const Work& work, const DeviceInfo& device);

/// What Device::build takes. Several kinds of work share one.
std::string programFor(const Work& work, const DeviceInfo& device);

}  // namespace twofold::screen
