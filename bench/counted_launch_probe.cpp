// A plain CUDA program, with which the launch suite times what a launch costs that is only counted.
//
//   twofold-counted-probe link DEVICE CUBIN
//     writes the kernel's machine code. Run it unprotected, so that Twofold never sees that PTX.
//   twofold-counted-probe time DEVICE CUBIN|ptx ROUNDS LAUNCHES
//     In each round it makes a batch of launches past Twofold and one through it, and prints the
//     host's milliseconds for a launch of each. One process does both, since processes differ by
//     more than what is measured.
#include <chrono>
#include <cstdio>

#include <cuda.h>
#include <dlfcn.h>
#include <twofold/error.h>

#include "intercept/real_symbols.h"
#include "support/files.h"
#include "support/numbers.h"
#include "support/text.h"

namespace twofold::bench {
namespace {

constexpr std::string_view kPtx = R"(.version 7.0
.target sm_75
.address_size 64
.visible .entry idle(.param .u64 input, .param .u64 output, .param .u32 count) { ret; }
)";

// Through dlsym, as the CUDA runtime and most frameworks get their functions.
template <class Function>
Function findInDriver(const char* name, Dlsym lookUp = dlsym) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  void* function = driver ? lookUp(driver, name) : nullptr;
  if (!function) throw Error(formatted("there is no CUDA driver with {}", name));
  return reinterpret_cast<Function>(function);
}

void check(CUresult status, const char* call) {
  if (status != CUDA_SUCCESS) throw Error(formatted("{} gave {}", call, static_cast<int>(status)));
}

// The second step lets cuda.h's macros give the name its current version.
#define TWOFOLD_NAME(function) #function
#define TWOFOLD_CALL(function, ...) \
  check(findInDriver<decltype(&(function))>(TWOFOLD_NAME(function))(__VA_ARGS__), #function)

void enterDevice(const std::string& ordinal) {
  CUdevice device = 0;
  CUcontext context = nullptr;
  TWOFOLD_CALL(cuInit, 0);
  TWOFOLD_CALL(cuDeviceGet, &device,
               static_cast<int>(parseNumber("DEVICE", ordinal, 0, INT32_MAX)));
  TWOFOLD_CALL(cuDevicePrimaryCtxRetain, &context, device);
  TWOFOLD_CALL(cuCtxSetCurrent, context);
}

void writeCubin(const std::string& file) {
  std::string ptx(kPtx);
  CUlinkState link = nullptr;
  void* cubin = nullptr;
  size_t bytes = 0;
  TWOFOLD_CALL(cuLinkCreate, 0, nullptr, nullptr, &link);
  TWOFOLD_CALL(cuLinkAddData, link, CU_JIT_INPUT_PTX, ptx.data(), ptx.size() + 1, "idle", 0,
               nullptr, nullptr);
  TWOFOLD_CALL(cuLinkComplete, link, &cubin, &bytes);
  replaceFile(file, {static_cast<const char*>(cubin), bytes});
  TWOFOLD_CALL(cuLinkDestroy, link);
}

void timeLaunches(const std::string& code, uint64_t rounds, uint64_t launches) {
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  CUstream stream = nullptr;
  CUdeviceptr input = 0;
  CUdeviceptr output = 0;
  uint32_t count = 1;
  TWOFOLD_CALL(cuModuleLoadData, &module, code.c_str());
  TWOFOLD_CALL(cuModuleGetFunction, &kernel, module, "idle");
  TWOFOLD_CALL(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  TWOFOLD_CALL(cuMemAlloc, &input, sizeof count);
  TWOFOLD_CALL(cuMemAlloc, &output, sizeof count);
  std::array<void*, 3> arguments{&input, &output, &count};

  using Launch = decltype(&cuLaunchKernel);
  const std::array ways{findInDriver<Launch>("cuLaunchKernel", realDlsym()),
                        findInDriver<Launch>("cuLaunchKernel")};
  const auto timeBatch = [&](Launch launch) {
    const auto start = std::chrono::steady_clock::now();
    for (uint64_t index = 0; index < launches; ++index)
      check(launch(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments.data(), nullptr),
            "cuLaunchKernel");
    const std::chrono::duration<double, std::milli> elapsed =
        std::chrono::steady_clock::now() - start;
    TWOFOLD_CALL(cuStreamSynchronize, stream);
    return elapsed.count() / static_cast<double>(launches);
  };
  std::string lines;
  for (uint64_t round = 0; round < rounds; ++round) {
    std::array<double, 2> times{};
    // Each goes first in every other round.
    for (const size_t way : {round % 2, 1 - round % 2}) times.at(way) = timeBatch(ways.at(way));
    lines += formatted("{} {}\n", times[0], times[1]);
  }
  std::fputs(lines.c_str(), stdout);
}

void probe(const std::vector<std::string>& words) {
  const bool links = words.size() == 3 && words[0] == "link";
  if (!links && (words.size() != 5 || words[0] != "time"))
    throw UsageError("twofold-counted-probe is run by 'twofold bench --suite launch'");
  enterDevice(words[1]);
  if (links) return writeCubin(words[2]);
  timeLaunches(words[2] == "ptx" ? std::string(kPtx) : readFile(words[2]),
               parseNumber("ROUNDS", words[3], 1, INT32_MAX),
               parseNumber("LAUNCHES", words[4], 1, INT32_MAX));
}

}  // namespace
}  // namespace twofold::bench

int main(int argc, char** argv) try {
  twofold::bench::probe({argv + 1, argv + argc});
  return 0;
} catch (const std::exception& error) {
  twofold::printMessage(error.what());
  return 1;
}
