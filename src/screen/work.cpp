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
std::string_view screenMmaSource();
std::string_view screenTensorSource();
std::string_view screenKernelsPtx();
std::string_view screenTensorPtx();
std::string_view screenFp8Ptx();
std::string_view screenWgmmaPtx();
std::string_view screenSpecialPtx();
}  // namespace embedded

namespace screen {
namespace {

constexpr uint32_t kFirstTensorGeneration = 8;
constexpr uint32_t kHopper = 9;

constexpr std::array kWork{
    Work{"integer", "screen_integer", Needs::Nothing, integerAnswer},
    Work{"fp32", "screen_fp32", Needs::Nothing, floatAnswer},
    Work{"fp64", "screen_fp64", Needs::Doubles, doubleAnswer},
    Work{"shared-memory", "screen_shared", Needs::Nothing, sharedMemoryAnswer},
    Work{"tensor-int8", "screen_tensor_int8", Needs::TensorCores, tensorIntegerAnswer},
    Work{"tensor-fp16", "screen_tensor_fp16", Needs::TensorCores, nullptr},
    Work{"tensor-bf16", "screen_tensor_bf16", Needs::TensorCores, nullptr},
    Work{"tensor-fp8", "screen_tensor_fp8", Needs::Fp8, nullptr},
    Work{"wgmma", "screen_wgmma", Needs::Wgmma, nullptr},
    Work{"special-functions", "screen_special", Needs::SpecialFunctions, nullptr},
    Work{"division", "screen_division", Needs::Nothing, divisionAnswer},
    Work{"device-memory", "screen_memory", Needs::Nothing, deviceMemoryAnswer,
         "screen_fill_memory"}};

// All embedded PTX is compiled for the oldest GPU, which lacks the instructions of its assembly.
std::string retargeted(std::string_view oldest, const char* version, const char* target) {
  std::string ptx(oldest);
  const auto set = [&](const std::string& directive, const char* value) {
    const size_t start = ptx.find(directive);
    ptx.replace(start, ptx.find('\n', start) - start, directive + value);
  };
  set(".version ", version);
  set(".target ", target);
  return ptx;
}

std::string ptxFor(Needs needs) {
  switch (needs) {
    case Needs::TensorCores: return retargeted(embedded::screenTensorPtx(), "7.0", "sm_80");
    case Needs::Fp8: return retargeted(embedded::screenFp8Ptx(), "8.4", "sm_89");
    case Needs::Wgmma: return retargeted(embedded::screenWgmmaPtx(), "8.0", "sm_90a");
    case Needs::SpecialFunctions: return std::string(embedded::screenSpecialPtx());
    default: return std::string(embedded::screenKernelsPtx());
  }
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
  const bool isCuda = device.language == Language::Ptx;
  if (work.needs == Needs::SpecialFunctions && !isCuda) return "needs CUDA";
  if (work.needs == Needs::Fp8 && (!isCuda || target.generation < kHopper))
    return "needs CUDA, and compute capability 9.0 or later";
  if (work.needs == Needs::Wgmma && (!isCuda || target.generation != kHopper))
    return "needs CUDA, and compute capability 9.0";
  return "";
}

std::string programFor(const Work& work, const DeviceInfo& device) {
  if (device.language == Language::Ptx) return ptxFor(work.needs);
  const bool tensor = work.needs == Needs::TensorCores;
  return formatted("{}{}{}{}{}", preludeFor(device), embedded::screenStepsSource(),
                   embedded::screenFrameSource(), tensor ? embedded::screenMmaSource() : "",
                   tensor ? embedded::screenTensorSource() : embedded::screenKernelsSource());
}

}  // namespace screen
}  // namespace twofold
