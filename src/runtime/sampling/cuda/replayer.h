// Copies a sample's memory into scratch, runs its launch again there, and compares the results. It
// only ever reads the program's memory. Its calls need the device's context, and one thread at a
// time. Failures throw DriverError.
#pragma once

#include "runtime/memory/address_windows.h"
#include "runtime/sampling/cuda/replay_layout.h"
#include "runtime/sampling/cuda/sample.h"
#include "runtime/sampling/cuda/scratch.h"
#include "runtime/unchanged/fence.h"

namespace twofold::cuda {

/// Where a replay's results are not those of the launch, in vectors of 16 bytes.
struct Difference {
  bool isNone() const { return changed + unchanged == 0; }

  /// The replay has written them.
  uint64_t changed = 0;
  /// It has not, or with what they held. So another stream may have.
  uint64_t unchanged = 0;
  /// Equal results give equal ones.
  uint64_t digest = 0;
};

class Replayer {
 public:
  /// A sample with its room in scratch. Keep it until all work on it has ended.
  struct Stored {
    Sample sample;
    std::span<uint64_t> slot;
    std::shared_ptr<void> lease;
    /// A planted fault: these bits are wrong in its first replay, and in each that uses the unit.
    uint64_t flip = 0;
    std::optional<uint32_t> flippingUnit;
    /// One for each extent.
    std::vector<sampling::Row> rows;
  };

  /// It shows that it finds a known difference. May wait.
  Replayer(std::shared_ptr<CudaDevice> device, size_t scratchBytes);

  size_t scratchBytes() const { return scratch_.bytes(); }
  /// Nothing while other samples take the room. Throws Unprotectable if it can never fit.
  std::optional<Stored> store(Sample sample);

  // These only enqueue.
  void takeInputs(const Stored& stored, const AddressWindows& windows, CUstream stream);
  void takeResults(const Stored& stored, CUstream stream);
  /// On other units than last time, as a rule. Replays must follow each other. False if the driver
  /// refuses the launch.
  bool replay(const Stored& stored, CUstream stream);

  // Once that work has ended.
  static bool holdsAddresses(const Stored& stored);
  static Difference differenceOf(const Stored& stored);

  // These wait, and no other replay may be under way.
  /// Nothing if it cannot be kept to those units.
  std::optional<Difference> runOn(const Stored& stored, std::span<const uint32_t> units);
  Difference run(const Stored& stored);
  void leaveJunk(uint32_t junk) { fence_.leaveJunk(junk); }
  /// To other addresses, with zeros all around.
  void relocate(Stored& stored);
  std::string readInputs(const Stored& stored, size_t extent);
  void writeInputs(const Stored& stored, size_t extent, std::string_view bytes);

  CUstream ownStream() const;

 private:
  void place(Stored& stored, const std::vector<CUdeviceptr>& places) const;
  void launch(CudaKernel& kernel, std::span<const sampling::Row> rows, CUstream stream,
              const DeviceArguments& more = {});
  void compare(const Stored& stored, CUstream stream, bool flips = false);
  void testItself();
  std::shared_ptr<CudaKernel> kernel(const char* name) const;

  std::shared_ptr<CudaDevice> device_;
  const Api* api_;
  std::unique_ptr<Queue> queue_;
  std::unique_ptr<DeviceProgram> program_;
  std::shared_ptr<CudaKernel> takeInputs_;
  std::shared_ptr<CudaKernel> takeResults_;
  std::shared_ptr<CudaKernel> restore_;
  std::shared_ptr<CudaKernel> compare_;
  std::shared_ptr<CudaKernel> stagger_;
  Fence fence_;
  Owned<CUevent> marker_;
  std::shared_ptr<Memory> slots_;
  std::vector<size_t> freeSlots_;
  Scratch scratch_;
  size_t turn_ = 0;
  uint32_t staggerSeed_ = 0;
};

}  // namespace twofold::cuda
