// A plain CUDA program that knows nothing of Twofold. Its arguments name a scenario, which checks
// its own results. Scenarios leave their objects to the end of the process, as many programs do.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <source_location>
#include <vector>

#include "cuda/client/api.h"

namespace client {

using Words = std::vector<uint32_t>;
using Where = std::source_location;

inline constexpr uint32_t kCount = 1024;
inline constexpr uint32_t kBlock = 64;
inline constexpr uint32_t kBlocks = kCount / kBlock;
inline constexpr size_t kWord = sizeof(uint32_t);
inline constexpr size_t kBytes = kCount * kWord;

/// Ends the process with status 1 unless the condition holds.
void require(bool condition, const std::string& what, Where where = Where::current());
void ok(CUresult result, Where where = Where::current());
/// Ends the process with status 77 unless the machine has the feature.
void skipUnless(bool present, const std::string& feature);
/// Writes a line to stdout at once.
void say(const std::string& line);

/// Where nvcc's output of this name is. A cubin of that name in CLIENT_CUBINS takes its place.
std::string builtPath(const std::string& name);
std::string contentsOf(const std::string& path);

/// A function of the driver that `cu` lacks, found with dlsym.
void* exportedSymbol(const char* symbol);

template <class Function>
Function exported(const char* symbol) {
  return reinterpret_cast<Function>(exportedSymbol(symbol));
}

/// The same, found as the CUDA runtime does.
template <class Function>
Function procAddress(const char* name, int version) {
  void* function = nullptr;
  ok(exported<decltype(&cuGetProcAddress)>("cuGetProcAddress_v2")(name, &function, version, 0,
                                                                  nullptr));
  skipUnless(function != nullptr, name);
  return reinterpret_cast<Function>(function);
}

/// Distinct values that depend on the seed.
Words pattern(uint32_t seed, size_t count = kCount);
/// What the kernel `advance` does, on the host.
void advanceOnHost(Words& words, size_t first = 0);

/// Device memory, and what it should hold.
struct Tracked {
  CUdeviceptr address = 0;
  Words expected;
};

CUdeviceptr allocate(size_t bytes);
Tracked track(Words contents = pattern(1));
/// Fills memory that the caller has allocated.
Tracked trackAt(CUdeviceptr address, Words contents = pattern(1));
Words read(CUdeviceptr address, size_t count = kCount);
void verify(const Tracked& data, Where where = Where::current());

size_t freeBytes();
CUstream createStream(unsigned flags = CU_STREAM_NON_BLOCKING);
CUevent record(CUstream stream);
CUmodule loadModule(const void* image);
CUfunction functionIn(CUmodule module, const char* name);

struct Shape {
  CUstream stream = nullptr;
  uint32_t blocks = kBlocks;
  uint32_t sharedBytes = 0;
};

void launch(CUfunction function, const Shape& shape, auto... values) {
  void* arguments[] = {static_cast<void*>(&values)..., nullptr};
  ok(cu.LaunchKernel(function, shape.blocks, 1, 1, kBlock, 1, 1, shape.sharedBytes, shape.stream,
                     arguments, nullptr));
}

/// Captures what is enqueued, and gives a function that launches the graph.
std::function<void()> asGraph(const std::function<void(CUstream)>& enqueue);

/// Updates the first kCount words in place, on the device and in `expected`.
void advanceWith(CUfunction advance, Tracked& data, CUstream stream = nullptr);

class Client {
 public:
  explicit Client(std::vector<std::string> scenarioArguments);

  int attribute(CUdevice_attribute key) const;
  /// For a scenario with more memory than the fake driver gets through.
  void skipUnlessOnGpu() const;
  /// From kernels.cu.
  CUmodule module();
  CUfunction kernel(const char* name) { return functionIn(module(), name); }
  void advance(Tracked& data, CUstream stream = nullptr) const {
    advanceWith(advanceKernel, data, stream);
  }

  std::vector<std::string> arguments;
  CUdevice device = 0;
  CUcontext context = nullptr;
  CUfunction advanceKernel = nullptr;

 private:
  CUmodule module_ = nullptr;
};

/// Loads `advance` into the current context.
CUfunction loadAdvance(const std::string& file = "advance.ptx");

constexpr size_t kGranule = size_t{2} << 20;
CUdeviceptr reserveGranules(size_t count);
/// One granule of new memory.
void mapAt(const Client& client, CUdeviceptr address);

using Scenarios = std::map<std::string, void (*)(Client&)>;
Scenarios launchScenarios();
Scenarios memoryScenarios();
Scenarios moduleScenarios();
Scenarios streamScenarios();
Scenarios observerScenarios();
Scenarios stressScenarios();
Scenarios blockingScenarios();
Scenarios failureScenarios();
Scenarios entryPointScenarios();
Scenarios graphScenarios();
Scenarios machineCodeScenarios();
Scenarios hiddenStateScenarios();
Scenarios textureScenarios();
Scenarios waitingScenarios();
Scenarios watchScenarios();

}  // namespace client
