#include "screen/work.h"

#include <algorithm>
#include <array>

#include "runtime/kernels/cache.h"
#include "runtime/kernels/compiler_client.h"
#include "support/text.h"

namespace twofold {
namespace embedded {
std::string_view screenStepsSource();
std::string_view screenFrameSource();
std::string_view screenKernelsSource();
std::string_view screenTensorSource();
std::string_view screenKernelsPtx();
std::string_view screenTensorPtx();
}  // namespace embedded

namespace screen {
namespace {

constexpr uint32_t kFirstTensorGeneration = 8;

constexpr std::array kWork{
    Work{"integer", "screen_integer", Needs::Nothing, integerAnswer},
    Work{"fp32", "screen_fp32", Needs::Nothing, floatAnswer},
    Work{"fp64", "screen_fp64", Needs::Doubles, doubleAnswer},
    Work{"shared-memory", "screen_shared", Needs::Nothing, sharedMemoryAnswer},
    Work{"tensor-int8", "screen_tensor_int8", Needs::TensorCores, tensorIntegerAnswer},
    Work{"tensor-fp16", "screen_tensor_fp16", Needs::TensorCores, nullptr}};

// All embedded PTX is compiled for the oldest GPU, which lacks these shapes of mma.
std::string tensorPtx() {
  std::string ptx(embedded::screenTensorPtx());
  const size_t target = ptx.find(".target ");
  return ptx.replace(target, ptx.find('\n', target) - target, ".target sm_80");
}

// The compiler knows how each architecture reads its id, and prints that ahead of any kernel.
std::string preludeFor(const DeviceInfo& device) {
  const Cache cache([](const std::string& note) { printMessage(note); });
  return compileCached({.source = {.text = "__kernel void empty() {}"}, .target = device.target},
                       cache)
      .code;
}

}  // namespace

std::span<const Work> allWork() { return kWork; }

std::string whyUnavailable(const Work& work, const DeviceInfo& device) {
  const Target& target = device.target;
  if (work.needs == Needs::Doubles && device.language != Language::Ptx &&
      std::ranges::count(target.extensions, "cl_khr_fp64") == 0) {
    return "the device has no double precision";
  }
  if (work.needs == Needs::TensorCores &&
      (target.architecture != Architecture::Nvidia || target.generation < kFirstTensorGeneration)) {
    return "needs an NVIDIA GPU of compute capability 8.0 or later";
  }
  return "";
}

std::string programFor(const Work& work, const DeviceInfo& device) {
  const bool tensor = work.needs == Needs::TensorCores;
  if (device.language == Language::Ptx)
    return tensor ? tensorPtx() : std::string(embedded::screenKernelsPtx());
  return formatted("{}{}{}{}", preludeFor(device), embedded::screenStepsSource(),
                   embedded::screenFrameSource(),
                   tensor ? embedded::screenTensorSource() : embedded::screenKernelsSource());
}

}  // namespace screen
}  // namespace twofold
