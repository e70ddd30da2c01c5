// What the headers, the plugin and the runtime tell each other. Not for programs.
#pragma once

#include <cstddef>
#include <cstdint>

#include <twofold/error.h>

namespace twofold::offload {

/// A position or a size. In dimensions that a range lacks, positions are 0 and sizes 1.
struct Index {
  int x, y, z;
};

inline constexpr int kMaxGroupSize = 1024;
/// Of one dimension. It leaves room to round up to whole groups.
inline constexpr int kMaxExtent = 2'000'000'000;
inline constexpr size_t kMaxGroupAlignment = 64;

namespace detail {

inline constexpr uint64_t kFormat = 2;

class WriteLog;

/// One group of a launch.
struct Group {
  Index range, count, size, id;
  uint32_t launchBytes;
  // Only on the CPU.
  /// Less than `size` at the edge of a range that has no groups of its own.
  Index items = {};
  WriteLog* log = nullptr;
};

/// What a GPU's thread knows of itself.
struct Thread {
  Index count, size, group, local;
};

/// On the CPU a kernel is cut into phases at its barriers.
inline constexpr uint32_t kStartOrEnd = 0;
inline constexpr uint32_t kDiverged = UINT32_MAX;

/// Runs one phase of all of a group's items, and gives the next. `frames` keeps their variables.
using Sweep = uint32_t(const void* kernel, const Group* group, std::byte* memory, std::byte* frames,
                       uint32_t phase);

/// The plugin makes one for each kernel. Every field has eight bytes.
struct KernelCode {
  uint64_t format;
  uint64_t digest;
  const char* bitcode;
  uint64_t bitcodeBytes;
  /// Where the kernel holds pointers.
  const uint32_t* pointerOffsets;
  uint64_t pointerCount;
  Sweep* sweep;
  /// Tells Group::log of each write. Null if the kernel cannot run twice.
  Sweep* loggedSweep;
  const char* whyNoTwins;
  /// The fixed group memory. That of the launch follows it.
  uint64_t groupBytes;
  uint64_t frameBytes;
};

enum class AtomicOperation : uint8_t {
  Exchange,
  Add,
  Subtract,
  And,
  Or,
  Xor,
  Min,
  Max,
  UnsignedMin,
  UnsignedMax,
  FloatAdd,
  FloatSubtract,
};

// The plugin replaces the calls to these.
extern "C" {
const KernelCode* twofoldKernel(const void* parameters, const void* onGpu, const void* onCpu,
                                Sweep* sweep) noexcept;
uint32_t twofoldResume(const void* kernel, const Group* group, std::byte* memory, std::byte* frames,
                       uint32_t phase, int index, int x, int y, int z) noexcept;
bool twofoldOnGpu() noexcept;
void twofoldBarrier() noexcept;
void* twofoldGroupMemory(size_t bytes, size_t alignment) noexcept;
void* twofoldLaunchMemory() noexcept;
/// Gives `address` back, and the scope to the atomic operation on it.
void* twofoldScoped(void* address, int scope) noexcept;
/// Gives `address` back, for writes to just these bytes, which twins then log at once. They
/// must come before any other write. CPU only.
void* twofoldWriting(void* address, size_t bytes) noexcept;
int64_t twofoldGpuNanoseconds() noexcept;
void twofoldGpuPause() noexcept;
/// Each digit of `choice` picks a byte of the result: 0 to 3 from `low`, 4 to 7 from `high`.
uint32_t twofoldGpuPermute(uint32_t low, uint32_t high, uint32_t choice) noexcept;
/// The value of the lowest byte.
float twofoldGpuByteToFloat(uint32_t word) noexcept;
/// Rounds to even and saturates. `first` becomes the lowest byte, and NaN becomes 0.
uint32_t twofoldGpuPackBytes(float first, float second, float third, float fourth) noexcept;
/// Within one unit in the last place. Subnormal numbers count as zero.
float twofoldGpuReciprocal(float value) noexcept;
}

// It adds calls to these to a logged sweep.
extern "C" {
TWOFOLD_API void twofoldBeforeRead(WriteLog* log, void* address, size_t bytes) noexcept;
TWOFOLD_API void twofoldBeforeWrite(WriteLog* log, void* address, size_t bytes) noexcept;
TWOFOLD_API void twofoldLoaded(WriteLog* log, uint64_t hash) noexcept;
TWOFOLD_API void twofoldLoadedBytes(WriteLog* log, void* address, size_t bytes) noexcept;
TWOFOLD_API void twofoldDeferAtomic(WriteLog* log, void* address, size_t bytes, uint64_t operation,
                                    uint64_t operand) noexcept;
}

}  // namespace detail
}  // namespace twofold::offload
