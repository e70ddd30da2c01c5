// What the driver asks of the PTX interpreter.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "cuda/fake_driver/address_space.h"
#include "ptx/syntax.h"

namespace fake {

namespace ptx = twofold::ptx;

inline constexpr uint32_t kSms = 8;
inline constexpr uint32_t kAllSms = (1U << kSms) - 1;
inline constexpr uint32_t kSmsPerTpc = 2;
inline constexpr uint32_t kSmsPerGpc = 4;
inline constexpr uint32_t kWarpSize = 32;
/// The start of each block's shared memory belongs to the system.
inline constexpr uint32_t kReservedSharedBytes = 1024;

using Dimensions = std::array<uint32_t, 3>;
inline uint64_t volume(const Dimensions& size) { return uint64_t{size[0]} * size[1] * size[2]; }

struct Extent {
  uint64_t start = 0;
  uint64_t bytes = 0;
};

struct Routine;
class Program;

struct Kernel {
  const Program* program;
  std::string name;
  std::vector<Extent> parameters;
  uint64_t parameterBytes = 0;
  uint64_t sharedBytes = 0;
  /// What its directives demand.
  std::optional<uint64_t> maxThreads;
  std::optional<Dimensions> block;
  std::optional<Dimensions> cluster;
  /// The kernel and what it can call, by their addresses.
  uint64_t entry = 0;
  std::map<uint64_t, std::shared_ptr<Routine>> routines;
};

/// A module in a context, with its variables.
class Program {
 public:
  Program(const std::string& text, AddressSpace& memory, CUcontext context, CUdevice device);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program();

  const Kernel& kernel(const std::string& name);
  Extent variable(const std::string& name) const;

  const ptx::Module& syntax() const { return syntax_; }
  const Extent& constants() const { return constants_; }
  /// Of a function, or of a global or constant variable in its own space.
  std::optional<uint64_t> addressOf(const std::string& name) const;
  uint64_t addressOf(const ptx::Variable& variable) const;

 private:
  void initialise(const ptx::Variable& variable) const;
  void freeVariables();

  ptx::Module syntax_;
  AddressSpace& memory_;
  Extent constants_;
  std::map<const ptx::Variable*, uint64_t> variables_;
  std::map<std::string, Kernel> kernels_;
};

bool definesKernel(const std::string& text, const std::string& name);

struct Launch {
  const Kernel& kernel;
  Dimensions grid;
  Dimensions block;
  Dimensions cluster;
  uint32_t dynamicSharedBytes;
  std::string_view arguments;
  uint32_t smMask;
  CUdevice device;
  AddressSpace& memory;
  /// Called, if it is set, whenever a block has gone to sleep.
  std::function<void()> onSleep;
  /// If it is set, its bits follow the SMs on which a block sleeps.
  uint32_t* occupiedSms = nullptr;
  /// How many SMs its first block passes over.
  uint32_t skippedSms = 0;
};

/// Runs the blocks one after another, on the SMs in turn; one that sleeps lets the next begin.
/// With FAKE_CUDA_SHUFFLE=1 each launch begins at another block.
/// Throws a Failure for what would be an error or undefined on a device, and after
/// FAKE_CUDA_STEP_LIMIT steps.
void interpret(const Launch& launch);

}  // namespace fake
