// Turns the bytes that a PTX kernel is launched with into the arguments that its manifest lists:
// first its parameters, then each address that it may take from them or from a variable, and then,
// if it follows pointers in memory, all that it could reach so.
#pragma once

#include "record/reason.h"
#include "runtime/memory/allocation.h"

namespace twofold {

/// One launch's parameters, and the memory that its caller knows. All of these throw Unprotectable.
class PointerSource {
 public:
  virtual ~PointerSource() = default;

  virtual std::string parameter(size_t index, size_t size) = 0;
  /// The address of a variable of the kernel's module.
  virtual uint64_t variable(const std::string& symbol);
  /// The allocation behind what the kernel uses as `use`, or a plain value if it is only a number.
  virtual LaunchArgument pointer(uint64_t address, const ArgumentInfo& use) = 0;
  /// Each allocation that a pointer in memory may lead to, as a pointer to its start.
  virtual std::vector<LaunchArgument> allInReach() { return {}; }
};

/// Throws Unprotectable.
std::vector<LaunchArgument> resolveArguments(const KernelManifest& manifest, PointerSource& source);
/// The same for a caller that has said which of its arguments are buffers.
std::vector<LaunchArgument> resolveArguments(const KernelManifest& manifest,
                                             std::span<const LaunchArgument> given);

/// For a pointer that leads `offset` bytes into an allocation whose memory is `whole`.
LaunchArgument pointerInto(const std::shared_ptr<Allocation>& allocation,
                           const std::shared_ptr<Memory>& whole, size_t offset);

}  // namespace twofold
