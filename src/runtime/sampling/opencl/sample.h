// One OpenCL launch, and the copies of its buffers on which it can run again.
#pragma once

#include "runtime/kernels/rewritten_kernel.h"
#include "runtime/memory/allocation.h"

namespace twofold::opencl {

/// Counts against the scratch memory of the process for as long as it lives.
class ScratchClaim {
 public:
  /// Null if more than `mostBytes` would then be claimed.
  static std::unique_ptr<ScratchClaim> tryToMake(size_t bytes, size_t mostBytes);
  ScratchClaim(const ScratchClaim&) = delete;
  ScratchClaim& operator=(const ScratchClaim&) = delete;
  ~ScratchClaim();

 private:
  explicit ScratchClaim(size_t bytes);

  size_t bytes_;
};

class Sample {
 public:
  /// The memory behind one argument, or behind several that overlap.
  struct Part {
    Region region;
    bool isWritten = false;
    bool hasAtomics = false;
    /// As it was before the launch.
    std::shared_ptr<Memory> inputs;
    /// Where it is written, the launch's results, and later those of each replay.
    std::shared_ptr<Memory> results;
  };

  /// Throws Unprotectable if the arguments lead to memory that cannot be copied.
  Sample(std::shared_ptr<RewrittenKernel> code, const KernelManifest& manifest,
         std::vector<LaunchArgument> arguments, const Grid& launchGrid);

  size_t scratchBytes() const;

  // These enqueue copies, and throw DriverError.
  void copyInputs(Device& device, Queue& queue);
  /// From then on it no longer keeps the program's buffers alive.
  void copyResults(Queue& queue);

  /// The launch's, with the copies in place of its buffers.
  const DeviceArguments& replayArguments() const { return replayArguments_; }

  std::shared_ptr<RewrittenKernel> kernel;
  Grid grid;
  std::vector<Part> parts;

 private:
  /// A buffer of the program's.
  struct Source {
    size_t argument = 0;
    std::shared_ptr<Memory> memory;
    Region region;
    /// An earlier argument has the same bytes.
    bool isRepeated = false;
  };

  void addPart(Part part);
  Part& partOf(const Source& source);

  std::vector<Source> sources_;
  DeviceArguments replayArguments_;
};

}  // namespace twofold::opencl
